/* A stand-in for a patched afl-fuzz, for testing the hooks where there is no AFL
 * source. It has the names that hooks/aflpp.c uses, or with -DCLASSIC those of
 * hooks/classic.c, and calls the hooks where the patches do.
 *
 * usage: host QUEUE_FOLDER SEED...
 *
 * It walks its queue in order, one round for each line of standard input, and
 * prints what it fuzzed. An input hits the edge that its first byte names. Seeds
 * that start with '!' are disabled after calibration, those that start with '?'
 * are never calibrated, and a round trims its entry to one byte. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/hooks/hooks.h"

typedef uint8_t u8;
typedef uint32_t u32;

enum { MAP_SIZE = 256, MAX_FILE = 100, CAL_CHANCES = 3, CAPACITY = 64 };

struct queue_entry {
  char fname[512];
  u8 first_byte, disabled, cal_failed, favored, was_fuzzed, var_behavior, colorized, trim_done, passed_det;
  u32 id, exec_us, perf_score;
  struct queue_entry *next;
};

struct extra_data {
  u8 *data;
  u32 len;
};

static struct queue_entry all_entries[CAPACITY];
static u8 trace_bits[MAP_SIZE], pending_byte;
static char *queue_folder;

#ifdef CLASSIC
static struct queue_entry *queue = all_entries, *queue_cur;
static u32 queued_paths, queued_at_start, queued_imported, current_entry, cur_depth, syncing_case;
static u32 exec_tmout, stats_update_freq = 1, stage_cur, stage_max, queued_discovered, pending_not_fuzzed, pending_favored;
static u8 stop_soon, dumb_mode, crash_mode, qemu_mode, resuming_fuzz, skip_requested, skip_deterministic;
static u8 *stage_name, *stage_short, *syncing_party, *sync_id, *sync_dir, *out_dir;
static const char *target_path = "/proc/self/exe";
static uint64_t total_execs;
static struct extra_data *extras;
static u32 extras_cnt;
#define STATE(name) name
#define QUEUED queued_paths
#define EXECS total_execs
#define HOST NULL
#else
struct runner {
  u8 *trace_bits;
  const char *target_path;
  u32 real_map_size, exec_tmout;
  uint64_t total_execs;
};
typedef struct {
  struct runner fsrv;
  struct queue_entry *queue_buf[CAPACITY], *queue_cur;
  u32 queued_items, queued_at_start, queued_imported, current_entry, cur_depth, syncing_case, stats_update_freq;
  u32 stage_cur, stage_max, queued_discovered, custom_mutators_count, extras_cnt;
  struct extra_data *extras;
  u8 stop_soon, non_instrumented_mode, crash_mode, in_place_resume, old_seed_selection, skip_requested, custom_only;
  u8 *stage_name, *stage_short, *syncing_party, *sync_id, *sync_dir, *out_dir, *out_buf, *out_scratch_buf;
} afl_state_t;
static afl_state_t whole_state = {
    .fsrv = {trace_bits, "/proc/self/exe", MAP_SIZE, 0, 0}, .stats_update_freq = 1, .old_seed_selection = 1};
#define STATE(name) whole_state.name
#define QUEUED whole_state.queued_items
#define EXECS whole_state.fsrv.total_execs
#define HOST &whole_state
#endif

static u8 execute(void) {
  dss_hook_execution();
  memset(trace_bits, 0, sizeof trace_bits);
  trace_bits[pending_byte] = 4;
  EXECS++;
  return 0;
}

static void save(const struct queue_entry *q, const void *input, size_t size) {
  FILE *file = fopen(q->fname, "w");
  if (!file || fwrite(input, 1, size, file) != size || fclose(file)) abort();
}

/* Keeps an input that hits a new edge. */
static u8 judge(const u8 *input, size_t size) {
  for (u32 id = 0; id < QUEUED; id++)
    if (all_entries[id].first_byte == input[0]) return 0;
  struct queue_entry *q = &all_entries[QUEUED];
  *q = (struct queue_entry){.id = QUEUED++, .first_byte = input[0], .exec_us = 7};
  if (q->id) q[-1].next = q;
#ifndef CLASSIC
  whole_state.queue_buf[q->id] = q;
#endif
  snprintf(q->fname, sizeof q->fname, "%s/%u,%s", queue_folder, q->id,
           STATE(syncing_party) ? (char *)STATE(syncing_party) : "own");
#ifdef CLASSIC
  dss_hook_calibrated(HOST, q, 0); /* the first of two calls, before there is a file */
#endif
  save(q, input, size);
  if (input[0] != '?') dss_hook_calibrated(HOST, q, 0);
  q->disabled = input[0] == '!';
  q->cal_failed = q->disabled ? CAL_CHANCES : 0;
  return 1;
}

/* Macros, so that the arguments that the stand-in has no use for are still checked. */
#ifdef CLASSIC
#define write_to_testcase(input, size) (pending_byte = (input)[0])
#define run_target(argv, timeout) ((void)(argv), (void)(timeout), execute())
#define save_if_interesting(argv, input, size, fault) ((void)(argv), (void)(fault), judge(input, size))
#define show_stats() (void)0
#define ck_realloc realloc
#else
#define write_to_testcase(afl, input, size, fix) (pending_byte = **(u8 **)(input), (size))
#define fuzz_run_target(afl, runner, timeout) ((void)(runner), (void)(timeout), execute())
#define save_if_interesting(afl, input, size, fault) ((void)(afl), (void)(fault), judge(input, size))
#define show_stats(afl) (void)0
#define calculate_score(afl, q) 100
#define ck_alloc_nozero malloc
#define ck_free free
#endif

/* Returns whether the entry was skipped. The lottery drops every odd one. */
static int fuzz_one(void) {
  struct queue_entry *q = STATE(queue_cur);
  if (q->disabled || (!dss_hook_steering() && q->id % 2)) return 1;
  STATE(stage_name) = (u8 *)"trim 4/4";
  if (!dss_hook_ends_trimming()) execute();
  save(q, &q->first_byte, 1);
  STATE(stage_name) = (u8 *)"havoc";
  for (STATE(stage_cur) = 0, STATE(stage_max) = 10; STATE(stage_cur) < STATE(stage_max); STATE(stage_cur)++) {
    if (!dss_hook_skips(&q->first_byte, 1)) execute();
  }
  printf("%u ", STATE(current_entry));
  return 0;
}

int main(int argc, char **argv) {
  queue_folder = argv[1];
  STATE(out_dir) = (u8 *)queue_folder;
  for (int i = 2; i < argc; i++) {
    pending_byte = (u8)argv[i][0];
    execute();
    judge((u8 *)argv[i], strlen(argv[i]));
  }
  STATE(queued_at_start) = QUEUED;
  for (; getchar() != EOF; fflush(stdout)) {
    for (int skipped = 1; skipped;) {
      STATE(queue_cur) = &all_entries[STATE(current_entry)];
      dss_hook_before_round(HOST);
      skipped = fuzz_one();
      dss_hook_after_round(HOST, skipped);
      STATE(current_entry) = (STATE(current_entry) + 1) % QUEUED;
    }
    printf("%u\n", STATE(current_entry));
  }
  dss_hook_stats(stdout);
  return 0;
}

#ifdef CLASSIC
#include "../src/hooks/classic.c"
#else
#include "../src/hooks/aflpp.c"
#endif
