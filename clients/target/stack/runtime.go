package stack

import (
	"path/filepath"
	"regexp"
)

// The runtime is the code that finds or reports a fault on the user's behalf: libc, the
// standard libraries of C++ and Rust, the sanitizers, and a fuzzer's driver.
var (
	runtimeModule = regexp.MustCompile(`^(ld-linux|ld-musl|ld64\.|linux-vdso|\[|libclang_rt\.|libstd-[0-9a-f]+\.so|` +
		`lib(c|m|dl|rt|pthread|gcc_s|unwind|stdc\+\+|c\+\+|c\+\+abi|[altm]san|hwasan|ubsan|dislocator)(-[\d.]+)?\.so)`)

	runtimeFile = regexp.MustCompile(`/include/c\+\+/|^/usr/include/([^/]+/)?bits/|/lib/(gcc|clang)/.*/include/|` +
		`(^|/)(compiler-rt|libsanitizer|libstdc\+\+-v3|sysdeps|csu)/|^/rustc/|^/rust/deps/|(^|/)library/(core|std|alloc)/src/|` +
		`/(libfuzzer-sys|afl)-\d[^/]*/|(^|/)(aflpp_driver\.c|afl-compiler-rt\.o\.c)$`)

	// reservedName is the runtime's wherever its source lies.
	reservedName = regexp.MustCompile(`^(___?interceptor_|__(a|l|m|t|ub|hwa)san|__sanitizer|__libc_|__GI_|__afl_|__rustc::|__rust_)`)

	// runtimeName is the runtime's if it comes without a source line, as in a static libc.
	runtimeName = regexp.MustCompile(`^(__|_IO_|_int_|_dl_|_Unwind_|<?(std|core|alloc|fuzzer|panic_abort)::|operator (new|delete))|` +
		`^(_start|start_thread|clone3?|raise|gsignal|abort|pthread_kill|malloc_printerr|malloc_consolidate|unlink_chunk|` +
		`munmap_chunk|sysmalloc|malloc|calloc|realloc|c?free|mem(cpy|move|set|cmp|chr)|strn?(cpy|cat|cmp|len|dup)|` +
		`v?(f|s|sn)?printf|rust_panic|rust_begin_unwind|ExecuteFilesOnyByOne|LLVMFuzzerRunDriver)$`)
)

func inRuntimeModule(a Address) bool {
	return a.Module != "" && runtimeModule.MatchString(filepath.Base(a.Module))
}

// IsRuntimeFile reports whether a source file belongs to a standard library or a sanitizer.
func IsRuntimeFile(path string) bool { return runtimeFile.MatchString(path) }

func (f Frame) isRuntime() bool {
	switch {
	case inRuntimeModule(f.Address), reservedName.MatchString(f.Function):
		return true
	case f.File != "":
		return IsRuntimeFile(f.File)
	}
	return f.intercepted || runtimeName.MatchString(f.Function)
}

// isSanitizerEntry reports whether the user's code calls this function to enter a sanitizer.
func (f Frame) isSanitizerEntry() bool {
	return f.intercepted || sanitizerEntry.MatchString(f.Function)
}

var sanitizerEntry = regexp.MustCompile(`^(___?interceptor_|__(a|m|t|ub)san_(mem|report|handle|warning))`)

// callsBack matches the intercepted functions that run the user's code.
var callsBack = regexp.MustCompile(`qsort|bsearch|pthread_|ftw|scandir|glob|dl_iterate|dlopen|exit`)
