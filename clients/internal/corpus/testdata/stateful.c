/* A persistent target that handles each first letter only once in a process. */
#include <unistd.h>

static char seen[256];
static volatile int sink;

int main(void) {
  unsigned char data[2];
  while (__AFL_LOOP(1000)) {
    if (read(0, data, sizeof data) < 2 || seen[data[0]]++) continue;
    if (data[0] == 'b') sink--;
    if (data[1] == '!') sink++;
  }
  return 0;
}
