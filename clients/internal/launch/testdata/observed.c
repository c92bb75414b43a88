/* The benchmark's image decoder, which under afl-fuzz also appends a hash of each
 * input and the time to the file "tried" in that fuzzer's folder. */
#include "../../../../bench/targets/harness.h"

#define run_one decode
#include "../../../../bench/targets/stb_image.c"
#undef run_one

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
