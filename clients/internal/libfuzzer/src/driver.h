/* A library that is preloaded into a libFuzzer binary, and makes a persistent fork server of it.
 *
 * Its code is not instrumented, but runs beside any sanitizer. So it keeps away from those
 * functions of libc whose interceptors would check our memory, or report a comparison. */
#ifndef DRIVER_H
#define DRIVER_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline void copy_bytes(void *to, const void *from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void clear_bytes(void *to, size_t size) {
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
}

static inline size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* image.c: the program's symbols, sections and code. */

_Noreturn void fail(const char *what);
/* Returns the address of a function of the program or its libraries, or NULL. */
void *find_function(const char *name);
/* A section is a range of the running process. */
struct section {
  uint8_t *start;
  size_t size;
};
/* Visits each loaded file that has counters, in the loader's order. */
void each_module(void (*visit)(struct section counters, struct section places));
/* Writes to the process's memory, even where that is read-only. */
void overwrite(void *place, const void *bytes, size_t size);
enum { JUMP_SIZE = 12 };
/* Has a function, unless it is NULL, jump to another. It returns at once if that is NULL. */
void redirect(void *function, void *replacement);

/* counters.c: from libFuzzer's counters to the fuzzer's map. */

/* Adds the counters of the files that have been loaded since, and returns the size of the map. */
size_t counters_find(void);
/* In a new child: lets the server see its counters. */
void counters_share(void);
void counters_begin_run(void);
/* Fills the map, or empties it if the run does not count. */
void counters_end_run(uint8_t *map, bool counts);
/* In the server: fills the map if the child has died during a run. */
void counters_salvage(uint8_t *map);

/* compare.c: the log of comparisons. */

/* Takes over libFuzzer's hooks. With a table they log to it, and without one they do nothing. */
void compare_open(void *table);
extern bool compare_logging;

/* harness.c: runs what the fuzzer has put into the mailbox. */

enum { MAX_INPUT = 1 << 20, MAX_BATCH = 16 };

/* The layout of forkserver.mailbox. */
struct mailbox {
  uint32_t size;
  uint8_t data[MAX_INPUT];
  uint32_t offers;   /* the harness's own mutators */
  uint32_t mutation; /* to apply to data before it is run; cleared when that is done */
  uint32_t seed, max_size, donor_size;
  uint8_t donor[MAX_INPUT];
  struct {
    uint32_t count, nanos, current;
    uint32_t sizes[MAX_BATCH], ends[MAX_BATCH];
  } batch;
  uint32_t map_size, has_threads;
};

/* What the fuzzer has shared and asked for. */
extern struct fuzzer {
  volatile struct mailbox *mailbox;
  uint8_t *maps;
  void *comparisons;  /* or NULL */
  bool watches_leaks; /* which takes a persistent child */
} fuzzer;

typedef int harness_function(const uint8_t *data, size_t size);

/* Call this once the harness is initialised. */
void harness_open(harness_function *harness);
void harness_take_turn(void);
/* Returns the map of the run that began last. */
uint8_t *harness_current_map(void);

#endif
