# Builds the benchmark targets from Debian's packages into build/targets:
#
#   make -C bench/targets stb_image           persistent, input in shared memory
#   make -C bench/targets stb_image-fork      forking, input on stdin or as @@
#   make -C bench/targets stb_image-cmplog    also -asan and -laf, and each of those with -fork after it
#   make -C bench/targets                     the plain builds of every target
#
# A newer afl-fuzz refuses a CmpLog build that has an older runtime. After
# `.ci/debian-afl sid`, this links with that suite's runtime, into build/targets/sid:
#
#   make -C bench/targets SUITE=sid stb_image stb_image-cmplog

NAMES := stb_image stb_truetype stb_vorbis duktape json demangle
OUT ?= ../../build/targets$(SUITE:%=/%)
# Objects do not depend on the runtime, so every OUT shares them.
OBJECTS ?= ../../build/targets/objects
# Not AFL_CC and AFL_CXX: those tell afl-cc which compiler it should call.
FUZZ_CC ?= afl-clang-fast
FUZZ_CXX ?= afl-clang-fast++
LINK ?= $(if $(SUITE),clang++,$(FUZZ_CXX))
RUNTIME := $(SUITE:%=@../../build/afl/%/runtime.flags)
BINUTILS ?= $(firstword $(wildcard /usr/src/binutils/binutils-*.tar.xz))
export AFL_QUIET := 1

OPTIMIZE := -O2 -g
WARN := -Wall -Wextra -Werror
LIBIBERTY := cplus-dem cp-demangle rust-demangle d-demangle safe-ctype xmalloc xexit xstrdup
LIBIBERTY_FLAGS := -w -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_LIMITS_H -DHAVE_ALLOCA_H
SOURCES := $(OBJECTS)/binutils

.PHONY: all
all: $(NAMES) $(NAMES:=-fork)
.SECONDARY:
.DELETE_ON_ERROR:

# The rules for one kind of build: $1 is the suffix of its programs, $2 what the
# compiler needs in its environment, and $3 what the linker needs as flags.
define KIND
.PHONY: $(NAMES:=$1) $(NAMES:=$1-fork)
$(NAMES:=$1) $(NAMES:=$1-fork): %: $(OUT)/%

# --as-needed: only a C++ target should load the C++ runtime.
$(NAMES:%=$(OUT)/%$1) $(NAMES:%=$(OUT)/%$1-fork): $(OUT)/%: $(OBJECTS)/%.o | $(OUT)
	$(LINK) $3 -Wl,--as-needed $$^ $(RUNTIME) -lm -o $$@

$(OBJECTS)/%$1.o: %.c harness.h | $(OBJECTS)
	$2 $(FUZZ_CC) $(OPTIMIZE) $(WARN) -isystem $(SOURCES)/include -c $$< -o $$@
$(OBJECTS)/%$1-fork.o: %.c harness.h | $(OBJECTS)
	$2 $(FUZZ_CC) $(OPTIMIZE) $(WARN) -isystem $(SOURCES)/include -DFORKING -c $$< -o $$@
$(OBJECTS)/%$1.o: %.cc harness.h | $(OBJECTS)
	$2 $(FUZZ_CXX) $(OPTIMIZE) $(WARN) -c $$< -o $$@
$(OBJECTS)/%$1-fork.o: %.cc harness.h | $(OBJECTS)
	$2 $(FUZZ_CXX) $(OPTIMIZE) $(WARN) -DFORKING -c $$< -o $$@

$(OUT)/duktape$1 $(OUT)/duktape$1-fork: $(OBJECTS)/duktape-library$1.o
$(OBJECTS)/duktape-library$1.o: /usr/share/duktape/duktape.c | $(OBJECTS)
	$2 AFL_DONT_OPTIMIZE=1 $(FUZZ_CC) -O1 -g -w -c $$< -o $$@

$(OUT)/demangle$1 $(OUT)/demangle$1-fork: $(LIBIBERTY:%=$(OBJECTS)/iberty-%$1.o)
$(OBJECTS)/demangle$1.o $(OBJECTS)/demangle$1-fork.o: | $(SOURCES)
$(LIBIBERTY:%=$(OBJECTS)/iberty-%$1.o): $(OBJECTS)/iberty-%$1.o: | $(SOURCES)
	$2 $(FUZZ_CC) $(OPTIMIZE) $(LIBIBERTY_FLAGS) -I $(SOURCES)/include -c $(SOURCES)/libiberty/$$*.c -o $$@
endef

$(eval $(call KIND,,,))
$(eval $(call KIND,-cmplog,AFL_LLVM_CMPLOG=1,))
$(eval $(call KIND,-asan,AFL_USE_ASAN=1,-fsanitize=address))
# AFL_LLVM_LAF_ALL would split floats too, which takes many minutes on stb_truetype.
$(eval $(call KIND,-laf,AFL_LLVM_LAF_SPLIT_SWITCHES=1 AFL_LLVM_LAF_TRANSFORM_COMPARES=1 AFL_LLVM_LAF_SPLIT_COMPARES=1,))

$(OUT) $(OBJECTS):
	mkdir -p $@

$(SOURCES):
	@test -n "$(BINUTILS)" || { echo "the demangler needs Debian's binutils-source package" >&2; exit 1; }
	mkdir -p $@.partial
	tar -xf $(BINUTILS) -C $@.partial --strip-components=1 --wildcards --no-wildcards-match-slash '*/include' '*/libiberty'
	mv $@.partial $@
