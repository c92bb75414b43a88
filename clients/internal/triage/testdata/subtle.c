/* Faults that only a sanitizer notices. The first byte on standard input chooses one. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;
static int *volatile block;

__attribute__((noinline)) static void add_up(int byte) { sink = INT_MAX - 1 + byte; }

__attribute__((noinline)) static void shift(int byte) { sink = 1 << byte; }

__attribute__((noinline)) static void branch_on_garbage(void) {
  block = malloc(sizeof *block);
  if (*block) puts("garbage");
  free(block);
}

/* libc allocates this block, in code that has no frame pointers. */
__attribute__((noinline)) static void forget_line(void) {
  for (int i = 0; i < 4; i++) {
    char *line = NULL;
    size_t size = 0;
    sink = getline(&line, &size, stdin);
  }
}

int main(void) {
  int byte = getchar();
  if (byte == 'a') add_up(byte);
  if (byte == 's') shift(byte);
  if (byte == 'g') branch_on_garbage();
  if (byte == 'l') forget_line();
  return 0;
}
