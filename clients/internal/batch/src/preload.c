/* After each input, a persistent process with AFL++'s runtime stops itself, or from 5.00 on wakes the
 * fuzzer by a futex. This library takes the place of libc in those two calls. While a batch has more
 * inputs they return at once, as if the fuzzer had had its turn. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#define copy_bytes memcpy
#define clear_bytes(to, size) memset(to, 0, size)
#include "mailbox.h"

#define EXPORTED __attribute__((visibility("default")))

static volatile struct mailbox *mailbox;
static uint8_t *map;
static uint32_t *turn; /* NULL without a futex */

static void *attach(const char *variable) {
  const char *id = getenv(variable);
  void *memory = id ? shmat(atoi(id), NULL, 0) : NULL;
  return memory == (void *)-1 ? NULL : memory;
}

__attribute__((constructor)) static void find_fuzzer(void) {
  const char *claim = "__DSSSCHED_BATCHES", *turn_offset = getenv("AFL_CHILD_SYNC_SHM");
  if (!getenv(claim)) return; /* a program that the target has started */
  unsetenv(claim);
  map = attach("__AFL_SHM_ID");
  mailbox = map ? attach("__AFL_SHM_FUZZ_ID") : NULL;
  if (mailbox && turn_offset) turn = (uint32_t *)(map + atol(turn_offset));
}

/* Batches are offered only now that the runtime has been seen to come by. */
static bool goes_on(void) {
  if (advance_batch(mailbox, map)) return true;
  mailbox->batch.offered = 1;
  return false;
}

EXPORTED int raise(int signal) {
  static int (*next)(int);
  if (signal == SIGSTOP && mailbox && goes_on()) return 0;
  if (!next) next = dlsym(RTLD_NEXT, "raise");
  return next(signal);
}

/* Like libc, this passes on six arguments however many there are. In C it has another name, since
 * libc's headers declare it as variadic. */
EXPORTED long any_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long any_syscall(long number, long a, long b, long c, long d, long e, long f) {
  static long (*next)(long, ...);
  bool ends_turn = number == SYS_futex && (int)b == FUTEX_WAKE && turn && *turn == TURN_DONE;
  if (ends_turn && goes_on()) {
    __atomic_store_n(turn, TURN_RUN, __ATOMIC_SEQ_CST);
    return 0;
  }
  if (!next) next = dlsym(RTLD_NEXT, "syscall");
  return next(number, a, b, c, d, e, f);
}
