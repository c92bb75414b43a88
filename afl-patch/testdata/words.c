/* A deterministic target with a few hundred easy edges. An input that starts
 * with a long word reaches an edge that no fuzzer finds by itself; one that
 * starts with "crash" aborts. It reads standard input, or shared memory.
 * -DSLOW=N makes it sleep for N microseconds, but not on inputs of -DQUICK_SIZE bytes. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef QUICK_SIZE
#define QUICK_SIZE ((size_t)-1)
#endif

static volatile int sink;

static int starts_with(const unsigned char *data, size_t size, const char *word) {
  volatile unsigned difference = size < strlen(word);
  for (size_t i = 0; word[i]; i++) difference |= data[i] ^ (unsigned char)word[i];
  return !difference;
}

#define PAIR(n) case n: sink = n; if (data[1] & 1 << (n) % 8) sink++; break;
#define PAIR4(n) PAIR(n) PAIR(n + 1) PAIR(n + 2) PAIR(n + 3)
#define PAIR16(n) PAIR4(n) PAIR4(n + 4) PAIR4(n + 8) PAIR4(n + 12)
#define PAIR64(n) PAIR16(n) PAIR16(n + 16) PAIR16(n + 32) PAIR16(n + 48)

static void run(const unsigned char *data, size_t size) {
  if (starts_with(data, size, "found elsewhere, first")) sink++;
  if (starts_with(data, size, "found elsewhere, second")) sink++;
  if (starts_with(data, size, "crash")) abort();
#ifdef SLOW
  if (size != QUICK_SIZE) usleep(SLOW);
#endif
  if (size < 2) return;
  switch (data[0]) { PAIR64(0) PAIR64(64) }
  for (const unsigned char *x = data; (x = memchr(x, 'x', size - (size_t)(x - data))); x++) sink++;
}

static unsigned char input[1 << 20];

#ifdef PERSISTENT
__AFL_FUZZ_INIT()

int main(void) {
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(100000)) run(data, __AFL_FUZZ_TESTCASE_LEN);
}
#else
int main(void) { run(input, (size_t)read(0, input, sizeof input)); }
#endif
