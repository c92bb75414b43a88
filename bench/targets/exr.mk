NAMES += exr
exr_TREE := $(SOURCES)/exr
exr_INCLUDE := .
exr_LDFLAGS := -lz
exr_QUICK := yes

$(exr_TREE):
	$(call download,libtinyexr-dev,usr/include)
