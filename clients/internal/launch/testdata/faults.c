/* A target that reads the file which its argument names, with faults that only some runs show:
 * it leaks on "#leak", aborts on an input of over 1.5 MB, and under -DSLOW takes its time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile block;

/* A variable, because our mutators try the strings among a program's constants. */
char leak[] = "#leak";

__attribute__((noinline)) static void lose_block(void) {
  block = malloc(100);
  block = NULL;
}

int main(int argc, char **argv) {
  static char data[2 << 20];
  if (argc < 2) {
    fputs("usage: faults FILE\n", stderr);
    return 2;
  }
#ifdef UNCONFIGURED
  if (access("missing.cfg", R_OK) != 0) return 5;
#endif
  size_t size = fread(data, 1, sizeof data, fopen(argv[1], "rb"));
#ifdef SLOW
  usleep(400000);
#endif
  if (size > 1500000) abort();
  if (strcmp(data, leak) == 0) lose_block();
  if (data[0] == 'a')
    puts("a");
  return 0;
}
