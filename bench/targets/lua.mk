NAMES += lua
lua_TREE := $(SOURCES)/lua
lua_FILES := lapi lcode lctype ldebug ldo ldump lfunc lgc llex lmem lobject lopcodes lparser lstate lstring \
	ltable ltm lundump lvm lzio lauxlib lbaselib lbitlib lcorolib lmathlib lstrlib ltablib
# Lua mixes a stack address into whatever luai_makeseed gives. To fix the seed of
# its hashes, the macro must return from the function that expands it.
lua_CFLAGS := -DLUA_USE_ULONGJMP '-Dluai_makeseed()=0; return 0'
lua_INCLUDE := .
# Lua hashes and prints the addresses of objects and C functions, so they must not move.
lua_LDFLAGS := -no-pie

$(lua_TREE):
	$(call download,librust-lua52-sys-dev,usr/share/cargo/registry/*/lua/src)
