NAMES += demangle
BINUTILS ?= $(firstword $(wildcard /usr/src/binutils/binutils-*.tar.xz))

demangle_TREE := $(SOURCES)/binutils
demangle_FILES := $(addprefix libiberty/,cplus-dem cp-demangle rust-demangle d-demangle safe-ctype xmalloc xexit xstrdup)
demangle_CFLAGS := -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_LIMITS_H -DHAVE_ALLOCA_H
demangle_INCLUDE := include

# readelf is built from this tree too.
$(SOURCES)/binutils:
	@test -n "$(BINUTILS)" || { echo "demangle and readelf need Debian's binutils-source package" >&2; exit 1; }
	mkdir -p $@.partial
	tar -xf $(BINUTILS) -C $@.partial --strip-components=1 --exclude=testsuite --exclude=po \
		--wildcards --no-wildcards-match-slash '*/include' '*/libiberty' '*/libsframe' '*/binutils' '*/bfd/*.h' '*/libctf/swap.h'
	mv $@.partial $@
