/* Where an edit lands, how much it takes, and how it changes the mutant. */
#include "mutator.h"

size_t dss_below(struct dss_mutator *m, size_t bound) { return dss_random_below(&m->random, bound); }

bool dss_one_in(struct dss_mutator *m, size_t n) { return dss_below(m, n) == 0; }

uint8_t dss_random_byte(struct dss_mutator *m) {
  if (m->is_text && !dss_one_in(m, 8)) return (uint8_t)(' ' + dss_below(m, '~' - ' ' + 1));
  return (uint8_t)dss_below(m, 256);
}

/* Fields that must change together tend to be neighbours, so an edit often lands near the
 * one before. The mask is not moved along with a stack's insertions: it is only a hint. */
size_t dss_place(struct dss_mutator *m, size_t bound) {
  const size_t reach = 4;
  const struct dss_mask *mask = &m->masks[m->recipe.mask];
  size_t at;
  if (m->last_place != SIZE_MAX && dss_one_in(m, 4))
    at = dss_minus(m->last_place + dss_below(m, 2 * reach + 1), reach);
  else if (m->recipe.mask == DSS_TOWARDS_END)
    at = bound - 1 - dss_below(m, 1 + dss_below(m, 1 + dss_below(m, bound)));
  else if (mask->count && !dss_one_in(m, 8))
    at = mask->offsets[dss_below(m, mask->count)];
  else
    at = dss_below(m, bound);
  m->last_place = dss_smaller(at, bound - 1);
  return m->last_place;
}

/* Long blocks make inputs slow to run and to mutate, but some code needs them. */
size_t dss_block_length(struct dss_mutator *m, size_t most) {
  size_t roll = dss_below(m, 4096);
  size_t longest = 32;
  if (roll == 0) longest = DSS_LONGEST_BLOCK;
  else if (roll < 8) longest = 1024;
  else if (roll < 64) longest = 128;
  else if (roll < 2048) longest = 8;
  return 1 + dss_below(m, dss_smaller(longest, most));
}

struct dss_bytes dss_block_of(struct dss_mutator *m, struct dss_bytes source) {
  size_t size = dss_block_length(m, source.size);
  memcpy(m->block, source.data + dss_below(m, source.size - size + 1), size);
  return (struct dss_bytes){m->block, size};
}

size_t dss_find_after(struct dss_mutator *m, struct dss_bytes haystack, struct dss_bytes needle) {
  size_t start = dss_below(m, haystack.size);
  const uint8_t *found = memmem(haystack.data + start, haystack.size - start, needle.data, needle.size);
  size_t before = dss_smaller(start + needle.size - 1, haystack.size);
  if (!found) found = memmem(haystack.data, before, needle.data, needle.size);
  return found ? (size_t)(found - haystack.data) + needle.size : 0;
}

struct dss_bytes dss_mutant(struct dss_mutator *m) { return (struct dss_bytes){m->mutant, m->size}; }

struct dss_bytes dss_open_gap(struct dss_mutator *m, size_t at, size_t removed, size_t size) {
  if (!size && removed == m->size) removed--;
  size = dss_smaller(size, m->max_size - (m->size - removed));
  struct dss_splice splice = dss_frame(m, (struct dss_splice){at, removed, size});
  memmove(m->mutant + at + splice.size, m->mutant + at + splice.removed, m->size - at - splice.removed);
  m->size = m->size - splice.removed + splice.size;
  return (struct dss_bytes){m->mutant + at, splice.size};
}

void dss_replace(struct dss_mutator *m, size_t at, size_t removed, struct dss_bytes piece) {
  struct dss_bytes gap = dss_open_gap(m, at, removed, piece.size);
  memcpy(gap.data, piece.data, gap.size);
}

void dss_insert(struct dss_mutator *m, struct dss_bytes piece) { dss_replace(m, dss_place(m, m->size + 1), 0, piece); }

void dss_overwrite(struct dss_mutator *m, struct dss_bytes piece) {
  size_t at = dss_place(m, dss_minus(m->size, piece.size) + 1);
  dss_replace(m, at, dss_smaller(piece.size, m->size - at), piece);
}
