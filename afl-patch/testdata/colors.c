/* A target for CmpLog. Every sixteenth byte has a branch of its own, so that
 * colorization takes many steps, and only CmpLog learns the word at offset 66. It
 * sleeps for SLOW microseconds. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;

#define BRANCH(n) if (data[16 * (n)] == 'x') sink += (n);

int main(void) {
  static unsigned char data[128];
  usleep(SLOW);
  if (read(0, data, sizeof data) < (ssize_t)sizeof data) return 0;
  BRANCH(0) BRANCH(1) BRANCH(2) BRANCH(3) BRANCH(4) BRANCH(5) BRANCH(6) BRANCH(7)
  uint64_t word;
  memcpy(&word, data + 66, sizeof word);
  if (word != 0x214b434f4c4e5521) return 0; /* "!UNLOCK!" */
  /* CmpLog puts the word into AFL's dictionary, so havoc may get here first. CmpLog's own
   * input is colored and has far fewer x's, which makes it a find even then. */
  for (size_t i = 0; i < sizeof data; i++)
    if (data[i] == 'x') sink++;
  return 0;
}
