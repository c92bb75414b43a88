/* Only the first of these bugs stops a plain build. The others are in one function, so that they get
 * the same id unless triage knows them all. */
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  char first = 0;
  volatile char *block = malloc(1);
  if (read(0, &first, 1) == 1 && first == 'a') abort();
  if (first == 'r') first = block[1];
  if (first == 'w') block[2] = 0;
  if (first == 's') first = block[3];
  free((char *)block);
  return 0;
}
