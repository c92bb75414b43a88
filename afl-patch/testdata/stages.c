/* A target for AFL's systematic stages. It reads a file, or standard input.
 *
 * Every STRIDE-th byte of the first 128 has a branch of its own, so that CmpLog's
 * colorization takes many steps. Only CmpLog finds the word at offset 66. Only the
 * deterministic stages are likely to find the one change at offset 120 that leaves
 * all other bytes as they are. -DSLOW=N makes it sleep for N microseconds. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 128, STRIDE = 16, WORD_AT = 66, NUMBER_AT = 120 };

static volatile int sink;

#define STEP(n) if (data[(n) * STRIDE] == 'x') sink += (n);

static unsigned differences_from_seed(const unsigned char *data) {
  unsigned differences = 0;
  for (int i = 0; i < SIZE; i++) differences |= (unsigned)(data[i] ^ (i == NUMBER_AT ? 'x' + 21 : 'x'));
  return differences;
}

int main(int argc, char **argv) {
  static unsigned char data[4096];
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
  size_t size = file ? fread(data, 1, sizeof data, file) : 0;
#ifdef SLOW
  usleep(SLOW);
#endif
  if (size < SIZE) return 0;
  STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
  uint64_t word;
  memcpy(&word, data + WORD_AT, sizeof word);
  if (word == 0x214c4f56454c434d) sink++; /* "MCLEVOL!" */
  if (!differences_from_seed(data)) sink--;
  return 0;
}
