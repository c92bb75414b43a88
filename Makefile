# Each target installs the Debian packages that it lacks. `make help` lists them.

GO ?= go
GOLANGCI_LINT ?= golangci-lint

DEMO_PACKAGES := afl++ libclang-rt-dev
TEST_PACKAGES := $(DEMO_PACKAGES) libstb-dev nats-server chromium gnuplot-nox llvm clang time python3 g++ binutils \
	$(if $(shell command -v rustc),,rustc)
BENCH_PACKAGES := $(DEMO_PACKAGES) libstb-dev libroaring-dev nlohmann-json3-dev duktape-dev binutils-source libtomlplusplus-dev zlib1g-dev

.PHONY: build dssbench demo test test-packages test-long test-race test-avx512 lint generate bench bench-fuzz dist clean help

build: ## build dsssched and dssfuzz into bin/
	CGO_ENABLED=0 $(GO) build -o bin/ ./daemon/cmd/dsssched ./clients/cmd/dssfuzz

dssbench: build ## build dssbench into bin/ too
	CGO_ENABLED=0 $(GO) build -o bin/ ./bench/dssbench

# The corpus is a copy, because it gains the finds. The two kernel settings that the variables excuse
# cost only speed here.
demo: export AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES = 1
demo: export AFL_SKIP_CPUFREQ = 1
demo: build ## fuzz a small program for 20 s, and show its bugs and its coverage
	@.ci/packages $(DEMO_PACKAGES)
	@rm -rf build/demo && mkdir -p build && cp -r bench/demo build/demo
	cd build/demo && AFL_QUIET=1 afl-clang-fast -g -O0 -o markup main.c markup.c
	cd build/demo && AFL_QUIET=1 AFL_USE_ASAN=1 afl-clang-fast -g -O0 -o markup.asan main.c markup.c
	cd build/demo && ../../bin/dsssched fuzz --corpus corpus --output out --time 20s $(ARGS) --sanitizer ./markup.asan -- ./markup

test-packages:
	@.ci/packages $(TEST_PACKAGES) $(PACKAGES)
	@.ci/debian-afl

# -count=1: most tests run our programs, whose changes Go's test cache does not see.
# Many mostly wait for those, so more run at once than there are cores.
CORES := $(shell nproc)
TEST_FLAGS = -count=1 -p $(shell expr $(CORES) + 1) -parallel $(shell expr $(CORES) + 2)

test: test-packages ## run the tests; ARGS may name packages
	$(GO) test $(TEST_FLAGS) $(or $(ARGS),./...)

test-long: test-packages ## run the tests at full size, for about an hour
	DSSSCHED_LONG_TESTS=1 $(GO) test -count=1 -p 1 -timeout 2h ./...

test-race: test-packages ## run the tests under the race detector
	CGO_ENABLED=1 $(GO) test $(TEST_FLAGS) -race $(or $(ARGS),./...)

test-avx512: ## run every kernel and fallback on emulated CPUs
	bench/emulate/run $(ARGS)

# ./... passes over testdata, which holds helpers of the tests.
LINTED = ./... $(sort $(dir $(shell find . -path ./build -prune -o -path '*/testdata/*.go' -print)))

# The linter's cache is keyed by content but holds absolute paths. Shared with a checkout that
# has since gone, it reports findings there and cannot read the comments that excuse them.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/build/lint/cache
lint: ## run golangci-lint, which includes go vet
	$(GOLANGCI_LINT) run $(LINTED)
	cd asm/gen && $(GOLANGCI_LINT) run $(GENERATOR_LINT_FLAGS) ./...

generate: ## regenerate the assembly, and the manual's tables of flags
	$(GO) generate ./asm
	DSSSCHED_WRITE_DOCS=1 $(GO) test -p 1 -count 1 -run FlagTables ./daemon/cmd/dsssched ./clients/cmd/dssfuzz

bench: build ## measure speed beside the peers (docs/reference/performance.md)
	@.ci/packages $(BENCH_PACKAGES)
	$(GO) run ./bench/speed $(ARGS)

bench-fuzz: dssbench ## compare fuzzers by edges and bugs (docs/guide/benchmarking.md)
	@.ci/packages $(BENCH_PACKAGES)
	bin/dssbench $(ARGS)

dist: ## build a tarball and a .deb into dist/
	bench/packaging/build '$(VERSION)'

clean: ## remove all that was built
	rm -rf bin build dist

help:
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile
