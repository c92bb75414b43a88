package asm

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var wantKernel = flag.String("kernel", "", "fail unless this is the kernel chosen")

// On a CPU that lacks a feature the other tests skip its kernel and pass, so a
// run that exists to exercise that kernel names it.
func TestExpectedKernel(t *testing.T) {
	if err := OverrideError(); err != nil {
		t.Fatal(err)
	}
	if *wantKernel != "" && Kernel() != *wantKernel {
		t.Fatalf("the kernel chosen is %s, want %s", Kernel(), *wantKernel)
	}
}

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		override  string
		want      kernel
		complaint string
	}{
		{"", avx2, ""},
		{"avx2", avx2, ""},
		{"portable", portable, ""},
		{"avx512", avx2, "VPOPCNTDQ; unset the variable or choose one of: portable, avx2"},
		{"sse", avx2, `DSSSCHED_KERNEL="sse": there is no such kernel`},
	} {
		got, err := choose(c.override, []kernel{portable, avx2})
		if got != c.want || (err == nil) != (c.complaint == "") || !strings.Contains(fmt.Sprint(err), c.complaint) {
			t.Errorf("choose(%q) = %v, %v; want %v, %q", c.override, got, err, c.want, c.complaint)
		}
	}
}
