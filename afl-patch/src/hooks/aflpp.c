/* The hooks for AFL++. The patch includes this file at the end of afl-fuzz.c. */
#include "../core/core.c"
#include "hooks.c"

static uint32_t dss_afl_queued(void *fuzzer) { return ((afl_state_t *)fuzzer)->queued_items; }

static bool dss_afl_can_fuzz(void *fuzzer, uint32_t entry) {
  const struct queue_entry *q = ((afl_state_t *)fuzzer)->queue_buf[entry];
  return !q->disabled && q->cal_failed < CAL_CHANCES;
}

static uint8_t *dss_afl_done_flag(void *fuzzer, uint32_t entry, enum dss_stage stage) {
  struct queue_entry *q = ((afl_state_t *)fuzzer)->queue_buf[entry];
  if (stage == DSS_COLORIZATION) return &q->colorized;
  return (uint8_t *)(stage == DSS_TRIMMING ? &q->trim_done : &q->passed_det);
}

static struct dss_map dss_afl_map(void *fuzzer) {
  const afl_state_t *afl = fuzzer;
  return (struct dss_map){.bytes = afl->fsrv.trace_bits, .first = 1, .size = afl->fsrv.real_map_size, .raw = true};
}

static struct dss_bytes dss_afl_token(void *fuzzer, uint32_t index) {
  const afl_state_t *afl = fuzzer;
  if (index >= afl->extras_cnt) return (struct dss_bytes){0};
  return (struct dss_bytes){afl->extras[index].data, afl->extras[index].len};
}

static void dss_swap_buffers(u8 **a, u8 **b) {
  u8 *held = *a;
  *a = *b;
  *b = held;
}

static void dss_afl_import(afl_state_t *afl, void *bytes, u32 size, u8 fault) {
  u32 depth = afl->cur_depth;
  afl->cur_depth = 0;
  afl->syncing_party = (u8 *)"dsssched";
  afl->syncing_case = afl->queued_imported;
  afl->queued_imported += save_if_interesting(afl, bytes, size, fault);
  afl->syncing_party = NULL;
  afl->cur_depth = depth;
}

static void dss_afl_run_and_judge(afl_state_t *afl, struct dss_bytes input, bool is_import) {
  /* A copy, since a mutator's post-processing may write to it. */
  void *copy = ck_alloc_nozero((u32)input.size);
  void *bytes = memcpy(copy, input.data, input.size);
  u32 size = write_to_testcase(afl, &bytes, (u32)input.size, 1);
  u8 fault = fuzz_run_target(afl, &afl->fsrv, afl->fsrv.exec_tmout);
  if (!afl->stop_soon && is_import) dss_afl_import(afl, bytes, size, fault);
  else if (!afl->stop_soon) afl->queued_discovered += save_if_interesting(afl, bytes, size, fault);
  ck_free(copy);
}

static bool dss_afl_run(void *fuzzer, struct dss_bytes input, bool is_import) {
  /* A mutator's post-processing goes through these two buffers, one of which
   * holds the input that the interrupted stage is about to run. */
  static u8 *spare_out, *spare_scratch;
  afl_state_t *afl = fuzzer;
  dss_swap_buffers(&afl->out_buf, &spare_out);
  dss_swap_buffers(&afl->out_scratch_buf, &spare_scratch);
  dss_afl_run_and_judge(afl, input, is_import);
  dss_swap_buffers(&afl->out_buf, &spare_out);
  dss_swap_buffers(&afl->out_scratch_buf, &spare_scratch);
  if (afl->fsrv.total_execs % afl->stats_update_freq == 0) show_stats(afl);
  return !afl->stop_soon;
}

/* Returns NULL if there is no client. */
static struct dss_hooks *dss_hooks_of(afl_state_t *afl) {
  static const struct dss_patched_host host = {
      {dss_afl_queued, dss_afl_can_fuzz, dss_afl_done_flag, dss_afl_map, dss_afl_token}, dss_afl_run};
  struct dss_hooks *hooks = dss_hooks();
  if (!hooks->tried_to_start && !afl->non_instrumented_mode) {
    hooks->host = &host;
    hooks->stage =
        (struct dss_stage_fields){&afl->stage_name, &afl->stage_short, &afl->stage_cur, &afl->stage_max, &afl->skip_requested};
    hooks->max_size = MAX_FILE;
    hooks->core.keeps_only_crashes = afl->crash_mode;
    hooks->core.mutators = (struct dss_mutators){.count = afl->custom_mutators_count, .only = afl->custom_only};
    struct dss_fuzzer_names names = {
        .target = (const char *)afl->fsrv.target_path,
        .name = afl->sync_id ? (const char *)afl->sync_id : "default",
        .output = (const char *)(afl->sync_id ? afl->sync_dir : afl->out_dir),
        .folder = (const char *)afl->out_dir,
    };
    dss_start_hooks(hooks, afl, names);
  }
  return hooks->core.client ? hooks : NULL;
}

static void dss_point_at(afl_state_t *afl, uint32_t entry) {
  afl->current_entry = entry;
  afl->queue_cur = afl->queue_buf[entry];
}

void dss_hook_calibrated(void *host, struct queue_entry *q, int varied) {
  afl_state_t *afl = host;
  struct dss_hooks *hooks = dss_hooks_of(afl);
  if (!hooks) return;
  struct dss_facts facts = {
      .number = q->id,
      .path = (const char *)q->fname,
      .micros = (uint32_t)q->exec_us,
      .resumed = afl->in_place_resume && q->id < afl->queued_at_start,
      .imported = afl->syncing_party != NULL,
      .steady = !varied && !q->var_behavior,
  };
  dss_publish_classified(hooks, facts, afl->fsrv.trace_bits, afl->fsrv.real_map_size);
}

void dss_hook_before_round(void *host) {
  afl_state_t *afl = host;
  struct dss_hooks *hooks = dss_hooks_of(afl);
  if (!hooks) return;
  hooks->cursor = afl->queue_cur->id;
  uint32_t entry = dss_begin_round(hooks, hooks->cursor);
  if (!dss_steering(&hooks->core)) return;
  dss_point_at(afl, entry);
  /* Outside -Z, energy comes from a table that need not know this entry yet. */
  if (!afl->old_seed_selection) afl->queue_cur->perf_score = calculate_score(afl, afl->queue_cur);
}

void dss_hook_after_round(void *host, int skipped) {
  afl_state_t *afl = host;
  struct dss_hooks *hooks = dss_hooks_of(afl);
  if (!hooks) return;
  /* AFL's walk goes on from its own place, so that a cycle keeps its length. */
  if (dss_steering(&hooks->core) && afl->old_seed_selection) dss_point_at(afl, hooks->cursor);
  dss_end_round(hooks, skipped, afl->stop_soon);
}
