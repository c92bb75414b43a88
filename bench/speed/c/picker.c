/* Times picks through the C client.
 *
 *   picker INPUTS TRACES COUNT
 *
 * It publishes COUNT entries, the files 0, 1, ... of the folder INPUTS. Then,
 * for each number on standard input, it makes that many picks a millisecond
 * apart and prints the nanoseconds of each, or -1 for a fallback. */
#define _GNU_SOURCE
#include <poll.h>
#include <unistd.h>

#include "common.h"
#include "dsssched.h"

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

static void publish(struct dss_client *client, const char *inputs, FILE *traces, uint32_t count) {
  static uint8_t map[65536];
  char path[4096];
  for (uint32_t i = 0; i < count; i++) {
    read_trace(traces, map, sizeof map);
    snprintf(path, sizeof path, "%s/%u", inputs, i);
    dss_publish(client, &(struct dss_entry){.number = i, .path = path, .map = map, .map_size = sizeof map});
    dss_poll(client);
  }
}

static void pick(struct dss_client *client) {
  struct dss_pick chosen;
  size_t size;
  double start = nanoseconds();
  bool picked = dss_next(client, &chosen);
  printf("%.0f\n", picked ? nanoseconds() - start : -1);
  usleep(1000);
  if (picked) dss_done(client, &(struct dss_round){.outcome = DSS_FUZZED, .entry = chosen.entry, .execs = 1});
  dss_poll(client);
  while (dss_take(client, &size)) continue;
}

int main(int argc, char **argv) {
  if (argc != 4) die("usage: picker INPUTS TRACES COUNT");
  struct dss_client *client = dss_open(argv[0], "picker");
  if (!client) die("DSSSCHED_SOCKET is not set");
  FILE *traces = fopen(argv[2], "rb");
  if (!traces) die("cannot open the traces");
  publish(client, argv[1], traces, strtoul(argv[3], NULL, 10));
  fclose(traces);
  for (long picks;;) {
    while (!poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1)) dss_poll(client);
    if (scanf("%ld", &picks) != 1) break;
    while (picks--) pick(client);
    fflush(stdout);
  }
  dss_close(client);
}
