#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Noreturn void die(const char *what) {
  fprintf(stderr, "speed: %s\n", what);
  exit(1);
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static FILE *open_traces(const char *path) {
  FILE *traces = fopen(path, "rb");
  if (!traces) die("cannot open the traces");
  return traces;
}

/* Expands the next trace that writeTraces saved into a classified map. */
static void read_trace(FILE *traces, uint8_t *map, size_t size) {
  uint32_t length, position;
  memset(map, 0, size);
  if (fread(&length, sizeof length, 1, traces) != 1) die("too few traces");
  while (length--) {
    if (fread(&position, sizeof position, 1, traces) != 1 || position / 8 >= size) die("a trace does not fit the map");
    map[position / 8] |= 1 << position % 8;
  }
}
