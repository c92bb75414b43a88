NAMES += readelf
# demangle.mk, which is read first, unpacks the tree and lists the demangler's files.
readelf_TREE := $(SOURCES)/binutils
readelf_FILES := $(addprefix binutils/,readelf dwarf elfcomm unwind-ia64 demanguse version) \
	$(addprefix libsframe/,sframe sframe-dump sframe-error) \
	$(demangle_FILES) $(addprefix libiberty/,argv concat dwarfnames lbasename xstrndup)
readelf_CFLAGS := -DHAVE_CONFIG_H -I readelf.include
readelf_HEADERS := $(wildcard readelf.include/*.h) $(SOURCES)/binutils/bfd/bfd.h
readelf_INCLUDE := include bfd libctf
readelf_LDFLAGS := -lz

# readelf takes only types from BFD, so this stands in for BFD's configure script.
$(SOURCES)/binutils/bfd/bfd.h: | $(SOURCES)/binutils
	sed -E 's/@supports_plugins@/0/; s/@(wordsize|bfd_default_target_size)@/64/; s/@bfd_(u?)file_ptr@/\1int64_t/' \
		$(@D)/bfd-in2.h >$@
