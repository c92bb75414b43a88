package forkserver

import (
	"strings"
	"testing"
)

func TestSanitizers(t *testing.T) {
	const asan, msan, lsan, ubsan = "address,undefined", "memory", "leak", "undefined"
	for _, c := range []struct{ sanitizer, setting, crashing, finishing string }{
		{asan, "", "heap,signed", "x,leak,huge,exit 23,exit 86,exit 1"},
		{asan, "ASAN_OPTIONS=detect_leaks=1", "leak,exit 23", "x"},
		{asan, "ASAN_OPTIONS=detect_leaks=true malloc_context_size=30", "leak", "x"},
		{asan, "LSAN_OPTIONS=detect_leaks=1", "leak", "x"},
		{asan, "ASAN_OPTIONS=allocator_may_return_null=0", "huge", "x"},
		{asan, "AFL_TARGET_ENV=ASAN_OPTIONS=allocator_may_return_null=0", "huge", "x"},
		{asan, "ASAN_OPTIONS=abort_on_error=0", "heap,signed", "x,exit 1,exit 23"},
		{asan, "ASAN_OPTIONS=abort_on_error=0,exitcode=7", "heap", "x,exit 7,exit 86"},
		{asan, "ASAN_OPTIONS=abort_on_error=0:exitcode=0:sleep_before_dying=999", "heap", "x"},
		{asan, "UBSAN_OPTIONS=halt_on_error=0", "heap", "signed"},
		{asan, "MSAN_OPTIONS=abort_on_error=0", "heap", "exit 86"},
		{msan, "", "uninit", "x,exit 86,exit 23"},
		{msan, "MSAN_OPTIONS=abort_on_error=0:exit_code=9", "uninit", "x,exit 86"},
		{lsan, "", "leak", "x,exit 86"},
		{lsan, "LSAN_OPTIONS=detect_leaks=0", "abort", "leak,exit 23"},
		{ubsan, "ASAN_OPTIONS=abort_on_error=0", "signed", "x,exit 1,exit 23,exit 86"},
		{ubsan, "UBSAN_OPTIONS=abort_on_error=0", "signed", "x,exit 1"},
	} {
		t.Run(c.sanitizer+" "+c.setting, func(t *testing.T) {
			sanitized := quirks(t, "-g", "-fsanitize="+c.sanitizer)
			s := start(t, Options{Command: []string{sanitized}, Env: []string{c.setting}})
			for want, inputs := range map[Outcome]string{Crashed: c.crashing, Finished: c.finishing} {
				for input := range strings.SplitSeq(inputs, ",") {
					if got := run(t, s, input); got.Outcome != want {
						t.Errorf("%s: %+v, want %v", input, got, want)
					}
				}
			}
		})
	}
}
