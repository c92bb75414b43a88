/* A stand-in for an AFL++ whose state has a layout that the plug-in has never
 * seen. It makes the calls of one find, executes until its standard input ends,
 * and fails if its state was written to. Link it with the plug-in.
 *
 * usage: stranger QUEUE_FILE */
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

#include "callbacks.h"

int main(int argc, char **argv) {
  /* Wild pointers, in the pattern that the search for the queue looks for. */
  static uintptr_t state[5000], before[5000];
  for (size_t i = 0; i < 5000; i++) state[i] = before[i] = i % 4 == 1 ? 0 : i * 8;

  int segment = shmget(IPC_PRIVATE, 1 << 16, 0600);
  uint8_t *map = shmat(segment, NULL, 0), *out, input[] = "input";
  shmctl(segment, IPC_RMID, NULL);
  char id[16];
  snprintf(id, sizeof id, "%d", segment);
  setenv("__AFL_SHM_ID", id, 1);

  const char *path = argv[argc - 1];
  void *listing = afl_custom_init(state, 0);
  afl_custom_queue_new_entry(listing, path, NULL);
  bool harmless = afl_custom_queue_get(listing, path) && !afl_custom_fuzz_count(listing, input, sizeof input) &&
                  afl_custom_post_process(listing, input, sizeof input, &out) == sizeof input && out == input;
  map[9000] = 2;
  afl_custom_queue_new_entry(listing, path, path);
  while (!poll(&(struct pollfd){.events = POLLIN}, 1, 5)) afl_custom_post_process(listing, input, sizeof input, &out);
  afl_custom_deinit(listing);
  return !harmless || memcmp(state, before, sizeof state) != 0;
}
