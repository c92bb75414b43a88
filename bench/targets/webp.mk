NAMES += webp
webp_TREE := $(SOURCES)/webp
webp_FILES := $(patsubst %,src/dec/%_dec,alpha buffer frame idec io quant tree vp8 vp8l webp) \
	$(addprefix src/dsp/,alpha_processing cpu dec dec_clip_tables filters lossless rescaler upsampling yuv) \
	$(patsubst %,src/utils/%_utils,bit_reader color_cache filters huffman quant_levels_dec random rescaler thread) \
	src/utils/utils
webp_CFLAGS := -DHAVE_CONFIG_H -DNDEBUG
webp_HEADERS := $(webp_TREE)/src/webp/config.h
webp_INCLUDE := .

$(webp_TREE):
	$(call download,golang-github-bep-gowebp-dev,usr/share/gocode/src/github.com/bep/gowebp/libwebp_src)

# Empty: without threads and SIMD, an input reaches the same code on every processor.
$(webp_TREE)/src/webp/config.h: | $(webp_TREE)
	touch $@
