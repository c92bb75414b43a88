/* Aborts at the top of eight stairs. Each takes the right four bits in one more byte, and has an edge
 * of its own. While there is a file "lift", a seed that begins with "a-lift" hits those edges all at
 * once. A fuzzer that has run it sees no progress on the stairs.
 * The first two bytes give seeds different hit counts. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static volatile unsigned sink;

#define STAIR(n) static void stair##n(void) { sink += n; }
STAIR(0) STAIR(1) STAIR(2) STAIR(3) STAIR(4) STAIR(5) STAIR(6) STAIR(7)

enum { STAIRS = 8 };
static void (*volatile stairs[])(void) = {stair0, stair1, stair2, stair3, stair4, stair5, stair6, stair7, abort};
static volatile uint8_t lift[] = "a-lift", secret[STAIRS] = {3, 14, 9, 7, 1, 12, 5, 10};

static void run(const uint8_t *data, size_t size) {
  if (size < 2 + STAIRS) return;
  for (unsigned n = data[0]; n; n--) sink++;
  for (unsigned n = data[1]; n; n--) sink++;

  unsigned from_lift = 0, climbs = 1, height = 0;
  for (size_t i = 0; i < sizeof lift - 1; i++) from_lift |= data[i] ^ lift[i];
  for (int i = 0; i < STAIRS; i++) height += climbs &= (((data[2 + i] & 15u) ^ secret[i]) - 1) >> 31;
  if (from_lift || access("lift", F_OK) != 0) stairs[height]();
  else for (int i = 0; i < STAIRS; i++) stairs[i]();
}

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  const uint8_t *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000000)) run(data, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}
