/* Mixes two inputs, and finds a partner worth mixing with. Nothing here knows of
 * AFL. Part of plugin.c. */

/* An entry's edges folded into 4,096 bits. Hamming distance between sketches never
 * exceeds that between the edge sets, and equals it for a target that small. */
enum { SKETCH_WORDS = 64 };
struct sketch {
  uint64_t words[SKETCH_WORDS];
};

enum { PARTNER_CANDIDATES = 8, SHORT_PIECE = 32 };

static uint64_t crossover_state;

/* Returns a number below bound, which is from 1 to 2^32, by SplitMix64. */
static size_t random_below(size_t bound) {
  uint64_t z = crossover_state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (size_t)((z >> 32) * bound >> 32);
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static struct sketch sketch_of(const uint8_t *map, size_t size) {
  struct sketch sketch = {{0}};
  for (size_t edge = 1; (edge = dss_next_edge(map, size, edge)) < size; edge++)
    sketch.words[edge / 64 % SKETCH_WORDS] |= (uint64_t)1 << edge % 64;
  return sketch;
}

static unsigned sketch_distance(const struct sketch *a, const struct sketch *b) {
  unsigned distance = 0;
  for (size_t i = 0; i < SKETCH_WORDS; i++) distance += (unsigned)__builtin_popcountll(a->words[i] ^ b->words[i]);
  return distance;
}

/* Returns the nearest of a few random entries that differs from `self` at all, or
 * failing that the first of them. A near input is likely to be in the same format,
 * so that its pieces fit, and the sampling keeps the partners varied. */
static size_t near_partner(const struct sketch *sketches, size_t count, size_t self) {
  size_t partner = 0;
  unsigned least = 0;
  for (int i = 0; i < PARTNER_CANDIDATES; i++) {
    size_t candidate = random_below(count);
    unsigned distance = sketch_distance(&sketches[self], &sketches[candidate]);
    if (i == 0 || (distance && (!least || distance < least))) partner = candidate, least = distance;
  }
  return partner;
}

/* `length` bytes from offset `from` of the partner replace `removed` bytes at offset `at`. */
struct graft {
  size_t at, removed, from, length;
};

/* Neither size may be 0. The result of the graft has from 1 to max_size bytes,
 * provided that size is at most max_size. */
static struct graft choose_graft(size_t size, size_t partner_size, size_t max_size) {
  enum { INSERT, OVERWRITE, OVERWRITE_ALIGNED, JOIN, KINDS } kind = random_below(KINDS);
  struct graft graft = {0};
  graft.at = random_below(size);
  graft.from = random_below(partner_size);
  /* In a binary format, a field of the partner belongs at the same offset. */
  if (kind == OVERWRITE_ALIGNED || (kind == JOIN && random_below(2)))
    graft.at = graft.from = random_below(smaller(size, partner_size));

  graft.length = partner_size - graft.from;
  if (kind == JOIN) {
    graft.removed = size - graft.at;
  } else {
    graft.length = 1 + random_below(graft.length);
    if (random_below(2)) graft.length = 1 + random_below(smaller(graft.length, SHORT_PIECE));
    if (kind != INSERT) graft.removed = smaller(graft.length, size - graft.at);
  }
  graft.length = smaller(graft.length, max_size - (size - graft.removed));
  return graft;
}

/* Writes the grafted input to out, and returns its size. */
static size_t apply_graft(struct graft graft, const uint8_t *input, size_t size, const uint8_t *partner, uint8_t *out) {
  size_t tail = size - graft.at - graft.removed;
  memcpy(out, input, graft.at);
  memcpy(out + graft.at, partner + graft.from, graft.length);
  memcpy(out + graft.at + graft.length, input + size - tail, tail);
  return graft.at + graft.length + tail;
}
