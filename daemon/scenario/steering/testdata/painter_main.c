/* The only part of the painter that AFL's compiler sees, so that it adds no edge for
 * anything that an input decides. */
#include <stdint.h>
#include <unistd.h>

void paint(const uint8_t *data, size_t size);

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  const uint8_t *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000000)) paint(data, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}
