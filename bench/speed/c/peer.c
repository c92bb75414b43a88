/* The peers: CRoaring's XOR-popcount, and a plain read of memory.
 *
 *   peer croaring BYTES COUNT   one bitmap against COUNT others
 *   peer read BYTES COUNT       only reads them
 *
 * The bitmaps are in the file that is open as descriptor 3. For each number on
 * standard input it makes that many passes and prints the nanoseconds of one. */
#include <sys/mman.h>

#include "common.h"

#include <roaring/portability.h>

#include <roaring/bitset_util.h>

static uint64_t read_all(const __m256i *p, size_t vectors) {
  __m256i a = _mm256_setzero_si256(), b = a;
  for (size_t i = 0; i < vectors; i += 4) {
    a |= p[i] | p[i + 1];
    b |= p[i + 2] | p[i + 3];
  }
  return _mm256_testz_si256(a, b);
}

int main(int argc, char **argv) {
  if (argc != 4) die("usage: peer croaring|read BYTES COUNT");
  const int only_read = !strcmp(argv[1], "read");
  const size_t bytes = strtoul(argv[2], NULL, 10), count = strtoul(argv[3], NULL, 10);
  const size_t vectors = bytes / sizeof(__m256i);
  const __m256i *one = mmap(NULL, (count + 1) * bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, 3, 0);
  if (one == MAP_FAILED) die("cannot map the bitmaps");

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
}
