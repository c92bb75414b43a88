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

#include "../../batch/src/mailbox.h"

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
void counters_end_run(bool counts);
/* In the server: fills the map if the child has died during a run. */
void counters_salvage(void);
/* Returns an address that moves with the file in which a function has counters, or 0 if it has none. */
uintptr_t counters_module_of(uintptr_t function);

/* fault.c: the site of a crash. */

/* Handles the fatal signals that neither the harness nor a sanitizer does. */
void fault_watch(void);

/* compare.c: the log of comparisons. */

/* Takes over libFuzzer's hooks. With a table they log to it, and without one they do nothing. */
void compare_open(void *table);
extern bool compare_logging;

/* harness.c: runs what the fuzzer has put into the mailbox. */

/* What the fuzzer has shared and asked for. */
extern struct fuzzer {
  volatile struct mailbox *mailbox;
  uint8_t *map;
  void *comparisons;  /* or NULL */
  bool watches_leaks; /* which takes a persistent child */
} fuzzer;

typedef int harness_function(const uint8_t *data, size_t size);

/* Call this once the harness is initialised. */
void harness_open(harness_function *harness);
void harness_take_turn(void);

#endif
