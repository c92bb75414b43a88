/* A user's own custom mutator. It post-processes every input, and with -DMUTATES also has
 * a stage, which puts a random value in a random byte. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *afl_custom_init(void *afl, unsigned seed) {
  srand(seed);
  return afl;
}

size_t afl_custom_post_process(void *self, uint8_t *bytes, size_t size, uint8_t **out) {
  (void)self;
  *out = bytes;
  return size;
}

#ifdef MUTATES
size_t afl_custom_fuzz(void *self, uint8_t *bytes, size_t size, uint8_t **out) {
  static uint8_t mutated[1 << 20];
  (void)self;
  *out = memcpy(mutated, bytes, size);
  mutated[(size_t)rand() % size] = (uint8_t)rand();
  return size;
}
#endif

void afl_custom_deinit(void *self) { (void)self; }
