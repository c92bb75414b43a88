/* Compiles and runs a Lua 5.2 program (librust-lua52-sys-dev), without the
 * libraries and functions that reach outside the interpreter. */
#include "harness.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <sanitizer/asan_interface.h>
#include <setjmp.h>

#define MAX_INSTRUCTIONS 10000
#define HOOK_PERIOD 100
#define ALIGNMENT 16

/* Blocks are never reused, so an input gets the same addresses in every run, and
 * the size bounds all that it allocates. Poison keeps AddressSanitizer's checks. */
static _Alignas(ALIGNMENT) char arena[1 << 19];
static size_t used;

static int instructions;
static jmp_buf out_of_time;

static void *allocate(void *context, void *old, size_t old_size, size_t size) {
  (void)context;
  if (!old) old_size = 0; /* Lua passes the new object's type there. */
  if (size <= old_size) {
    if (old) ASAN_POISON_MEMORY_REGION((char *)old + size, old_size - size);
    return size ? old : NULL;
  }
  if (size >= sizeof arena - used) return NULL;
  char *block = arena + used;
  used += (size / ALIGNMENT + 1) * ALIGNMENT;
  ASAN_UNPOISON_MEMORY_REGION(block, size);
  if (old) {
    memcpy(block, old, old_size);
    ASAN_POISON_MEMORY_REGION(old, old_size);
  }
  return block;
}

/* The program could catch a Lua error, so this abandons the state to the arena. */
static void count_instructions(lua_State *state, lua_Debug *event) {
  (void)state, (void)event;
  instructions += HOOK_PERIOD;
  if (instructions >= MAX_INSTRUCTIONS) longjmp(out_of_time, 1);
}

/* Calls `load` with the mode "t": Lua does not verify bytecode. */
static int load_text(lua_State *state) {
  if (lua_gettop(state) < 3) lua_settop(state, 3);
  lua_pushliteral(state, "t");
  lua_replace(state, 3);
  lua_pushvalue(state, lua_upvalueindex(1));
  lua_insert(state, 1);
  lua_call(state, lua_gettop(state) - 1, LUA_MULTRET);
  return lua_gettop(state);
}

static void open_libraries(lua_State *state) {
  static const luaL_Reg libraries[] = {
      {"_G", luaopen_base},       {"coroutine", luaopen_coroutine}, {"table", luaopen_table},
      {"string", luaopen_string}, {"bit32", luaopen_bit32},         {"math", luaopen_math},
  };
  static const char *const removed[] = {"dofile", "loadfile", "print"};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    luaL_requiref(state, libraries[i].name, libraries[i].func, 1);
  lua_settop(state, 0);
  for (size_t i = 0; i < sizeof removed / sizeof *removed; i++) {
    lua_pushnil(state);
    lua_setglobal(state, removed[i]);
  }
  lua_getglobal(state, "load");
  lua_pushcclosure(state, load_text, 1);
  lua_setglobal(state, "load");
}

static void run_one(const uint8_t *data, size_t size) {
  ASAN_POISON_MEMORY_REGION(arena, sizeof arena);
  used = 0;
  instructions = 0;
  srand(1); /* for math.random */
  if (setjmp(out_of_time)) return;

  lua_State *state = lua_newstate(allocate, NULL);
  open_libraries(state);
  lua_sethook(state, count_instructions, LUA_MASKCOUNT, HOOK_PERIOD);
  if (luaL_loadbufferx(state, (const char *)data, size, "=input", "t") == LUA_OK) lua_pcall(state, 0, 0, 0);
  lua_close(state);
}
