/* The hooks for classic AFL. The patch includes this file at the end of
 * afl-fuzz.c, where the fuzzer's static variables are in scope. */
#include "hooks.c"

static char **dss_argv;
static uint32_t dss_cursor; /* AFL's own choice for this round */

/* AFL's queue is a list without numbers. This is its index. */
static struct queue_entry **dss_queue;
static uint32_t dss_indexed, dss_index_capacity;

static uint32_t dss_afl_queued(void) { return queued_paths; }

static uint64_t dss_afl_execs(void) { return total_execs; }

static bool dss_afl_can_fuzz(uint32_t entry) { return dss_queue[entry]->cal_failed < CAL_CHANCES; }

static void dss_afl_limit_stage(void) {
  if (dss_stage_is_overdue((const char *)stage_name)) stage_max = stage_cur + 1;
}

static bool dss_afl_import(uint8_t *input, uint32_t size, uint32_t serial) {
  write_to_testcase(input, size);
  u8 fault = run_target(dss_argv, exec_tmout);
  if (stop_soon) return false;
  u32 depth = cur_depth;
  cur_depth = 0;
  syncing_party = (u8 *)"dsssched";
  syncing_case = serial;
  queued_imported += save_if_interesting(dss_argv, input, size, fault);
  syncing_party = NULL;
  cur_depth = depth;
  if (serial % stats_update_freq == 0) show_stats();
  return !stop_soon;
}

static bool dss_attach_to(char **argv) {
  dss_argv = argv;
  /* Under -Q, target_path has become QEMU, whose arguments are "--" and the target. */
  if (dumb_mode || !dss_attach(qemu_mode ? argv[2] : (const char *)target_path, (const char *)sync_id)) return false;
  if (queued_paths > dss_index_capacity) {
    dss_index_capacity = 2 * queued_paths;
    dss_queue = ck_realloc(dss_queue, dss_index_capacity * sizeof *dss_queue);
  }
  for (; dss_indexed < queued_paths; dss_indexed++)
    dss_queue[dss_indexed] = dss_indexed ? dss_queue[dss_indexed - 1]->next : queue;
  return true;
}

/* Entries are mostly calibrated in order, so the search starts where it last ended. */
static uint32_t dss_number_of(const struct queue_entry *q) {
  static uint32_t number;
  while (dss_queue[number] != q) number = (number + 1) % dss_indexed;
  return number;
}

static void dss_point_at(uint32_t entry) {
  current_entry = entry;
  queue_cur = dss_queue[entry];
}

/* AFL writes a find's file only after calibrating it, so the patch calls this
 * once more then, whatever came of the calibration. */
void dss_hook_calibrated(void *host, struct queue_entry *q) {
  if (!dss_attach_to(host) || q->cal_failed || access((const char *)q->fname, F_OK) != 0) return;
  uint32_t number = dss_number_of(q);
  dss_publish(dss_client, &(struct dss_entry){.number = number, .path = (const char *)q->fname, .map = trace_bits,
                                              .map_size = MAP_SIZE, .micros = (uint32_t)q->exec_us,
                                              .resumed = resuming_fuzz && number < queued_at_start});
}

void dss_hook_before_round(void *host) {
  if (!dss_attach_to(host)) return;
  dss_cursor = current_entry;
  dss_point_at(dss_begin_round(dss_cursor));
}

void dss_hook_after_round(void *host, int skipped) {
  (void)host;
  if (!dss_client) return;
  /* AFL's walk goes on from its own place, so that a cycle keeps its length. */
  dss_point_at(dss_cursor);
  dss_end_round(skipped, stop_soon);
}
