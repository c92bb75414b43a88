// Two checks, whose calls of abort an optimiser makes into one.
#include <stdio.h>
#include <stdlib.h>

volatile int sink;

int main(void) {
  int k = getchar();
  if (k == 'a') abort(); // first
  sink++;
  sink++;
  sink++;
  sink++;
  if (k + sink == 'b' + 4) abort(); // second
  return sink - 4;
}
