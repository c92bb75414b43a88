/* The hooks for AFL++. The patch includes this file at the end of afl-fuzz.c. */
#include "hooks.c"

static afl_state_t *dss_afl;
static uint32_t dss_cursor; /* AFL's own choice for this round */

static uint32_t dss_afl_queued(void) { return dss_afl->queued_items; }

static uint64_t dss_afl_execs(void) { return dss_afl->fsrv.total_execs; }

static bool dss_afl_can_fuzz(uint32_t entry) {
  const struct queue_entry *q = dss_afl->queue_buf[entry];
  return !q->disabled && q->cal_failed < CAL_CHANCES;
}

static void dss_afl_limit_stage(void) {
  if (dss_stage_is_overdue((const char *)dss_afl->stage_name)) dss_afl->stage_max = dss_afl->stage_cur + 1;
}

static void dss_swap_buffers(u8 **a, u8 **b) {
  u8 *held = *a;
  *a = *b;
  *b = held;
}

static bool dss_afl_import(uint8_t *input, uint32_t size, uint32_t serial) {
  /* A mutator's post-processing goes through these two buffers, one of which
   * holds the input that the interrupted stage is about to run. */
  static u8 *spare_out, *spare_scratch;
  afl_state_t *afl = dss_afl;
  dss_swap_buffers(&afl->out_buf, &spare_out);
  dss_swap_buffers(&afl->out_scratch_buf, &spare_scratch);

  void *bytes = input;
  size = write_to_testcase(afl, &bytes, size, 1);
  u8 fault = fuzz_run_target(afl, &afl->fsrv, afl->fsrv.exec_tmout);
  if (!afl->stop_soon) {
    u32 depth = afl->cur_depth;
    afl->cur_depth = 0;
    afl->syncing_party = (u8 *)"dsssched";
    afl->syncing_case = serial;
    afl->queued_imported += save_if_interesting(afl, bytes, size, fault);
    afl->syncing_party = NULL;
    afl->cur_depth = depth;
    if (serial % afl->stats_update_freq == 0) show_stats(afl);
  }

  dss_swap_buffers(&afl->out_buf, &spare_out);
  dss_swap_buffers(&afl->out_scratch_buf, &spare_scratch);
  return !afl->stop_soon;
}

static bool dss_attach_to(afl_state_t *afl) {
  dss_afl = afl;
  return !afl->non_instrumented_mode && dss_attach((const char *)afl->fsrv.target_path, (const char *)afl->sync_id);
}

static void dss_point_at(uint32_t entry) {
  dss_afl->current_entry = entry;
  dss_afl->queue_cur = dss_afl->queue_buf[entry];
}

void dss_hook_calibrated(void *host, struct queue_entry *q) {
  afl_state_t *afl = host;
  if (!dss_attach_to(afl)) return;
  dss_publish(dss_client, &(struct dss_entry){.number = q->id, .path = (const char *)q->fname,
                                              .map = afl->fsrv.trace_bits, .map_size = afl->fsrv.real_map_size,
                                              .micros = (uint32_t)q->exec_us,
                                              .resumed = afl->in_place_resume && q->id < afl->queued_at_start});
}

void dss_hook_before_round(void *host) {
  afl_state_t *afl = host;
  if (!dss_attach_to(afl)) return;
  dss_cursor = afl->queue_cur->id;
  uint32_t entry = dss_begin_round(dss_cursor);
  if (!dss_steering()) return;
  dss_point_at(entry);
  /* Outside -Z, energy comes from a table that need not know this entry yet. */
  if (!afl->old_seed_selection) afl->queue_cur->perf_score = calculate_score(afl, afl->queue_cur);
}

void dss_hook_after_round(void *host, int skipped) {
  afl_state_t *afl = host;
  if (!dss_client) return;
  /* AFL's walk goes on from its own place, so that a cycle keeps its length. */
  if (dss_steering() && afl->old_seed_selection) dss_point_at(dss_cursor);
  dss_end_round(skipped, afl->stop_soon);
}
