/* A persistent target that sets a table up when the first input needs it. */
#include <unistd.h>

static volatile int ready, sink;

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  __AFL_INIT();
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000)) {
    if (data[0] == 't') {
      if (!ready) ready = 1;
      sink++;
    }
  }
  return 0;
}
