# Builds the benchmark targets from Debian's packages into build/targets:
#
#   make -C bench/targets stb_image           persistent, input in shared memory
#   make -C bench/targets stb_image-fork      forking, input on stdin or as @@
#   make -C bench/targets stb_image-cmplog    also -asan and -laf, and each of those with -fork after it
#   make -C bench/targets stb_image-libfuzzer by clang alone, with libFuzzer and ASan
#   make -C bench/targets                     the plain builds of every target
#
# A newer afl-fuzz refuses a CmpLog build that has an older runtime. After
# `.ci/debian-afl sid`, this links with that suite's runtime, into build/targets/sid:
#
#   make -C bench/targets SUITE=sid stb_image stb_image-cmplog
#
# A target is a harness, NAME.c or NAME.cc, and a folder NAME.seeds. If it needs
# more than the system's headers, a .mk file adds it to NAMES and sets any of:
#
#   NAME_TREE      the folder of the library's sources, with a rule if it must be unpacked
#   NAME_FILES     the C files to compile from there, without ".c"
#   NAME_CFLAGS    flags for those files
#   NAME_HEADERS   headers of ours that those files or the harness include
#   NAME_INCLUDE   folders of the tree that both they and the harness search
#   NAME_HARNESS   flags for the harness
#   NAME_LDFLAGS   flags for the linker
#   NAME_QUICK     set to optimize less, where the compiler would take too long

NAMES := stb_image stb_truetype stb_vorbis json
OUT ?= ../../build/targets$(SUITE:%=/%)
# Objects do not depend on the runtime, so every OUT shares them.
OBJECTS ?= ../../build/targets/objects
SOURCES := $(OBJECTS)/sources
# Not AFL_CC and AFL_CXX: those tell afl-cc which compiler it should call.
FUZZ_CC ?= afl-clang-fast
FUZZ_CXX ?= afl-clang-fast++
LINK ?= $(if $(SUITE),clang++,$(FUZZ_CXX))
RUNTIME := $(SUITE:%=@../../build/afl/%/runtime.flags)
export AFL_QUIET := 1

WARN := -Wall -Wextra -Werror

# The command with which compiler $2 compiles a file of target $1.
compile = $(if $($1_QUICK),AFL_DONT_OPTIMIZE=1 $2 -O1,$2 -O2) -g $($1_INCLUDE:%=-isystem $($1_TREE)/%)

# A recipe that makes its target from folder $2 of Debian's package $1. To install
# the package would bring in a Rust or Go toolchain, which nothing here needs.
define download
rm -rf $@.partial
mkdir -p $@.partial
cd $@.partial && apt-get download -qq $1 && dpkg -x *.deb .
mv $@.partial/$2 $@
rm -rf $@.partial
endef

.DEFAULT_GOAL := all
include $(sort $(wildcard *.mk))

.PHONY: all
all: $(NAMES) $(NAMES:=-fork)
.SECONDARY:
.DELETE_ON_ERROR:

# The rules for target $1 in one kind of build. $2 is the suffix of its programs, $3 and $4 are
# its compilers of C and C++, and $5 is its linker.
define RULES
.PHONY: $1$2 $1$2-fork
$1$2 $1$2-fork: %: $(OUT)/%

# --as-needed: only a C++ target should load the C++ runtime.
$(OUT)/$1$2 $(OUT)/$1$2-fork: $(OUT)/%: $(OBJECTS)/%.o $($1_FILES:%=$(OBJECTS)/$1$2/%.o) | $(OUT)
	$5 -Wl,--as-needed $$^ $$(RUNTIME) $($1_LDFLAGS) -lm -o $$@

$(OBJECTS)/$1$2-fork.o: MODE := -DFORKING
$(OBJECTS)/$1$2.o $(OBJECTS)/$1$2-fork.o: $(wildcard $1.c $1.cc) harness.h $($1_HEADERS) | $(OBJECTS) $($1_TREE)
	$(call compile,$1,$(if $(wildcard $1.cc),$4,$3)) $(WARN) $($1_HARNESS) $$(MODE) -c $$< -o $$@

$($1_FILES:%=$(OBJECTS)/$1$2/%.o): $(OBJECTS)/$1$2/%.o: $($1_HEADERS) | $($1_TREE)
	@mkdir -p $$(@D)
	$(call compile,$1,$3) -w $($1_CFLAGS) -c $($1_TREE)/$$*.c -o $$@
endef

kind = $(foreach name,$(NAMES),$(eval $(call RULES,$(name),$1,$2,$3,$4)))
# A kind that AFL's compilers build, with $2 in their environment and $3 for the linker.
afl_kind = $(call kind,$1,$2 $(FUZZ_CC),$2 $(FUZZ_CXX),$(LINK) $3)

$(call afl_kind,,,)
$(call afl_kind,-cmplog,AFL_LLVM_CMPLOG=1,)
$(call afl_kind,-asan,AFL_USE_ASAN=1,-fsanitize=address)
# AFL_LLVM_LAF_ALL would split floats too, which takes many minutes on stb_truetype.
$(call afl_kind,-laf,AFL_LLVM_LAF_SPLIT_SWITCHES=1 AFL_LLVM_LAF_TRANSFORM_COMPARES=1 AFL_LLVM_LAF_SPLIT_COMPARES=1,)

LIBFUZZER := -fsanitize=fuzzer,address -DLIBFUZZER
$(call kind,-libfuzzer,clang $(LIBFUZZER),clang++ $(LIBFUZZER),clang++ $(LIBFUZZER))
$(OUT)/%-libfuzzer: RUNTIME :=

$(OUT) $(OBJECTS):
	mkdir -p $@
