package stack

import (
	"path/filepath"
	"regexp"

	"github.com/dsssched/dsssched/clients/source"
)

// The runtime is the code that finds or reports a fault on the user's behalf: libc, the
// standard libraries of C++ and Rust, the sanitizers, and a fuzzer's driver.
var (
	runtimeModule = regexp.MustCompile(`^(ld-linux|ld-musl|ld64\.|linux-vdso|\[|libclang_rt\.|libdsssched-driver\.|` +
		`libstd-[0-9a-f]+\.so|` +
		`lib(c|m|dl|rt|pthread|gcc_s|unwind|stdc\+\+|c\+\+|c\+\+abi|[altm]san|hwasan|ubsan|dislocator)(-[\d.]+)?\.so)`)

	// reservedName is the runtime's wherever its source lies.
	reservedName = regexp.MustCompile(`^(___?interceptor_|__(a|l|m|t|ub|hwa)san|__sanitizer|__libc_|__GI_|__afl_|` +
		`__rustc::|__rust_|__clang_call_terminate)`)

	// runtimeName is the runtime's if it comes without a source line, as in a static libc.
	runtimeName = regexp.MustCompile(`^(__|_IO_|_int_|_dl_|_Unwind_|<?(std|core|alloc|fuzzer|panic_abort)::|` +
		`operator (new|delete))|^(_start|start_thread|clone3?|raise|gsignal|abort|pthread_kill|malloc_printerr|` +
		`malloc_consolidate|unlink_chunk|munmap_chunk|sysmalloc|malloc|calloc|realloc|c?free|` +
		`mem(cpy|move|set|cmp|chr)|strn?(cpy|cat|cmp|len|dup)|v?(f|s|sn)?printf|rust_panic|rust_begin_unwind|` +
		`(printf|scanf)_common|MemcmpInterceptorCommon|StrstrCheck|StrtolFixAndCheck|` +
		`ExecuteFilesOnyByOne|LLVMFuzzerRunDriver)$`)

	sanitizerEntry = regexp.MustCompile(`^(___?interceptor_|__(a|m|t|ub)san_(mem|report|handle|warning))`)
	// callsBack matches the intercepted functions that run the user's code.
	callsBack = regexp.MustCompile(`qsort|bsearch|pthread_|ftw|scandir|glob|dl_iterate|dlopen|exit`)
)

// IsRuntimeModule reports whether a library belongs to the toolchain.
func IsRuntimeModule(path string) bool { return runtimeModule.MatchString(filepath.Base(path)) }

// A place is a frame together with whose code it is, which takes longer to decide than to remember.
type place struct {
	Frame
	runtime bool
	// entersSanitizer is set if the user's code calls this function to enter a sanitizer.
	entersSanitizer bool
}

// classify says whose code a frame is. intercepted is set for a sanitizer's replacement of a function of libc.
func classify(f Frame, intercepted bool) place {
	p := place{Frame: f}
	p.entersSanitizer = (intercepted || sanitizerEntry.MatchString(f.Function)) && !callsBack.MatchString(f.Function)
	switch {
	case reservedName.MatchString(f.Function):
		p.runtime = true
	case f.File != "":
		p.runtime = source.IsRuntimeFile(f.File)
	default:
		p.runtime = intercepted || runtimeName.MatchString(f.Function)
	}
	return p
}
