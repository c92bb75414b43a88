/* Harnesses of one library. Each passes it what follows its own LETTER, and the library aborts on
 * "the password" unless it is FIXED. Only a harness with DEEP calls deep. */
#include <stdint.h>
#include <stdlib.h>

static volatile int sink;

/* A hash, so that no fuzzer finds the password by itself. */
static uint32_t hash(const uint8_t *data, size_t size) {
  uint32_t sum = 0;
  for (size_t i = 0; i < size; i++) sum = sum * 31 + data[i];
  return sum;
}

__attribute__((noinline)) void check(const uint8_t *data, size_t size) {
#ifndef FIXED
  if (hash(data, size) == 729336170u) abort();
#endif
  sink = 1;
}

__attribute__((noinline)) void deep(size_t size) {
  sink = (int)size; /* the changed line */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0 || data[0] != LETTER) return 0;
#ifdef DEEP
  deep(size);
  check(data + 1, size - 1);
#else
  check(data + 1, size - 1);
#endif
  return 0;
}
