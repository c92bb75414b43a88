/* Takes a branch of its own if the input begins with the eight bytes "Wq7#kZ2m". */
#include <stdint.h>
#include <unistd.h>

static volatile int sink;

int main(void) {
  uint64_t word = 0;
  if (read(0, &word, sizeof word) < 0) return 1;
  if (word == 0x6d325a6b23377157) sink++;
  return 0;
}
