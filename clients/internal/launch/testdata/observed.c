/* The benchmark's image decoder, which under afl-fuzz also appends a hash of each
 * input and the time to the file "tried" in that fuzzer's folder. With -DHASHED
 * it decodes nothing, and its coverage is a hash of the input and of -DSALT. */
#include "../../../../bench/targets/harness.h"

#ifdef HASHED
#ifndef SALT
#define SALT 0
#endif
#define WAY(n) case n: sink++; break;
#define WAYS(n) WAY(n) WAY(n + 1) WAY(n + 2) WAY(n + 3) WAY(n + 4) WAY(n + 5) WAY(n + 6) WAY(n + 7)

__attribute__((noinline)) static unsigned __afl_hash(const uint8_t *data, size_t size) {
  unsigned hash = SALT;
  for (size_t i = 0; i < size; i++) hash = (hash ^ data[i]) * 2654435761u + (hash >> 15);
  return hash >> 25;
}

static void decode(const uint8_t *data, size_t size) {
  static volatile int sink;
  switch (__afl_hash(data, size)) { WAYS(0) WAYS(8) WAYS(16) WAYS(24) }
}
#else
#define run_one decode
#include "../../../../bench/targets/stb_image.c"
#undef run_one
#endif

#include <fcntl.h>
#include <time.h>

/* AFL's compiler leaves a function with this prefix uninstrumented. */
__attribute__((noinline)) static void __afl_note_try(const uint8_t *data, size_t size) {
  static int file = -1;
  const char *folder = getenv("__AFL_OUT_DIR");
  if (!folder) return;
  if (file < 0) file = openat(open(folder, O_DIRECTORY), "tried", O_WRONLY | O_CREAT | O_APPEND, 0600);

  uint64_t hash = 14695981039346656037u; /* FNV-1a */
  for (size_t i = 0; i < size; i++) hash = (hash ^ data[i]) * 1099511628211u;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  uint64_t record[2] = {hash, now.tv_sec * 1000000000ull + now.tv_nsec};
  if (write(file, record, sizeof record) < 0) abort();
}

static void run_one(const uint8_t *data, size_t size) {
  __afl_note_try(data, size);
  decode(data, size);
}
