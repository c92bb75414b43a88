/* The fork server. It lets libFuzzer start as usual, so that libFuzzer reads its flags, calls
 * LLVMFuzzerInitialize and prepares LLVMFuzzerMutate. But libFuzzer is given serve in the place of
 * the harness, and so never gets control back. Package forkserver speaks the other side. */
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
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

enum { CONTROL = 198, STATUS = 199, HELLO = 0x41464c01, MAP_SIZE = 1, SHARED_INPUT = 2, TAKES_TURNS = 4 };
enum { TURN_RUN = 1, TURN_DONE = 2, TURN_EXITED = 3 };
enum { MAX_INPUT = 1 << 20, RUNS_PER_CHILD = 50000, MEMORY_CHECK_MS = 100, OUT_OF_MEMORY_EXIT = 71 };
enum { MUTATE = 1, CROSS_OVER = 2 };

/* The layout of forkserver.mailbox. */
static volatile struct mailbox {
  uint32_t size;
  uint8_t data[MAX_INPUT];
  uint32_t offers;   /* the harness's own mutators */
  uint32_t mutation; /* to apply to data before it is run; cleared when that is done */
  uint32_t seed, max_size, donor_size;
  uint8_t donor[MAX_INPUT];
} *mailbox;

static uint8_t *map;
static size_t map_size;
static atomic_uint *turn; /* NULL if each input gets a process of its own */
static long memory_limit; /* in KiB, or 0 */
static bool watches_leaks;

typedef int harness_function(const uint8_t *data, size_t size);
static harness_function *harness;
static size_t (*custom_mutator)(uint8_t *data, size_t size, size_t max_size, unsigned seed);
static size_t (*custom_cross_over)(const uint8_t *, size_t, const uint8_t *, size_t, uint8_t *, size_t, unsigned);
static void (*unpoison_parameters)(size_t count); /* MemorySanitizer's */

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

/* The harness. */

/* A block of exactly this size, so that a sanitizer sees any access past its end. */
static uint8_t *own_copy(const volatile uint8_t *data, size_t size, size_t room) {
  uint8_t *copy = calloc(room, 1); /* which MemorySanitizer takes for initialised */
  if (!copy) fail("no memory is left for the input");
  copy_bytes(copy, (const void *)data, size);
  return copy;
}

static void mutate(void) {
  size_t size = mailbox->size, room = mailbox->max_size;
  uint8_t *data = own_copy(mailbox->data, size, size > room ? size : room);
  if (unpoison_parameters) unpoison_parameters(7);
  if (mailbox->mutation == MUTATE) {
    size = custom_mutator(data, size, room, mailbox->seed);
  } else {
    size = custom_cross_over((const void *)mailbox->data, size, (const void *)mailbox->donor, mailbox->donor_size, data,
                             room, mailbox->seed);
  }
  if (size > 0 && size <= room) { /* 0 says that it has failed */
    copy_bytes((void *)mailbox->data, data, size);
    mailbox->size = (uint32_t)size;
  }
  free(data);
  mailbox->mutation = 0;
}

static atomic_long live_blocks;
static void on_malloc(const volatile void *block, size_t size) { (void)block, (void)size, live_blocks++; }
static void on_free(const volatile void *block) { (void)block, live_blocks--; }

/* libFuzzer, too, looks only at both ends. */
static bool is_intact(const uint8_t *data, size_t size) {
  for (size_t i = 0; i < least(size, 32); i++) {
    if (data[i] != mailbox->data[i] || data[size - 1 - i] != mailbox->data[size - 1 - i]) return false;
  }
  return true;
}

/* Runs the input, and returns how many more blocks it has allocated than freed. */
static long run_harness(void) {
  size_t size = mailbox->size;
  uint8_t *data = own_copy(mailbox->data, size, size);
  long before = live_blocks;
  counters_begin_run();
  if (unpoison_parameters) unpoison_parameters(2);
  compare_logging = true;
  bool accepted = harness(data, size) != -1;
  compare_logging = false;
  if (!is_intact(data, size)) abort();
  counters_end_run(accepted);
  long kept = live_blocks - before;
  free(data);
  return accepted ? kept : 0;
}

