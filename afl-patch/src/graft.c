/* Mixes two inputs. */
#include "core.h"

enum { DSS_SHORT_PIECE = 32 };

/* SplitMix64. */
size_t dss_random_below(uint64_t *state, size_t bound) {
  *state += 0x9e3779b97f4a7c15;
  uint64_t z = *state;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (size_t)((z >> 32) * bound >> 32);
}

struct dss_graft dss_choose_graft(uint64_t *random, size_t size, size_t partner_size, size_t max_size) {
  enum { DSS_INSERT, DSS_OVERWRITE, DSS_OVERWRITE_ALIGNED, DSS_JOIN, DSS_GRAFTS };
  size_t kind = dss_random_below(random, DSS_GRAFTS);
  struct dss_graft graft = {0};
  graft.at = dss_random_below(random, size);
  graft.from = dss_random_below(random, partner_size);
  /* In a binary format, a field of the partner belongs at the same offset. */
  if (kind == DSS_OVERWRITE_ALIGNED || (kind == DSS_JOIN && dss_random_below(random, 2))) {
    graft.from = dss_random_below(random, dss_smaller(size, partner_size));
    graft.at = graft.from;
  }

  graft.length = partner_size - graft.from;
  if (kind == DSS_JOIN) {
    graft.removed = size - graft.at;
  } else {
    graft.length = 1 + dss_random_below(random, graft.length);
    if (dss_random_below(random, 2)) graft.length = 1 + dss_random_below(random, dss_smaller(graft.length, DSS_SHORT_PIECE));
    if (kind != DSS_INSERT) graft.removed = dss_smaller(graft.length, size - graft.at);
  }
  graft.length = dss_smaller(graft.length, max_size - (size - graft.removed));
  return graft;
}

size_t dss_apply_graft(struct dss_graft graft, struct dss_bytes input, const uint8_t *partner, uint8_t *out) {
  size_t tail = input.size - graft.at - graft.removed;
  memcpy(out, input.data, graft.at);
  memcpy(out + graft.at, partner + graft.from, graft.length);
  memcpy(out + graft.at + graft.length, input.data + input.size - tail, tail);
  return graft.at + graft.length + tail;
}
