/* The plug-in's functions that the stand-ins for AFL++ call. */
#include <stddef.h>
#include <stdint.h>

void *afl_custom_init(void *state, unsigned seed);
uint8_t afl_custom_queue_new_entry(void *self, const char *path, const char *parent);
uint8_t afl_custom_queue_get(void *self, const char *path);
uint32_t afl_custom_fuzz_count(void *self, const uint8_t *bytes, size_t size);
size_t afl_custom_post_process(void *self, uint8_t *bytes, size_t size, uint8_t **out);
void afl_custom_deinit(void *self);
