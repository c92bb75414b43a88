/* The peers: CRoaring's XOR-popcount, and a plain read of memory.
 *
 *   peer croaring BYTES COUNT [TRACES]   one bitmap against COUNT others
 *   peer read BYTES COUNT                only reads them
 *
 * Bitmaps are random, or the first COUNT traces of a file. For each number on
 * standard input it makes that many passes and prints the nanoseconds of one. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <roaring/portability.h>

#include <roaring/bitset_util.h>

static _Noreturn void die(const char *what) {
  fprintf(stderr, "peer: %s\n", what);
  exit(1);
}

static void fill_random(uint64_t *words, size_t count) {
  uint64_t state = 1;
  for (size_t i = 0; i < count; i++) words[i] = state = state * 6364136223846793005u + 1;
}

static void fill_from_traces(uint8_t *bitmaps, size_t bytes, size_t count, const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) die("cannot open the traces");
  for (size_t i = 0; i < count; i++, bitmaps += bytes) {
    uint32_t length, position;
    memset(bitmaps, 0, bytes);
    if (fread(&length, sizeof length, 1, file) != 1) die("too few traces");
    while (length--) {
      if (fread(&position, sizeof position, 1, file) != 1 || position / 8 >= bytes) die("bad trace");
      bitmaps[position / 8] |= 1 << position % 8;
    }
  }
  fclose(file);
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
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long pass = 0; pass < passes; pass++) {
      for (size_t i = 1; i <= count; i++) {
        const __m256i *other = one + i * vectors;
        uint64_t result = only_read ? read_all(other, vectors) : avx2_harley_seal_popcount256_xor(one, other, vectors);
        __asm__ volatile("" : : "r"(result) : "memory"); /* no pass may be optimized away */
      }
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / passes);
    fflush(stdout);
  }
  free(one);
}
