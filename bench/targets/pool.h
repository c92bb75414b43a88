/* The allocator of a library that leaks by design, or whose endless loops allocate. The library
 * is compiled with malloc renamed to pool_malloc, and so on. Each block still comes from the C
 * library, so AddressSanitizer checks it. */
#ifndef POOL_H
#define POOL_H

#include <setjmp.h>
#include <stdarg.h>

/* An input is abandoned once it has asked for more, whatever it has freed. */
#define POOL_BLOCKS 4096
#define POOL_BYTES (1 << 20)

static struct {
  void *live[2 * POOL_BLOCKS];
  size_t count, blocks, bytes;
  jmp_buf spent;
} pool;

static void pool_charge(size_t size) {
  if (++pool.blocks > POOL_BLOCKS || size > POOL_BYTES - pool.bytes) longjmp(pool.spent, 1);
  pool.bytes += size;
}

static void *pool_keep(void *block) { return pool.live[pool.count++] = block; }

static void *pool_forget(void *block) {
  size_t i = block ? pool.count : 0;
  while (i && pool.live[i - 1] != block) i--;
  if (i) pool.live[i - 1] = pool.live[--pool.count];
  return block;
}

void pool_free(void *block) { free(pool_forget(block)); }

void *pool_realloc(void *block, size_t size) {
  pool_charge(size);
  return pool_keep(realloc(pool_forget(block), size));
}

void *pool_malloc(size_t size) {
  pool_charge(size);
  return pool_keep(malloc(size));
}

void *pool_calloc(size_t count, size_t size) {
  pool_charge(count > POOL_BYTES ? count : count * size);
  return pool_keep(calloc(count, size));
}

char *pool_strdup(const char *text) { return strcpy(pool_malloc(strlen(text) + 1), text); }

int pool_vasprintf(char **text, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  return length < 0 ? length : vsprintf(*text = pool_malloc((size_t)length + 1), format, arguments);
}

int pool_asprintf(char **text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = pool_vasprintf(text, format, arguments);
  va_end(arguments);
  return length;
}

/* Runs work on an input, until it ends or has asked for too much. Call pool_empty after one or two. */
static void pool_run(void (*work)(const uint8_t *, size_t), const uint8_t *data, size_t size) {
  pool.blocks = pool.bytes = 0;
  if (!setjmp(pool.spent)) work(data, size);
}

static void pool_empty(void) {
  while (pool.count) free(pool.live[--pool.count]);
}

#endif
