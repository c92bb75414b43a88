/* The edits that need nothing but the mutant. */
#include "mutator.h"

void dss_flip_bit(struct dss_mutator *m) {
  size_t at = dss_place(m, m->size);
  m->mutant[at] ^= (uint8_t)(1 << dss_below(m, 8));
}

void dss_replace_byte(struct dss_mutator *m) {
  size_t at = dss_place(m, m->size);
  m->mutant[at] = dss_random_byte(m);
}

static void dss_insert_noise(struct dss_mutator *m, size_t at, size_t size) {
  struct dss_bytes gap = dss_open_gap(m, at, 0, size);
  for (size_t i = 0; i < gap.size; i++) gap.data[i] = dss_random_byte(m);
}

void dss_insert_bytes(struct dss_mutator *m) {
  size_t at = dss_place(m, m->size + 1);
  dss_insert_noise(m, at, dss_one_in(m, 4) ? 2 : 1);
}

/* This feeds a parser that ran out of input. */
void dss_append_noise(struct dss_mutator *m) { dss_insert_noise(m, m->size, dss_block_length(m, DSS_LONGEST_BLOCK)); }

static uint64_t dss_nearby_value(struct dss_mutator *m, uint64_t value) {
  uint64_t step = 1 + dss_below(m, (size_t)2 << dss_below(m, 5));
  return dss_one_in(m, 2) ? value - step : value + step;
}

/* Returns a value that programs tend to treat specially. */
static uint64_t dss_boundary_value(struct dss_mutator *m, size_t bits) {
  const uint64_t one = 1;
  uint64_t coin = dss_below(m, 2);
  switch (dss_below(m, 8)) {
    case 0: return 0;
    case 1: return UINT64_MAX - coin;
    case 2:
    case 3: return 1 + dss_below(m, 16);
    case 4: return (one << (bits - 1)) - coin; /* where the sign flips */
    case 5: return (one << dss_below(m, bits)) - 1 + 2 * coin;
    default: return one << dss_below(m, dss_smaller(bits, 17));
  }
}

/* Treats 1, 2, 4 or 8 bytes as an integer of either byte order. */
static void dss_edit_integer(struct dss_mutator *m, bool to_boundary) {
  static const uint8_t widths[] = {1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 4, 4, 4, 8};
  size_t width = dss_smaller(widths[dss_below(m, sizeof widths)], m->size);
  uint8_t *field = m->mutant + dss_place(m, m->size - width + 1);
  bool big_endian = dss_one_in(m, 2);
  uint64_t value = 0;
  for (size_t i = 0; i < width; i++) value |= (uint64_t)field[big_endian ? width - 1 - i : i] << 8 * i;
  value = to_boundary ? dss_boundary_value(m, 8 * width) : dss_nearby_value(m, value);
  for (size_t i = 0; i < width; i++) field[big_endian ? width - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

void dss_nudge_integer(struct dss_mutator *m) { dss_edit_integer(m, false); }

void dss_set_integer(struct dss_mutator *m) { dss_edit_integer(m, true); }

static bool dss_is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

/* Rewrites the next decimal number, or appends one. */
void dss_replace_number(struct dss_mutator *m) {
  size_t start = dss_place(m, m->size);
  while (start < m->size && !dss_is_digit(m->mutant[start])) start++;
  size_t end = start;
  uint64_t value = 0;
  for (; end < m->size && dss_is_digit(m->mutant[end]); end++) value = 10 * value + m->mutant[end] - '0';
  value = dss_one_in(m, 2) ? dss_nearby_value(m, value) : dss_boundary_value(m, (size_t)8 << dss_below(m, 4));
  int digits = snprintf((char *)m->block, sizeof m->block, "%" PRId64, (int64_t)value);
  dss_replace(m, start, end - start, (struct dss_bytes){m->block, (size_t)digits});
}

void dss_delete_block(struct dss_mutator *m) {
  size_t size = dss_block_length(m, m->size);
  dss_open_gap(m, dss_place(m, m->size - size + 1), size, 0);
}

void dss_copy_own_block(struct dss_mutator *m) {
  struct dss_bytes block = dss_block_of(m, dss_mutant(m));
  if (dss_one_in(m, m->is_text ? 3 : 2)) dss_overwrite(m, block);
  else dss_insert(m, block);
}

void dss_write_run(struct dss_mutator *m) {
  uint8_t byte = dss_one_in(m, 2) ? m->mutant[dss_below(m, m->size)] : dss_random_byte(m);
  struct dss_bytes run = {m->block, dss_block_length(m, DSS_LONGEST_BLOCK)};
  memset(run.data, byte, run.size);
  if (run.size < m->size && dss_one_in(m, 2)) dss_overwrite(m, run);
  else dss_insert(m, run);
}

/* This makes long lists and deep nesting. */
void dss_repeat_block(struct dss_mutator *m) {
  size_t size = 1 + dss_below(m, dss_smaller(m->size, 12));
  size_t at = dss_place(m, m->size - size + 1);
  struct dss_bytes gap = dss_open_gap(m, at + size, 0, size * dss_block_length(m, 256));
  for (size_t i = 0; i < gap.size; i++) gap.data[i] = m->mutant[at + i % size];
}
