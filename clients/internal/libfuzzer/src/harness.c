/* Calls the harness and its mutators as libFuzzer would. */
#include "driver.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MUTATE = 1, CROSS_OVER = 2 };

static harness_function *harness;
static size_t (*custom_mutator)(uint8_t *data, size_t size, size_t max_size, unsigned seed);
static size_t (*custom_cross_over)(const uint8_t *, size_t, const uint8_t *, size_t, uint8_t *, size_t, unsigned);
static void (*unpoison_parameters)(size_t count); /* MemorySanitizer's */

/* A block of exactly this size, so that a sanitizer sees any access past its end. */
static uint8_t *own_copy(const volatile uint8_t *data, size_t size, size_t room) {
  uint8_t *copy = calloc(room, 1); /* which MemorySanitizer takes for initialised */
  if (!copy) fail("no memory is left for the input");
  copy_bytes(copy, (const void *)data, size);
  return copy;
}

static void mutate(void) {
  volatile struct mailbox *mailbox = fuzzer.mailbox;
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
static bool is_intact(const uint8_t *copy, const volatile uint8_t *input, size_t size) {
  size_t compared = least(size, 32), tail = size - compared;
  uint8_t changes = 0;
  for (size_t i = 0; i < compared; i++) changes |= (copy[i] ^ input[i]) | (copy[tail + i] ^ input[tail + i]);
  return !changes;
}

/* Returns how many more blocks the run has allocated than freed. */
static long run_harness(void) {
  const volatile uint8_t *input = fuzzer.mailbox->data;
  size_t size = fuzzer.mailbox->size;
  uint8_t *copy = own_copy(input, size, size);
  long before = live_blocks;
  counters_begin_run();
  if (unpoison_parameters) unpoison_parameters(2);
  compare_logging = true;
  bool accepted = harness(copy, size) != -1;
  compare_logging = false;
  if (!is_intact(copy, input, size)) abort();
  counters_end_run(accepted);
  long kept = live_blocks - before;
  free(copy);
  return accepted ? kept : 0;
}

/* A search for leaks takes as long as thousands of runs, and is left to triage, which sees the
 * inputs that the fuzzer keeps. To have one kept that leaks by known edges alone, the blocks that
 * it leaves behind count as one more edge. What only a first run allocates is no leak. */
static void run_input(void) {
  static bool has_leaked;
  long kept = run_harness();
  if (kept <= 0) return;
  if (!has_leaked) kept = run_harness();
  has_leaked = kept > 0;
  if (has_leaked) fuzzer.map[fuzzer.mailbox->map_size - 1] = (uint8_t)least((size_t)kept, UINT8_MAX);
}

/* An input that fills much memory is slow and ends its batch, so it is the one that takes the blame. */
void harness_take_turn(void) {
  if (fuzzer.mailbox->mutation) mutate();
  do run_input();
  while (advance_batch(fuzzer.mailbox, fuzzer.map));
}

void harness_open(harness_function *users_harness) {
  harness = users_harness;
  size_t map_size = counters_find();
  if (map_size == 1) {
    fail("none of its code has libFuzzer's counters; compile it with -fsanitize=fuzzer or -fsanitize=fuzzer-no-link");
  }
  fault_watch();
  unpoison_parameters = find_function("__msan_unpoison_param");
  custom_mutator = find_function("LLVMFuzzerCustomMutator");
  custom_cross_over = find_function("LLVMFuzzerCustomCrossOver");
  /* LLVMFuzzerMutate needs libFuzzer's own hooks. */
  if (fuzzer.comparisons || !custom_mutator) compare_open(fuzzer.comparisons);

  int (*install_hooks)(void *, void *) = find_function("__sanitizer_install_malloc_and_free_hooks");
  /* The edge is there under -detect_leaks=0 too, so that a build has one size. */
  bool has_leak_edge = install_hooks && find_function("__lsan_do_recoverable_leak_check");
  if (has_leak_edge && fuzzer.watches_leaks) install_hooks(on_malloc, on_free);

  fuzzer.mailbox->offers = (custom_mutator ? MUTATE : 0) | (custom_cross_over ? CROSS_OVER : 0);
  fuzzer.mailbox->map_size = (uint32_t)(map_size + has_leak_edge);
}
