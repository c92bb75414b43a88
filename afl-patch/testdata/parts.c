/* Checks the parts of the core and the plug-in that need no fuzzer against obvious
 * versions. It prints what failed, or "ok". */
#include "../src/plugin/plugin.c"

#include "check.h"

/* Recording and playing take turns, as they do when a stage is recorded twice. */
static void check_recording(void) {
  enum { INPUTS = 300, LONGEST = 2500 };
  static uint8_t inputs[INPUTS][LONGEST];
  size_t sizes[INPUTS];
  struct dss_recording recording = {0};
  size_t played = 0;
  for (size_t recorded = 0; recorded < INPUTS; recorded++) {
    sizes[recorded] = recorded && below(4) ? sizes[recorded - 1] : 1 + below(LONGEST);
    if (recorded) memcpy(inputs[recorded], inputs[recorded - 1], LONGEST);
    for (size_t edits = below(8) ? below(4) : below(LONGEST); edits; edits--) inputs[recorded][below(LONGEST)] = (uint8_t)below(256);
    CHECK(dss_record(&recording, (struct dss_bytes){inputs[recorded], sizes[recorded]}, SIZE_MAX));
    for (; played <= recorded && (below(3) == 0 || recorded == INPUTS - 1); played++) {
      struct dss_bytes input = dss_play(&recording);
      CHECK(input.size == sizes[played] && memcmp(input.data, inputs[played], input.size) == 0);
    }
  }
  CHECK(!dss_record(&recording, (struct dss_bytes){inputs[0], 1}, recording.size - 1));
  CHECK(dss_play(&recording).size == 0 && dss_recording_memory(&recording) == 0);
}

/* A colorization in the manner of AFL's, of an input of zeros. A range keeps the trace
 * unless it holds a byte that matters. It is interrupted after `most_runs` runs, and
 * returns whether it got to the end. */
static bool colorize(struct dss_colors **colors, const bool *matters, uint8_t *bytes, size_t size, size_t most_runs, size_t *runs) {
  struct range {
    size_t start, end;
  } ranges[1024] = {{0, size}};
  uint8_t color = (uint8_t)(1 + below(255));
  memset(bytes, 0, size);
  *colors = dss_begin_colors(*colors, (struct dss_bytes){bytes, size});
  for (size_t next = 0, count = 1; next < count; next++) {
    struct range range = ranges[next];
    size_t length = range.end - range.start;
    memset(bytes + range.start, color, length);
    bool same = !memchr(matters + range.start, true, length);
    enum dss_answer answer = dss_recall_colors(*colors, bytes);
    CHECK(answer != (same ? DSS_OTHER_TRACE : DSS_SAME_TRACE));
    if (answer == DSS_UNANSWERED && !most_runs--) return false;
    *runs += answer == DSS_UNANSWERED;
    if (same) continue;
    memset(bytes + range.start, 0, length);
    if (length == 1) continue;
    ranges[count++] = (struct range){range.start, range.start + length / 2};
    ranges[count++] = (struct range){range.start + length / 2, range.end};
  }
  return true;
}

static void check_colorization(void) {
  for (int trial = 0; trial < 100; trial++) {
    size_t size = 1 + below(300);
    bool *matters = calloc(size, 1);
    uint8_t *bytes = malloc(size);
    for (size_t count = below(12); count; count--) matters[below(size)] = true;

    struct dss_colors *colors = NULL;
    size_t whole = 0;
    size_t sliced = 0;
    CHECK(colorize(&colors, matters, bytes, size, SIZE_MAX, &whole));
    free(colors);
    colors = NULL;
    while (!colorize(&colors, matters, bytes, size, 1 + below(5), &sliced)) CHECK(sliced <= whole);
    CHECK(sliced == whole);
    for (size_t i = 0; i < size; i++) CHECK(matters[i] == !bytes[i]);
    free(colors);
    free(bytes);
    free(matters);
  }
}

static size_t count_marks(const uint8_t *bytes, size_t size) {
  size_t marks = 0;
  for (size_t i = 0; i < size; i++) marks += bytes[i];
  return marks;
}

/* The trace is the number of marked bytes. Up to 4 KiB, blocks get as short as 4 bytes. */
static void check_trimming(void) {
  struct trimming trimming = {0};
  for (int trial = 0; trial < 60; trial++) {
    size_t size = 1 + below(trial % 2 ? 4096 : 12);
    uint8_t *input = calloc(size, 1);
    for (size_t count = below(4); count; count--) input[below(size)] = 1;
    size_t marks = count_marks(input, size);
    bool keeps_all = trial % 3 == 0;
    uint64_t runs = 0;
    for (bool goes_on = begin_trimming(&trimming, input, size); goes_on; runs++) {
      size_t length = make_candidate(&trimming);
      CHECK(length > 0 && length < trimming.size);
      goes_on = advance_trimming(&trimming, !keeps_all && count_marks(trimming.candidate, length) == marks);
    }
    CHECK(runs <= trimming_runs(size) && count_marks(trimming.input, trimming.size) == marks);
    CHECK(keeps_all ? trimming.size == size : trimming.size <= 4 * (marks + 1));
    free(input);
  }
  free(trimming.input);
}

/* The clock is unsigned, so a start before the machine's own does no harm. */
static void check_catching_up_after_a_quiet_day(void) {
  const uint64_t hour = 3600 * (uint64_t)DSS_SECOND;
  struct dss_core core = {.own_limit = DSS_MS, .began = dss_now() - 24 * hour};
  unsigned rounds = 0;
  for (; dss_may_catch_up(&core); rounds++) dss_pay_for_catch_up(&core, DSS_SLICE);
  CHECK(rounds >= 1 && rounds <= 10);
  core.began -= DSS_SLICE * 100 / DSS_CATCH_UP_SHARE;
  CHECK(dss_may_catch_up(&core));
}

/* Two neighbouring words change places during a run. Returns whether they were put back. */
static bool undoes_swap(void *first, void *second) {
  static void *state[] = {NULL, NULL, NULL, NULL};
  state[1] = first;
  state[2] = second;
  struct plugin plugin = {.state = state, .watch.has_raw_counts = true, .core.attempt.open = true};
  note_buffers(&plugin);
  state[1] = second;
  state[2] = first;
  restore_buffers(&plugin);
  return state[1] == first && state[2] == second;
}

/* The links of malloc's free lists lie in the searched memory too, and can change places. */
static void check_swapped_buffers(void) {
  static size_t working[8] = {64}, scratch[16] = {128}, nodes[8] = {0, 48, 0, 0, 0, 48};
  CHECK(undoes_swap(working + 1, scratch + 1));
  CHECK(undoes_swap(working + 1, NULL));
  CHECK(!undoes_swap(nodes + 2, nodes + 6));
  CHECK(!undoes_swap(nodes + 1, nodes + 5));
  CHECK(!undoes_swap(working + 1, nodes + 2));
  CHECK(!undoes_swap((void *)(2 * PAGE), (void *)(3 * PAGE)));
}

int main(void) {
  check_recording();
  check_colorization();
  check_trimming();
  check_catching_up_after_a_quiet_day();
  check_swapped_buffers();
  puts("ok");
}
