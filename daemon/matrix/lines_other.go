//go:build !linux

package matrix

import "github.com/dsssched/dsssched/asm"

func preferHugePages([]asm.Line) {}
