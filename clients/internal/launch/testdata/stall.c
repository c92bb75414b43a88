/* With -DSTALL this hangs on "a stall". Without, only the first byte matters. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void) {
  char input[16] = "";
  if (read(STDIN_FILENO, input, sizeof input - 1) < 0) {
    return 1;
  }
#ifdef STALL
  if (strcmp(input, "a stall") == 0) {
    pause();
  }
#endif
  if (input[0] == 'a') {
    puts("a");
  }
  return 0;
}
