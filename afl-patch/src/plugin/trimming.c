/* Trims an input as AFL does, since AFL's own trimmer cannot be stopped. It tries to
 * remove each block but the first, in passes of ever shorter blocks. The coarse
 * passes gain the most, so little is lost when time runs out. */
#include "plugin.h"

enum { FEWEST_BLOCKS = 16, MOST_BLOCKS = 1024, SHORTEST_BLOCK = 4 };

/* The length of a block when the input, rounded up to a power of two, has so many. */
static size_t block_length(size_t size, size_t blocks) {
  size_t length = SHORTEST_BLOCK;
  while (length * blocks < size) length *= 2;
  return length;
}

uint64_t trimming_runs(size_t size) { return 2 * size / block_length(size, MOST_BLOCKS); }

static bool find_block(struct trimming *trimming) {
  while (trimming->at >= trimming->size) {
    trimming->block /= 2;
    if (trimming->block < block_length(trimming->size, MOST_BLOCKS)) return false;
    trimming->at = trimming->block;
  }
  return true;
}

bool begin_trimming(struct trimming *trimming, const uint8_t *input, size_t size) {
  if (!trimming->input) trimming->input = calloc(2, DSS_MAX_INPUT);
  if (!trimming->input || size > DSS_MAX_INPUT) return false;
  memcpy(trimming->input, input, size);
  trimming->candidate = trimming->input + DSS_MAX_INPUT;
  trimming->size = size;
  trimming->block = block_length(size, FEWEST_BLOCKS);
  trimming->at = trimming->block;
  return find_block(trimming);
}

static size_t bytes_after_block(const struct trimming *trimming) { return dss_minus(trimming->size, trimming->at + trimming->block); }

size_t make_candidate(struct trimming *trimming) {
  size_t tail = bytes_after_block(trimming);
  memcpy(trimming->candidate, trimming->input, trimming->at);
  memcpy(trimming->candidate + trimming->at, trimming->input + trimming->size - tail, tail);
  return trimming->at + tail;
}

bool advance_trimming(struct trimming *trimming, bool same_trace) {
  if (same_trace) {
    size_t tail = bytes_after_block(trimming);
    memmove(trimming->input + trimming->at, trimming->input + trimming->size - tail, tail);
    trimming->size = trimming->at + tail;
  } else {
    trimming->at += trimming->block;
  }
  return find_block(trimming);
}
