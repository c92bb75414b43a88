/* A persistent harness that takes its input from shared memory, and ignores its arguments. */
#include <stdlib.h>
#include <unistd.h>

__AFL_FUZZ_INIT()

__attribute__((noinline)) static void give_up(void) { abort(); }

int main(void) {
  __AFL_INIT();
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000))
    if (__AFL_FUZZ_TESTCASE_LEN > 0 && data[0] == '!') give_up();
  return 0;
}
