NAMES += oniguruma
oniguruma_TREE := $(SOURCES)/oniguruma
oniguruma_FILES := regparse regcomp regexec regenc regerror regsyntax st \
	unicode unicode_unfold_key unicode_fold1_key unicode_fold2_key unicode_fold3_key \
	ascii iso8859_1 utf8 utf16_le euc_jp euc_jp_prop sjis sjis_prop big5 gb18030
oniguruma_HEADERS := $(oniguruma_TREE)/config.h
oniguruma_INCLUDE := .

$(oniguruma_TREE):
	$(call download,librust-onig-sys-dev,usr/share/cargo/registry/*/oniguruma/src)

$(oniguruma_TREE)/config.h: | $(oniguruma_TREE)
	printf '#define %s\n' 'HAVE_ALLOCA_H 1' 'HAVE_STDINT_H 1' 'HAVE_INTTYPES_H 1' 'HAVE_SYS_TYPES_H 1' \
		'SIZEOF_INT __SIZEOF_INT__' 'SIZEOF_LONG __SIZEOF_LONG__' \
		'SIZEOF_LONG_LONG __SIZEOF_LONG_LONG__' 'SIZEOF_VOIDP __SIZEOF_POINTER__' >$@