/* A search for leaks takes as long as thousands of runs, and is left to triage, which sees the
 * inputs that the fuzzer keeps. To have one kept that leaks by known edges alone, the blocks that
 * it leaves behind count as one more edge. What only a first run allocates is no leak. */
static void run_input(void) {
  static bool has_leaked;
  long kept = run_harness();
  if (kept <= 0 || !turn) return;
  if (!has_leaked) kept = run_harness();
  has_leaked = kept > 0;
  if (has_leaked) map[map_size - 1] = (uint8_t)least((size_t)kept, UINT8_MAX);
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
  close(CONTROL);
  close(STATUS);
  counters_share();
  /* It makes way in good time, so that no input is blamed for what earlier ones have left. */
  long worn_out = (peak_memory() + memory_limit) / 2;
  for (int runs = 1;; runs++) {
    if (mailbox->mutation) mutate();
    run_input();
    long peak = peak_memory();
    if (peak > memory_limit) {
      fprintf(stderr, "==%d== ERROR: libFuzzer: out-of-memory (used: %ldMb)\n", getpid(), peak >> 10);
      leave(OUT_OF_MEMORY_EXIT);
    }
    if (!turn || runs == RUNS_PER_CHILD || peak > worn_out) leave(0);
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

static void prepare(void) {
  map = attach("__AFL_SHM_ID");
  mailbox = attach("__AFL_SHM_FUZZ_ID");
  if (number_in("AFL_CHILD_SYNC_SHM") >= 0) turn = (void *)(map + number_in("AFL_CHILD_SYNC_SHM"));
  map_size = counters_open(map);

  unpoison_parameters = find_function("__msan_unpoison_param");
  custom_mutator = find_function("LLVMFuzzerCustomMutator");
  custom_cross_over = find_function("LLVMFuzzerCustomCrossOver");
  mailbox->offers = (custom_mutator ? MUTATE : 0) | (custom_cross_over ? CROSS_OVER : 0);
  void *table = attach("__AFL_CMPLOG_SHM_ID");
  if (table || !custom_mutator) compare_open(table); /* else LLVMFuzzerMutate needs libFuzzer's own hooks */

  int (*install_hooks)(void *, void *) = find_function("__sanitizer_install_malloc_and_free_hooks");
  if (install_hooks && find_function("__lsan_do_recoverable_leak_check")) {
    map_size++; /* also under -detect_leaks=0, so that a build has one size */
    if (watches_leaks) install_hooks(on_malloc, on_free);
  }
}

static int serve(const uint8_t *data, size_t size) {
  (void)data, (void)size;
  prepare();
  say(HELLO);
  hear();
  say(MAP_SIZE | SHARED_INPUT | (turn ? TAKES_TURNS : 0));
  say((uint32_t)map_size);
  say(HELLO);
  for (;;) {
    hear();
    if (turn) *turn = 0;
    pid_t child = fork();
    if (child < 0) fail("the fork server cannot fork");
    if (child == 0) run_child();
    say((uint32_t)child);
    int status = await(child);
    counters_salvage();
    say((uint32_t)status);
    if (turn) announce(TURN_EXITED);
  }
}

/* The way in: every main function of libFuzzer's calls fuzzer::FuzzerDriver. */

static int (*driver)(int *argc, char ***argv, harness_function *harness);
static uint8_t drivers_start[JUMP_SIZE];

static int enter_driver(int *argc, char ***argv, harness_function *users_harness) {
  harness = users_harness;
  overwrite(driver, drivers_start, sizeof drivers_start);
  return driver(argc, argv, serve);
}

__attribute__((constructor)) static void take_over(void) {
  const char *claim = "__DSSSCHED_RSS_LIMIT_MB";
  if (number_in(claim) < 0) return; /* a program that the harness has started */
  memory_limit = number_in(claim) << 10;
  watches_leaks = number_in("__DSSSCHED_DETECT_LEAKS") != 0;
  unsetenv(claim);
  driver = find_function("_ZN6fuzzer12FuzzerDriverEPiPPPcPFiPKhmE");
  if (!driver) fail("its symbol table lacks fuzzer::FuzzerDriver");
  copy_bytes(drivers_start, driver, sizeof drivers_start);
  redirect(driver, enter_driver);
}
