/* A stand-in for an AFL++ whose queue entries have a field that no version has yet.
 * Link it with the plug-in.
 *
 * usage: future QUEUE_FILE...
 *
 * It calibrates the files from last to first, disables the second, and fuzzes until
 * its standard input ends. Left alone it fuzzes only the first, and it prints each
 * other entry that it is given. The new field is BEFORE_ID, BEFORE_FLAGS or
 * BEFORE_DISABLED. With -DCALIBRATION it has another name for that stage. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#ifndef CALIBRATION
#define CALIBRATION "calibration"
#endif

#include "callbacks.h"

enum { MOST = 8 };

struct entry {
  const char *path;
  uint32_t size;
#ifdef BEFORE_ID
  uint32_t unknown;
#endif
  uint32_t id;
#ifdef BEFORE_FLAGS
  uint32_t unknown[3];
#endif
  uint8_t cmplog_done, calibrations, trimmed, fuzzed, others[6];
#ifdef BEFORE_DISABLED
  uint8_t unknown[2];
#endif
  uint8_t disabled;
  uint64_t rest[8];
};

static struct entry entries[MOST], *index_of_entries[MOST];

static struct {
  uint32_t queued, variable, at_start, others[4], unfuzzed, more[6], current, havoc_divisor;
  const char *stage, *short_stage, *peer;
  char stage_buffer[64];
  uint32_t step, steps;
  int32_t splice_partner;
  struct entry *first, *current_entry, *newest, **entries;
} state = {.havoc_divisor = 1, .stage = "init", .splice_partner = -1, .first = entries, .entries = index_of_entries};

static uint8_t *map, input[] = "input";
static void *listing;

static void run_stage(const char *name, const struct entry *entry) {
  uint8_t *out;
  state.stage = name;
  state.steps = 4;
  for (state.step = 0; state.step < state.steps; state.step++) {
    afl_custom_post_process(listing, input, sizeof input, &out);
    for (uint32_t id = 0; id < MOST; id++) map[100 + id] = id == entry->id;
  }
  state.step = 0;
}

static void make_map(void) {
  int segment = shmget(IPC_PRIVATE, 1 << 16, 0600);
  map = shmat(segment, NULL, 0);
  shmctl(segment, IPC_RMID, NULL);
  char id[16];
  snprintf(id, sizeof id, "%d", segment);
  setenv("__AFL_SHM_ID", id, 1);
}

static void dry_run(void) {
  for (uint32_t id = 0; id < state.queued; id++) afl_custom_queue_new_entry(listing, entries[id].path, NULL);
  for (uint32_t id = state.queued; id--;) {
    entries[id].calibrations++;
    run_stage(CALIBRATION, &entries[id]);
    entries[id].calibrations = 0;
  }
  entries[1].disabled = 1;
  entries[1].fuzzed = 1;
  state.unfuzzed--;
}

static void fuzz_one(void) {
  state.current = 0;
  state.current_entry = entries;
  afl_custom_queue_get(listing, entries[0].path);
  afl_custom_fuzz_count(listing, input, state.current_entry->size);
  run_stage("havoc", state.current_entry);
  state.current_entry->fuzzed = 1;
  if (state.current) printf("fuzzed %u\n", state.current_entry->id);
  fflush(stdout);
}

int main(int argc, char **argv) {
  make_map();
  listing = afl_custom_init(&state, 0);
  for (uint32_t id = 0; id + 1 < (uint32_t)argc && id < MOST; id++) {
    entries[id] = (struct entry){.path = argv[id + 1], .size = sizeof input, .id = id};
    index_of_entries[id] = &entries[id];
    state.newest = &entries[id];
    state.queued++;
  }
  state.at_start = state.queued;
  state.unfuzzed = state.queued;
  dry_run();
  while (!poll(&(struct pollfd){.events = POLLIN}, 1, 5)) fuzz_one();
  afl_custom_deinit(listing);
  return 0;
}
