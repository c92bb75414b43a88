/* Turns a coverage map into a packed trace, and that into the words of a record. */
#include "dss_private.h"

enum {
  DSS_MAP_BLOCK = 64, /* bytes that are tested for a hit at once */
  DSS_MAX_GAP_BYTES = 4,
};

static unsigned dss_top_bit(unsigned value) { return 31 - (unsigned)__builtin_clz(value); }

/* The classes are 1, 2, 3, 4-7, 8-15, 16-31, 32-127, and 128 or more. */
static unsigned dss_class_of_count(unsigned hits) {
  static const uint8_t of_few[] = {0, 0, 1, 2};
  static const uint8_t by_top_bit[] = {0, 0, 3, 4, 5, 6, 6, 7};
  return hits < 4 ? of_few[hits] : by_top_bit[dss_top_bit(hits)];
}

unsigned dss_class_in(struct dss_map map, uint8_t byte) { return map.raw ? dss_class_of_count(byte) : dss_top_bit(byte); }

static bool dss_make_room_for_block(struct dss_trace *trace) {
  if (trace->capacity - trace->size >= DSS_MAP_BLOCK * DSS_MAX_GAP_BYTES) return true;
  size_t capacity = 2 * trace->capacity + 4096;
  uint8_t *packed = realloc(trace->packed, capacity);
  if (!packed) return false;
  trace->packed = packed;
  trace->capacity = capacity;
  return true;
}

/* Returns a bit for each byte of the block that is not zero, so that the scan
 * takes a step for each edge, and no branch for a byte. */
static uint64_t dss_hits_in_block(const uint8_t *block) {
  const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
  const uint64_t gather = 0x0002040810204081; /* moves the top bit of byte i to bit 56 + i */
  uint64_t hits = 0;
  for (unsigned at = 0; at < DSS_MAP_BLOCK; at += 8) {
    uint64_t word;
    memcpy(&word, block + at, sizeof word);
    word = le64toh(word);
    uint64_t top_bits = (((word & low_bits) + low_bits) | word) & ~low_bits;
    hits |= top_bits * gather >> 56 << at;
  }
  return hits;
}

static bool dss_block_is_empty(const uint8_t *block) {
  uint64_t any = 0;
  for (unsigned at = 0; at < DSS_MAP_BLOCK; at += 8) {
    uint64_t word;
    memcpy(&word, block + at, sizeof word);
    any |= word;
  }
  return !any;
}

static void dss_append_gap(struct dss_trace *trace, uint32_t gap) {
  uint8_t *out = trace->packed + trace->size;
  for (; gap > 127; gap >>= 7) *out++ = (uint8_t)(gap | 128);
  *out++ = (uint8_t)gap;
  trace->size = (size_t)(out - trace->packed);
  trace->words++;
}

static const char *dss_pack_map(struct dss_trace *trace, struct dss_map map) {
  uint32_t previous = 0;
  for (size_t start = map.first; start < map.size; start += DSS_MAP_BLOCK) {
    size_t size = dss_smaller(map.size - start, DSS_MAP_BLOCK);
    if (size == DSS_MAP_BLOCK && dss_block_is_empty(map.bytes + start)) continue;
    if (!dss_make_room_for_block(trace)) return strerror(ENOMEM);

    /* A copy, since a stray process of the target may still be writing to the map. */
    uint8_t block[DSS_MAP_BLOCK] = {0};
    memcpy(block, map.bytes + start, size);
    for (uint64_t hits = dss_hits_in_block(block); hits; hits &= hits - 1) {
      unsigned at = (unsigned)__builtin_ctzll(hits);
      if (start + at >= DSS_MAX_EDGES) return "it hits an edge numbered 16 Mi or more";
      uint32_t word = (uint32_t)(start + at) << 3 | dss_class_in(map, block[at]);
      dss_append_gap(trace, word - previous);
      previous = word;
    }
    if (trace->words > DSS_MAX_TRACE) return "it hits more than 1 Mi edges";
  }
  return NULL;
}

void dss_scan_map(struct dss_trace *trace, struct dss_map map) {
  trace->size = 0;
  trace->words = 0;
  trace->problem = dss_pack_map(trace, map);
}

void dss_unpack_trace(const uint8_t *packed, uint32_t words, uint8_t *out) {
  uint32_t word = 0;
  for (size_t i = 0; i < words; i++) {
    unsigned shift = 0;
    for (; *packed & 128; shift += 7) word += (uint32_t)(*packed++ & 127) << shift;
    word += (uint32_t)*packed++ << shift;
    dss_store_le32(out + 4 * i, word);
  }
}
