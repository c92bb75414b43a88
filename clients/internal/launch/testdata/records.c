/* A parser of two-byte records, with one bug that only a sanitizer notices: a
 * record "N" of a high number is stored past the end of a block. -DFIXED mends it. */
#include <stdlib.h>
#include <unistd.h>

#define SLOTS 8

static volatile int sink;

__attribute__((noinline)) static void store_number(unsigned char number) {
  volatile char *slots = malloc(SLOTS);
#ifdef FIXED
  if (number < SLOTS)
#else
  if (number <= SLOTS)
#endif
    slots[number] = 1;
  free((void *)slots);
}

#define KIND(letter) \
  case letter: \
    if (value > letter) sink += letter; \
    break;

static void parse(const unsigned char *data, size_t size) {
  for (size_t i = 0; i + 1 < size && i < 4; i += 2) {
    unsigned char value = data[i + 1];
    switch (data[i]) {
      KIND('a') KIND('b') KIND('c') KIND('d') KIND('e') KIND('f') KIND('g') KIND('h')
      case 'N':
        store_number(value % 16);
        if (value % 16 == SLOTS) sink--;
    }
  }
}

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  __AFL_INIT();
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000)) parse(data, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}
