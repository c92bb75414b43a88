/* A target that aborts behind comparisons which random edits cannot pass.
 *
 * By default those are a 32-bit constant, a 64-bit one and a string, in a row.
 * With -DEVERY_KIND there is one of each kind that dssfuzz follows. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int passed;

/* The counter keeps the compiler from merging two gates into one branch. */
#define GATE(condition) \
  if (!(condition)) return; \
  passed++

#define FIELD(type, offset) ({ type value; memcpy(&value, data + (offset), sizeof value); value; })

#ifdef EVERY_KIND
static void run(const char *data) {
  GATE(atoi(data + 68) == 918273645);
  GATE(__builtin_bswap16(FIELD(uint16_t, 0)) == 0xa1b2);
  GATE(FIELD(int16_t, 2) * (int64_t)(passed != 0) == -12345);
  GATE(__builtin_bswap32(FIELD(uint32_t, 4)) >> (passed ? 8 : 0) == 0xc3d4e5);
  GATE(__builtin_bswap64(FIELD(uint64_t, 8)) + (passed == 0) == 0x0123456789abcdef);
  GATE(FIELD(unsigned __int128, 16) == ((unsigned __int128)0x1122334455667788 << 64 | 0x99aabbccddeeff01));
  GATE(FIELD(uint32_t, 32) - 0x5a6b7c00 < 3);
  GATE((FIELD(uint32_t, 36) == 0x31415926) & (FIELD(uint32_t, 40) == 0x27182818));
  GATE(strncmp(data + 44, "a-prefix", 8) == 0);
  GATE(strcmp(data + 52, "a whole string") == 0);
  abort();
}
#else
static void run(const char *data) {
  GATE(FIELD(uint32_t, 0) == 0xc0dedbad);
  GATE(FIELD(uint64_t, 4) == 0x0123456789abcdef);
  GATE(memcmp(data + 12, "open-sesame", 11) == 0);
  abort();
}
#endif

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  __AFL_INIT();
  const unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(10000)) {
    static char data[256];
    size_t size = __AFL_FUZZ_TESTCASE_LEN;
    memset(data, 0, sizeof data);
    memcpy(data, input, size < 128 ? size : 128);
    run(data);
  }
  return 0;
}
