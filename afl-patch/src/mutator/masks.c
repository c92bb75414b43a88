/* A seed's partners cover nearly what it covers. The bytes that it shares with them lead
 * there, and the others lead to what it alone reaches. Edits pay best on the latter.
 *
 * A byte is shared if it lies in a gram, four bytes in a row, that a partner has at any
 * offset. So an insertion does not make all that follows it look new. */
#include "mutator.h"

enum {
  DSS_GRAM = 4,
  DSS_BITS_PER_GRAM = 64, /* in the set, which therefore mistakes at most one gram in 64 */
  DSS_FEWEST_HASH_BITS = 10,
  DSS_MOST_HASH_BITS = 26,
};

struct dss_gram_set {
  uint8_t *bits;
  unsigned hash_bits;
};

static uint32_t dss_hash_gram(struct dss_gram_set set, const uint8_t *gram) {
  return dss_load_le32(gram) * 0x9e3779b1u >> (32 - set.hash_bits);
}

static void dss_add_grams(struct dss_gram_set set, struct dss_bytes bytes) {
  for (size_t at = 0; at + DSS_GRAM <= bytes.size; at++) {
    uint32_t hash = dss_hash_gram(set, bytes.data + at);
    set.bits[hash / 8] |= (uint8_t)(1 << hash % 8);
  }
}

static struct dss_mask dss_mask_unshared(struct dss_gram_set set, struct dss_bytes input) {
  struct dss_mask mask = {malloc(input.size * sizeof *mask.offsets), 0};
  size_t shared_until = 0;
  for (size_t at = 0; mask.offsets && at < input.size; at++) {
    if (at + DSS_GRAM <= input.size) {
      uint32_t hash = dss_hash_gram(set, input.data + at);
      if (set.bits[hash / 8] >> hash % 8 & 1) shared_until = at + DSS_GRAM;
    }
    if (at >= shared_until) mask.offsets[mask.count++] = (uint32_t)at;
  }
  return mask;
}

void dss_make_masks(struct dss_mask masks[DSS_MASKS], const struct dss_neighbourhood *near) {
  size_t grams = 0;
  for (size_t i = 1; i < near->count; i++) grams += near->inputs[i].size;
  struct dss_gram_set set = {.hash_bits = DSS_FEWEST_HASH_BITS};
  while (set.hash_bits < DSS_MOST_HASH_BITS && (size_t)1 << set.hash_bits < grams * DSS_BITS_PER_GRAM) set.hash_bits++;
  set.bits = grams ? calloc((size_t)1 << set.hash_bits >> 3, 1) : NULL;
  if (!set.bits) return;

  dss_add_grams(set, near->inputs[1]);
  masks[DSS_UNLIKE_NEAREST] = dss_mask_unshared(set, near->inputs[0]);
  for (size_t i = 2; i < near->count; i++) dss_add_grams(set, near->inputs[i]);
  masks[DSS_UNLIKE_ALL] = dss_mask_unshared(set, near->inputs[0]);
  free(set.bits);
}

void dss_free_masks(struct dss_mask masks[DSS_MASKS]) {
  for (int kind = 0; kind < DSS_MASKS; kind++) {
    free(masks[kind].offsets);
    masks[kind] = (struct dss_mask){0};
  }
}
