# Builds the benchmark targets from Debian's packages into build/targets:
#
#   make -C bench/targets stb_image        persistent, input in shared memory
#   make -C bench/targets stb_image-fork   forking, input on stdin or as @@
#   make -C bench/targets                  all of them

NAMES := stb_image stb_truetype stb_vorbis duktape json demangle
OUT ?= ../../build/targets
AFL_CC ?= afl-clang-fast
AFL_CXX ?= afl-clang-fast++
BINUTILS ?= $(firstword $(wildcard /usr/src/binutils/binutils-*.tar.xz))
export AFL_QUIET := 1

PROGRAMS := $(NAMES) $(NAMES:=-fork)
OPTIMIZE := -O2 -g
WARN := -Wall -Wextra -Werror

.PHONY: all $(PROGRAMS)
all: $(PROGRAMS)
$(PROGRAMS): %: $(OUT)/%

BUILD = $(OPTIMIZE) $(WARN) $(INCLUDES) $(filter-out %.h,$^) -lm -o $@

$(OUT)/%: %.c harness.h | $(OUT)
	$(AFL_CC) $(BUILD)
$(OUT)/%-fork: %.c harness.h | $(OUT)
	$(AFL_CC) -DFORKING $(BUILD)
$(OUT)/%: %.cc harness.h | $(OUT)
	$(AFL_CXX) $(BUILD)
$(OUT)/%-fork: %.cc harness.h | $(OUT)
	$(AFL_CXX) -DFORKING $(BUILD)

$(OUT):
	mkdir -p $@

$(OUT)/duktape $(OUT)/duktape-fork: $(OUT)/duktape-library.o
$(OUT)/duktape-library.o: /usr/share/duktape/duktape.c | $(OUT)
	AFL_DONT_OPTIMIZE=1 $(AFL_CC) -O1 -w -c $< -o $@

LIBIBERTY := cplus-dem cp-demangle rust-demangle d-demangle safe-ctype xmalloc xexit xstrdup
$(OUT)/demangle $(OUT)/demangle-fork: INCLUDES := -isystem $(OUT)/binutils/include
$(OUT)/demangle $(OUT)/demangle-fork: $(LIBIBERTY:%=$(OUT)/binutils/%.o)
$(OUT)/binutils/%.o: | $(OUT)/binutils
	$(AFL_CC) $(OPTIMIZE) -w -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_LIMITS_H -DHAVE_ALLOCA_H \
		-I $(OUT)/binutils/include -c $(OUT)/binutils/libiberty/$*.c -o $@
$(OUT)/binutils:
	@test -n "$(BINUTILS)" || { echo "the demangler needs Debian's binutils-source package" >&2; exit 1; }
	mkdir -p $@.partial
	tar -xf $(BINUTILS) -C $@.partial --strip-components=1 --wildcards --no-wildcards-match-slash '*/include' '*/libiberty'
	mv $@.partial $@
