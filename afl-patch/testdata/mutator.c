/* A user's own custom mutator, to load beside the plug-in. It mutates, and its
 * post-processing returns a changed copy, as one that repairs a checksum would. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint8_t processed[1 << 20];

void *afl_custom_init(void *afl, unsigned seed) {
  srand(seed);
  return afl;
}

#ifndef ONLY_POST_PROCESS
uint32_t afl_custom_fuzz_count(void *self, const uint8_t *bytes, size_t size) {
  (void)self, (void)bytes, (void)size;
  return 50;
}

size_t afl_custom_fuzz(void *self, uint8_t *bytes, size_t size, uint8_t **out) {
  static uint8_t mutated[2];
  (void)self, (void)bytes, (void)size;
  mutated[0] = (uint8_t)rand();
  mutated[1] = (uint8_t)rand();
  *out = mutated;
  return sizeof mutated;
}
#endif

size_t afl_custom_post_process(void *self, uint8_t *bytes, size_t size, uint8_t **out) {
  (void)self;
  *out = memmove(processed, bytes, size);
  if (size > 1) processed[1] |= 0x0f;
  return size;
}

#ifdef VETO
uint8_t afl_custom_queue_get(void *self, const char *path) {
  (void)self;
  return !strstr(path, VETO);
}
#endif

void afl_custom_deinit(void *self) { (void)self; }
