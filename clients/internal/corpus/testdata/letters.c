/* A target for tests of which inputs are kept. The letters a to h each have an edge, which is hit as
 * often as the letter occurs on standard input. The first byte may do more:
 *
 *   ?  half of the runs ignore the input      S  takes 300 ms
 *   !  half of the runs abort                 H  hangs
 *   v  has an edge only with -DVARIANT        X  aborts only with -DVARIANT
 *   m  has an edge only if the file that the first argument names exists */
#include <stdlib.h>
#include <unistd.h>

static volatile int sink;

#define LETTER(c) if (data[i] == (c)) sink += (c);

int main(int argc, char **argv) {
  static char data[256];
  unsigned char coin;
  if (getentropy(&coin, 1) || read(0, data, sizeof data) < 0) return 1;
  if ((*data == '?') & coin) return 0;
  if ((*data == '!') & coin) abort();
  if (*data == 'S') usleep(300000);
  while (*data == 'H') pause();
  if (*data == 'm' && !access(argc > 1 ? argv[1] : "", F_OK)) sink++;
#ifdef VARIANT
  if (*data == 'v') sink++;
  if (*data == 'X') abort();
#endif
  for (unsigned i = 0; i < sizeof data; i++) {
    LETTER('a') LETTER('b') LETTER('c') LETTER('d') LETTER('e') LETTER('f') LETTER('g') LETTER('h')
  }
  return 0;
}
