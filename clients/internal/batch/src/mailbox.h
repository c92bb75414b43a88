/* What a target shares with package forkserver. The file that includes this defines copy_bytes and clear_bytes. */
#ifndef MAILBOX_H
#define MAILBOX_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { TURN_RUN = 1, TURN_DONE = 2, TURN_EXITED = 3 };
enum { MAX_INPUT = 1 << 20, MAX_BATCH = 16, BATCH_BYTES = 256 << 10 };

/* The layouts of forkserver.batch and forkserver.mailbox. */

struct batch {
  uint64_t ends[MAX_BATCH], deadline;
  uint32_t offered, count, current, map_size;
  uint32_t starts[MAX_BATCH + 2];
  uint8_t inputs[BATCH_BYTES], maps[BATCH_BYTES];
};

struct mailbox {
  uint32_t size;
  uint8_t data[MAX_INPUT];
  uint32_t offers;   /* the harness's own mutators */
  uint32_t mutation; /* to apply to data before it is run; cleared when that is done */
  uint32_t seed, max_size, donor_size;
  uint8_t donor[MAX_INPUT];
  uint32_t map_size, has_threads, fault_site;
  struct batch batch;
};

/* Call this after each run. If the batch goes on, it does what the fuzzer would: it takes the map
 * away, and supplies the next input. A slow input ends its batch, and so has had the whole timeout. */
static inline bool advance_batch(volatile struct mailbox *mailbox, uint8_t *map) {
  static struct timespec now;
  volatile struct batch *batch = &mailbox->batch;
  uint32_t done = batch->current, next = done + 1;
  if (next < batch->count) {
    clock_gettime(CLOCK_MONOTONIC, &now);
    batch->ends[done] = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  }
  if (next >= batch->count || batch->ends[done] > batch->deadline) {
    batch->count = 0;
    return false;
  }
  copy_bytes((uint8_t *)batch->maps + done * batch->map_size, map, batch->map_size);
  batch->current = next;
  clear_bytes(map, batch->map_size);
  mailbox->size = batch->starts[next + 1] - batch->starts[next];
  copy_bytes((uint8_t *)mailbox->data, (uint8_t *)batch->inputs + batch->starts[next], mailbox->size);
  return true;
}

#endif
