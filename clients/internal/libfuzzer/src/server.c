/* The fork server. It lets libFuzzer start as usual, so that libFuzzer reads its flags, calls
 * LLVMFuzzerInitialize and prepares LLVMFuzzerMutate. But libFuzzer is given our function in the place
 * of the harness, and so never gets control back. Package forkserver speaks the other side. */
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

enum { CONTROL = 198, STATUS = 199, HELLO = 0x41464c01, MAP_SIZE = 1, SHARED_INPUT = 2, TAKES_TURNS = 4 };
enum { MEMORY_CHECK_MS = 100, OUT_OF_MEMORY_EXIT = 71 };

struct fuzzer fuzzer;
static atomic_uint *turn; /* NULL if each input gets a process of its own */
static long memory_limit; /* in KiB, or 0 */
static int readiness = -1; /* in a child that initialises the harness itself, a pipe to say when it has */

static long number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? atol(text) : -1;
}

static void *attach(const char *variable) {
  if (number_in(variable) < 0) return NULL;
  void *memory = shmat((int)number_in(variable), NULL, 0);
  if (memory == (void *)-1) fail("the fuzzer's shared memory cannot be attached");
  return memory;
}

/* The child. */

static long peak_memory(void) {
  static struct rusage usage;
  if (memory_limit > 0) syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void announce(unsigned state) {
  *turn = state;
  syscall(SYS_futex, turn, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* Neither the harness's exit handlers nor libFuzzer's may run. */
static _Noreturn void leave(int status) {
  syscall(SYS_exit_group, status);
  __builtin_unreachable();
}

static _Noreturn void run_child(void) {
  /* It makes way in good time, so that no input is blamed for what earlier ones have left. */
  long worn_out = (peak_memory() + memory_limit) / 2;
  for (;;) {
    harness_take_turn();
    long peak = peak_memory();
    if (peak > memory_limit) {
      fprintf(stderr, "==%d== ERROR: libFuzzer: out-of-memory (used: %ldMb)\n", getpid(), peak >> 10);
      leave(OUT_OF_MEMORY_EXIT);
    }
    if (!turn || peak > worn_out) leave(0);
    announce(TURN_DONE);
    while (*turn != TURN_RUN) syscall(SYS_futex, turn, FUTEX_WAIT, TURN_DONE, NULL, NULL, 0);
  }
}

/* The server. It ends when the fuzzer hangs up. */

static void transfer(long call, int fd, uint32_t *word) {
  long size;
  while ((size = syscall(call, fd, word, sizeof *word)) < 0 && errno == EINTR) {}
  if (size != sizeof *word) leave(0);
}

static void say(uint32_t word) { transfer(SYS_write, STATUS, &word); }
static void hear(void) { transfer(SYS_read, CONTROL, &(uint32_t){0}); }

static long resident_memory(pid_t child) {
  static char text[128];
  snprintf(text, sizeof text, "/proc/%d/statm", child);
  int fd = (int)syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
  long size = syscall(SYS_read, fd, text, sizeof text - 1);
  syscall(SYS_close, fd);
  text[size > 0 ? size : 0] = 0;
  char *second;
  strtol(text, &second, 10);
  return strtol(second, NULL, 10) * (getpagesize() >> 10);
}

/* Returns the child's status. A child checks its memory only between runs, so one that keeps
 * growing is killed. The margin lets a replay's watchdog, which finds a stack, come first. */
static int await(pid_t child) {
  struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, child, 0), .events = POLLIN};
  while (memory_limit > 0 && end.fd >= 0 && syscall(SYS_poll, &end, 1, MEMORY_CHECK_MS) <= 0) {
    if (resident_memory(child) > memory_limit + memory_limit / 2) kill(child, SIGKILL);
  }
  syscall(SYS_close, end.fd);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
  return status;
}

/* A child that has yet to initialise the harness is named only once it has, or has died. */
static pid_t start_child(bool initialised) {
  static int ends[2];
  if (!initialised && pipe2(ends, O_CLOEXEC) != 0) fail("the fork server cannot make a pipe");
  pid_t child = fork();
  if (child < 0) fail("the fork server cannot fork");
  if (initialised) return child;
  if (child == 0) {
    readiness = ends[1];
  } else {
    close(ends[1]);
    while (syscall(SYS_read, ends[0], &(char){0}, 1) < 0 && errno == EINTR) {}
  }
  close(ends[0]);
  return child;
}

/* Returns in each child. */
static void serve(bool initialised) {
  say(HELLO);
  hear();
  say(MAP_SIZE | SHARED_INPUT | (turn ? TAKES_TURNS : 0));
  say(fuzzer.mailbox->map_size);
  say(HELLO);
  for (;;) {
    hear();
    if (turn) *turn = 0;
    pid_t child = start_child(initialised);
    if (child == 0) break;
    say((uint32_t)child);
    int status = await(child);
    counters_salvage();
    say((uint32_t)status);
    if (turn) announce(TURN_EXITED);
  }
  close(CONTROL);
  close(STATUS);
  counters_share();
}

/* The way in: every main function of libFuzzer's calls fuzzer::FuzzerDriver. */

static int (*driver)(int *argc, char ***argv, harness_function *harness);
static uint8_t drivers_start[JUMP_SIZE];
static harness_function *users_harness;
static nlink_t threads_at_start; /* a sanitizer may have one */

/* Returns the number of threads, plus a constant. */
static nlink_t count_threads(void) {
  static struct stat folder;
  syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &folder, 0);
  return folder.st_nlink;
}

static int in_place_of_harness(const uint8_t *data, size_t size) {
  (void)data, (void)size;
  harness_open(users_harness);
  if (readiness < 0) {
    fuzzer.mailbox->has_threads = count_threads() > threads_at_start;
    serve(true);
  } else {
    syscall(SYS_write, readiness, "", 1);
    close(readiness);
  }
  run_child();
}

static int enter_driver(int *argc, char ***argv, harness_function *harness) {
  users_harness = harness;
  overwrite(driver, drivers_start, sizeof drivers_start);
  return driver(argc, argv, in_place_of_harness);
}

__attribute__((constructor)) static void take_over(void) {
  const char *claim = "__DSSSCHED_RSS_LIMIT_MB";
  if (number_in(claim) < 0) return; /* a program that the harness has started */
  memory_limit = number_in(claim) << 10;
  unsetenv(claim);
  fuzzer.map = attach("__AFL_SHM_ID");
  fuzzer.mailbox = attach("__AFL_SHM_FUZZ_ID");
  fuzzer.comparisons = attach("__AFL_CMPLOG_SHM_ID");
  if (number_in("AFL_CHILD_SYNC_SHM") >= 0) turn = (void *)(fuzzer.map + number_in("AFL_CHILD_SYNC_SHM"));
  fuzzer.mailbox->batch.offered = turn != NULL;
  fuzzer.watches_leaks = turn && number_in("__DSSSCHED_DETECT_LEAKS") != 0;
  threads_at_start = count_threads();

  driver = find_function("_ZN6fuzzer12FuzzerDriverEPiPPPcPFiPKhmE");
  if (!driver) fail("its symbol table lacks fuzzer::FuzzerDriver");
  copy_bytes(drivers_start, driver, sizeof drivers_start);
  redirect(driver, enter_driver);
  if (number_in("__DSSSCHED_INITIALISE_EACH_CHILD") > 0) {
    counters_find();
    serve(false);
  }
}
