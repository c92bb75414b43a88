/* The peers: CRoaring's XOR-popcount, and a plain read of memory.
 *
 *   peer croaring BYTES COUNT [TRACES]   one bitmap against COUNT others
 *   peer read BYTES COUNT                only reads them
 *
 * Bitmaps are random, or the first COUNT traces of a file. For each number on
 * standard input it makes that many passes and prints the nanoseconds of one. */
#include "common.h"

#include <roaring/portability.h>

#include <roaring/bitset_util.h>

static void fill_random(uint64_t *words, size_t count) {
  uint64_t state = 1;
  for (size_t i = 0; i < count; i++) words[i] = state = state * 6364136223846793005u + 1;
}

static void fill_from_traces(uint8_t *bitmaps, size_t bytes, size_t count, const char *path) {
  FILE *traces = open_traces(path);
  for (size_t i = 0; i < count; i++) read_trace(traces, bitmaps + i * bytes, bytes);
  fclose(traces);
}

static uint64_t read_all(const __m256i *p, size_t vectors) {
  __m256i a = _mm256_setzero_si256(), b = a;
  for (size_t i = 0; i < vectors; i += 4) {
    a |= p[i] | p[i + 1];
    b |= p[i + 2] | p[i + 3];
  }
  return _mm256_testz_si256(a, b);
}

int main(int argc, char **argv) {
  if (argc < 4) die("usage: peer croaring|read BYTES COUNT [TRACES]");
  const int only_read = !strcmp(argv[1], "read");
  const size_t bytes = strtoul(argv[2], NULL, 10), count = strtoul(argv[3], NULL, 10);
  const size_t vectors = bytes / sizeof(__m256i);
  __m256i *one = aligned_alloc(4096, (count + 1) * bytes + 4096 - (count + 1) * bytes % 4096);
  if (!one) die("out of memory");
  if (argc > 4)
    fill_from_traces((uint8_t *)one, bytes, count + 1, argv[4]);
  else
    fill_random((uint64_t *)one, (count + 1) * bytes / 8);

  for (long passes; scanf("%ld", &passes) == 1;) {
    double start = nanoseconds();
    for (long pass = 0; pass < passes; pass++) {
      for (size_t i = 1; i <= count; i++) {
        const __m256i *other = one + i * vectors;
        uint64_t result = only_read ? read_all(other, vectors) : avx2_harley_seal_popcount256_xor(one, other, vectors);
        __asm__ volatile("" : : "r"(result) : "memory"); /* no pass may be optimized away */
      }
    }
    printf("%f\n", (nanoseconds() - start) / passes);
    fflush(stdout);
  }
  free(one);
}
