/* The hooks for classic AFL. The patch includes this file at the end of
 * afl-fuzz.c, where the fuzzer's static variables are in scope. */
#include "../core/core.c"
#include "hooks.c"

struct dss_classic {
  char **argv;
  /* AFL's queue is a list without numbers. This is its index. */
  struct queue_entry **entries;
  uint32_t indexed, capacity;
  uint32_t last_found;
};

static uint32_t dss_afl_queued(void *fuzzer) {
  (void)fuzzer;
  return queued_paths;
}

static struct queue_entry *dss_entry_at(struct dss_classic *afl, uint32_t number) {
  if (queued_paths > afl->capacity) {
    afl->capacity = 2 * queued_paths;
    afl->entries = ck_realloc(afl->entries, afl->capacity * sizeof *afl->entries);
  }
  for (; afl->indexed < queued_paths; afl->indexed++)
    afl->entries[afl->indexed] = afl->indexed ? afl->entries[afl->indexed - 1]->next : queue;
  return afl->entries[number];
}

/* Entries are mostly calibrated in order, so the search starts where it last ended. */
static uint32_t dss_number_of(struct dss_classic *afl, const struct queue_entry *q) {
  while (dss_entry_at(afl, afl->last_found) != q) afl->last_found = (afl->last_found + 1) % queued_paths;
  return afl->last_found;
}

static bool dss_afl_can_fuzz(void *fuzzer, uint32_t entry) { return dss_entry_at(fuzzer, entry)->cal_failed < CAL_CHANCES; }

static uint8_t *dss_afl_done_flag(void *fuzzer, uint32_t entry, enum dss_stage stage) {
  struct queue_entry *q = dss_entry_at(fuzzer, entry);
  if (stage == DSS_COLORIZATION) return NULL;
  return stage == DSS_TRIMMING ? &q->trim_done : &q->passed_det;
}

static struct dss_map dss_afl_map(void *fuzzer) {
  (void)fuzzer;
  return (struct dss_map){.bytes = trace_bits, .first = 1, .size = MAP_SIZE};
}

static struct dss_bytes dss_afl_token(void *fuzzer, uint32_t index) {
  (void)fuzzer;
  return index < extras_cnt ? (struct dss_bytes){extras[index].data, extras[index].len} : (struct dss_bytes){0};
}

static void dss_afl_import(char **argv, struct dss_bytes input, u8 fault) {
  u32 depth = cur_depth;
  cur_depth = 0;
  syncing_party = (u8 *)"dsssched";
  syncing_case = queued_imported;
  queued_imported += save_if_interesting(argv, input.data, (u32)input.size, fault);
  syncing_party = NULL;
  cur_depth = depth;
}

static bool dss_afl_run(void *fuzzer, struct dss_bytes input, bool is_import) {
  char **argv = ((struct dss_classic *)fuzzer)->argv;
  write_to_testcase(input.data, (u32)input.size);
  u8 fault = run_target(argv, exec_tmout);
  if (stop_soon) return false;
  if (is_import) dss_afl_import(argv, input, fault);
  else queued_discovered += save_if_interesting(argv, input.data, (u32)input.size, fault);
  if (total_execs % stats_update_freq == 0) show_stats();
  return !stop_soon;
}

/* Returns NULL if there is no client. */
static struct dss_hooks *dss_hooks_of(char **argv) {
  static const struct dss_patched_host host = {
      {dss_afl_queued, dss_afl_can_fuzz, dss_afl_done_flag, dss_afl_map, dss_afl_token}, dss_afl_run};
  static struct dss_classic afl;
  struct dss_hooks *hooks = dss_hooks();
  if (!hooks->tried_to_start && !dumb_mode) {
    afl.argv = argv;
    hooks->host = &host;
    hooks->stage = (struct dss_stage_fields){&stage_name, &stage_short, (uint32_t *)&stage_cur, (uint32_t *)&stage_max, &skip_requested};
    hooks->max_size = MAX_FILE;
    hooks->core.keeps_only_crashes = crash_mode;
    struct dss_fuzzer_names names = {
        /* Under -Q, target_path has become QEMU, whose arguments are "--" and the target. */
        .target = qemu_mode ? argv[2] : (const char *)target_path,
        .name = sync_id ? (const char *)sync_id : "default",
        .output = (const char *)(sync_id ? sync_dir : out_dir),
        .folder = (const char *)out_dir,
    };
    dss_start_hooks(hooks, &afl, names);
  }
  return hooks->core.client ? hooks : NULL;
}

static void dss_point_at(struct dss_classic *afl, uint32_t entry) {
  current_entry = entry;
  queue_cur = dss_entry_at(afl, entry);
}

/* AFL writes a find's file only after calibrating it, so the patch calls this
 * once more then, whatever came of the calibration. */
void dss_hook_calibrated(void *host, struct queue_entry *q, int varied) {
  struct dss_hooks *hooks = dss_hooks_of(host);
  if (!hooks || q->cal_failed || access((const char *)q->fname, F_OK) != 0) return;
  uint32_t number = dss_number_of(hooks->core.fuzzer, q);
  struct dss_facts facts = {
      .number = number,
      .path = (const char *)q->fname,
      .micros = (uint32_t)q->exec_us,
      .resumed = resuming_fuzz && number < queued_at_start,
      .imported = syncing_party != NULL,
      .steady = !varied && !q->var_behavior,
  };
  dss_publish_classified(hooks, facts, trace_bits, MAP_SIZE);
}

/* AFL gives deterministic stages only to an entry that it has never fuzzed. One whose
 * stages we have postponed has to look so again. */
static void dss_renew_postponed_entry(struct queue_entry *q) {
  if (skip_deterministic || q->passed_det || !q->was_fuzzed) return;
  q->was_fuzzed = 0;
  pending_not_fuzzed++;
  pending_favored += q->favored;
}

void dss_hook_before_round(void *host) {
  struct dss_hooks *hooks = dss_hooks_of(host);
  if (!hooks) return;
  hooks->cursor = current_entry;
  dss_point_at(hooks->core.fuzzer, dss_begin_round(hooks, hooks->cursor));
  if (hooks->core.turn.limit && dss_steering(&hooks->core)) dss_renew_postponed_entry(queue_cur);
}

void dss_hook_after_round(void *host, int skipped) {
  struct dss_hooks *hooks = dss_hooks_of(host);
  if (!hooks) return;
  /* AFL's walk goes on from its own place, so that a cycle keeps its length. */
  dss_point_at(hooks->core.fuzzer, hooks->cursor);
  dss_end_round(hooks, skipped, stop_soon);
}
