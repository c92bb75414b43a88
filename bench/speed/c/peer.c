/* The peers: CRoaring's XOR-popcount, and a plain read of memory.
 *
 *   peer croaring BYTES COUNT GAP    one bitmap against COUNT others, which start GAP bytes after it
 *   peer read BYTES COUNT GAP        only reads the others
 *   peer read-both BYTES COUNT GAP   only reads both bitmaps of each pair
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

static uint64_t read_both(const __m256i *p, const __m256i *q, size_t vectors) {
  __m256i a = _mm256_setzero_si256(), b = a;
  for (size_t i = 0; i < vectors; i += 4) {
    a |= (p[i] ^ q[i]) | (p[i + 1] ^ q[i + 1]);
    b |= (p[i + 2] ^ q[i + 2]) | (p[i + 3] ^ q[i + 3]);
  }
  return _mm256_testz_si256(a, b);
}

/* Each contestant gets a loop of its own, into which it is inlined. The asm keeps every pass. */
#define REPEAT(work)                                                                   \
  for (long pass = 0; pass < passes; pass++)                                           \
    for (const __m256i *other = others; other < end; other += vectors)                 \
  __asm__ volatile("" : : "r"(work) : "memory")

int main(int argc, char **argv) {
  if (argc != 5) die("usage: peer croaring|read|read-both BYTES COUNT GAP");
  const size_t bytes = strtoul(argv[2], NULL, 10), count = strtoul(argv[3], NULL, 10);
  const size_t gap = strtoul(argv[4], NULL, 10), vectors = bytes / sizeof(__m256i);
  const __m256i *one = mmap(NULL, (count + 1) * bytes + gap, PROT_READ, MAP_SHARED | MAP_POPULATE, 3, 0);
  if (one == MAP_FAILED) die("cannot map the bitmaps");
  const __m256i *others = one + vectors + gap / sizeof(__m256i), *end = others + count * vectors;

  for (long passes; scanf("%ld", &passes) == 1;) {
    double start = nanoseconds();
    if (!strcmp(argv[1], "read")) {
      REPEAT(read_all(other, vectors));
    } else if (!strcmp(argv[1], "read-both")) {
      REPEAT(read_both(one, other, vectors));
    } else {
      REPEAT(avx2_harley_seal_popcount256_xor(one, other, vectors));
    }
    printf("%f\n", (nanoseconds() - start) / passes);
    fflush(stdout);
  }
}
