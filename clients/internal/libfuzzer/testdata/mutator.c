/* A harness whose inputs end in a checksum, which only its mutators can get right. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static uint8_t checksum(const uint8_t *data, size_t size) {
  uint8_t sum = 0;
  while (size--) sum += *data++;
  return sum;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (seed == 13) abort();
  size = LLVMFuzzerMutate(data, size - 1, max_size - 1);
  data[size] = checksum(data, size);
  return size + 1;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *a, size_t a_size, const uint8_t *b, size_t b_size, uint8_t *out,
                                 size_t max_size, unsigned seed) {
  if (a_size + b_size > max_size) return 0;
  memcpy(out, a, a_size - 1);
  memcpy(out + a_size - 1, b, b_size - 1);
  out[a_size + b_size - 2] = checksum(out, a_size + b_size - 2);
  return a_size + b_size - 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  if (data[size - 1] != checksum(data, size - 1)) __builtin_trap();
  if (size > 8 && memcmp(data, "open", 4) == 0) abort();
  return 0;
}
