package main

import "github.com/spf13/cobra"

type webFlags struct{}

func (f *webFlags) add(*cobra.Command) {}

func (f *webFlags) prepare(*daemon) error { return nil }
