/* Checks src/crossover.c against obvious versions. It prints what failed, or "ok". */
#include "dsssched.c"

#include <crossover.c>

#define CHECK(condition) \
  if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1)

/* Every buffer has its exact size, so that ASan sees a step outside it. */
static uint8_t *counting_from(uint8_t first, size_t size) {
  uint8_t *bytes = malloc(size);
  for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(first + i);
  return bytes;
}

static void check_grafts(void) {
  bool grew = false, shrank = false, filled = false;
  for (int trial = 0; trial < 50000; trial++) {
    size_t size = 1 + random_below(70), partner_size = 1 + random_below(70), max_size = size + random_below(50);
    uint8_t *input = counting_from(0, size), *partner = counting_from(128, partner_size), *out = malloc(max_size);
    struct graft graft = choose_graft(size, partner_size, max_size);
    CHECK(graft.at + graft.removed <= size && graft.from + graft.length <= partner_size);
    CHECK(graft.length > 0 || size == max_size);

    size_t got = apply_graft(graft, input, size, partner, out), next = 0;
    CHECK(got > 0 && got <= max_size);
    for (size_t i = 0; i < size; i++) {
      for (size_t j = 0; i == graft.at && j < graft.length; j++) CHECK(out[next++] == partner[graft.from + j]);
      if (i < graft.at || i >= graft.at + graft.removed) CHECK(out[next++] == input[i]);
    }
    CHECK(next == got);
    grew |= got > size, shrank |= got < size, filled |= got > size && got == max_size;
    free(input), free(partner), free(out);
  }
  CHECK(grew && shrank && filled);
}

static void check_distances(void) {
  for (int trial = 0; trial < 200; trial++) {
    size_t size = 1 + random_below(8192);
    uint8_t *a = calloc(size, 1), *b = calloc(size, 1);
    for (size_t hits = random_below(300); hits--;) a[random_below(size)] = 1, b[random_below(size)] = 128;
    unsigned differing = 0;
    for (size_t edge = 1; edge < size; edge++) differing += !a[edge] != !b[edge];
    struct sketch of_a = sketch_of(a, size), of_b = sketch_of(b, size);
    unsigned distance = sketch_distance(&of_a, &of_b);
    CHECK(size <= 64 * SKETCH_WORDS ? distance == differing : distance <= differing);
    free(a), free(b);
  }
}

static void check_partners(void) {
  /* Seen from the first: itself, a twin, a near one and a far one. */
  const struct sketch sketches[] = {{{0x1}}, {{0x1}}, {{0x3}}, {{0xff}}};
  int chosen[4] = {0};
  for (int trial = 0; trial < 10000; trial++) chosen[near_partner(sketches, 4, 0)]++;
  /* Eight draws miss the near one with odds of 0.75^8 = 10%, and both with 0.4%. */
  CHECK(chosen[2] > 8800 && chosen[3] > 800 && chosen[0] + chosen[1] < 80);
  CHECK(near_partner(sketches, 1, 0) == 0);
}

int main(void) {
  check_grafts();
  check_distances();
  check_partners();
  puts("ok");
}
