# The targets that come from Debian's binutils-source.
NAMES += ctf demangle gnuregex readelf stabs
BINUTILS ?= $(firstword $(wildcard /usr/src/binutils/binutils-*.tar.xz))
LIBC := -D_GNU_SOURCE $(patsubst %,-DHAVE_%_H,STDLIB STRING LIMITS ALLOCA)
# See pool.h.
POOLED := $(foreach function,malloc calloc realloc free strdup asprintf vasprintf,-D$(function)=pool_$(function))

ctf_TREE := $(SOURCES)/binutils
ctf_FILES := $(addprefix libctf/ctf-,archive create decl dedup dump error hash labels link lookup open serialize \
	sha1 string subr types util) \
	$(addprefix libiberty/,bsearch_r hashtab safe-ctype sha1 xexit xmalloc xstrdup xstrndup)
ctf_CFLAGS := -DHAVE_CONFIG_H -I ctf.include $(LIBC) $(POOLED)
ctf_HEADERS := pool.h ctf.include/config.h $(SOURCES)/binutils/bfd/bfd.h
ctf_INCLUDE := include bfd libctf
ctf_LDFLAGS := -lz
ctf_QUICK := yes

demangle_TREE := $(SOURCES)/binutils
demangle_FILES := $(addprefix libiberty/,cplus-dem cp-demangle rust-demangle d-demangle safe-ctype xmalloc xexit xstrdup)
demangle_CFLAGS := $(LIBC)
demangle_INCLUDE := include

gnuregex_TREE := $(SOURCES)/binutils
gnuregex_FILES := libiberty/regex
gnuregex_CFLAGS := $(LIBC) -DSTDC_HEADERS -DREGEX_MALLOC
gnuregex_INCLUDE := include
gnuregex_QUICK := yes

readelf_TREE := $(SOURCES)/binutils
readelf_FILES := $(addprefix binutils/,readelf dwarf elfcomm unwind-ia64 demanguse version) \
	$(addprefix libsframe/,sframe sframe-dump sframe-error) \
	$(demangle_FILES) $(addprefix libiberty/,argv concat dwarfnames lbasename xstrndup)
readelf_CFLAGS := -DHAVE_CONFIG_H -I readelf.include
readelf_HEADERS := $(wildcard readelf.include/*.h) $(SOURCES)/binutils/bfd/bfd.h
readelf_INCLUDE := include bfd libctf
readelf_LDFLAGS := -lz

stabs_TREE := $(SOURCES)/binutils
stabs_FILES := $(addprefix binutils/,stabs debug prdbg) libiberty/concat libiberty/cp-demint $(demangle_FILES)
stabs_CFLAGS := -DHAVE_CONFIG_H -I readelf.include $(POOLED)
stabs_HEADERS := pool.h $(readelf_HEADERS)
stabs_INCLUDE := include bfd binutils
stabs_QUICK := yes

$(SOURCES)/binutils:
	@test -n "$(BINUTILS)" || { echo "this target needs Debian's binutils-source package" >&2; exit 1; }
	mkdir -p $@.partial
	tar -xf $(BINUTILS) -C $@.partial --strip-components=1 --exclude=testsuite --exclude=po \
		--wildcards --no-wildcards-match-slash '*/include' '*/libiberty' '*/libsframe' '*/libctf' '*/binutils' '*/bfd/*.h'
	mv $@.partial $@

# These take only types from BFD, so this stands in for BFD's configure script.
$(SOURCES)/binutils/bfd/bfd.h: | $(SOURCES)/binutils
	sed -E 's/@supports_plugins@/0/; s/@(wordsize|bfd_default_target_size)@/64/; s/@bfd_(u?)file_ptr@/\1int64_t/' \
		$(@D)/bfd-in2.h >$@
