/* What the hooks of AFL and AFL++ share. hooks_classic.c and hooks_aflpp.c
 * include this file, and supply what touches the fuzzer's own variables. */
#include "hooks.h"

#include "dsssched.c"
#include "turns.c"

static uint64_t dss_afl_execs(void);

/* Runs and judges an input as AFL's sync does, under the peer name "dsssched".
 * Returns false if the fuzzer is stopping. */
static bool dss_afl_import(uint8_t *input, uint32_t size, uint32_t serial);

/* Makes this step the stage's last, if dss_stage_is_overdue. */
static void dss_afl_limit_stage(void);

/* One call of fuzz_one. */
static struct {
  uint32_t queued; /* before it; what imports add is added here too */
  uint64_t execs;  /* likewise */
  bool mutated;
} dss_call;

static void dss_detach(void) {
  dss_close(dss_client);
  dss_client = NULL;
}

/* Returns false if there is no client. */
static bool dss_attach(const char *target, const char *name) {
  static bool tried;
  if (!tried && (dss_client = dss_open(target, name ? name : "default"))) atexit(dss_detach);
  tried = true;
  return dss_client != NULL;
}

/* Returns the entry to fuzz. */
static uint32_t dss_begin_round(uint32_t offered) {
  uint32_t entry = dss_take_turn(offered);
  dss_call.queued = dss_afl_queued();
  dss_call.execs = dss_afl_execs();
  dss_call.mutated = false;
  dss_start_clock();
  return entry;
}

/* AFL also calls a round skipped that it gave up halfway, over timeouts or at the
 * user's wish. */
static void dss_end_round(bool skipped, bool stopping) {
  dss_stop_clock();
  uint64_t execs = dss_afl_execs() - dss_call.execs;
  dss_turn.round.execs += execs;
  dss_turn.round.finds += dss_afl_queued() - dss_call.queued;
  if (execs && !dss_call.mutated) dss_refresh(dss_client, dss_turn.round.entry);
  if (!skipped || dss_call.mutated) dss_end_turn(DSS_FUZZED);
  else if (stopping) dss_end_turn(DSS_ABANDONED);
  else if (dss_steering()) dss_end_turn(DSS_REFUSED);
}

static void dss_import_offers(void) {
  static uint32_t serial;
  uint32_t queued = dss_afl_queued();
  uint64_t execs = dss_afl_execs();
  dss_stop_clock();
  size_t size;
  for (uint8_t *input; (input = dss_take(dss_client, &size)); dss_poll(dss_client))
    if (size && size <= MAX_FILE && !dss_afl_import(input, (uint32_t)size, serial++)) break;
  dss_start_clock();
  dss_call.queued += dss_afl_queued() - queued;
  dss_call.execs += dss_afl_execs() - execs;
}

int dss_hook_steering(void) { return dss_steering(); }

void dss_hook_before_run(void) {
  if (!dss_client) return;
  if (!dss_call.mutated) dss_refresh(dss_client, dss_turn.round.entry); /* trimming is over */
  dss_call.mutated = true;
  dss_poll(dss_client);
  if (dss_offered(dss_client)) dss_import_offers();
  if (dss_turn.limit) dss_afl_limit_stage();
}

/* The first key is also how dsssched and the plug-in know a patched binary. */
void dss_hook_stats(FILE *stats) {
  if (!dss_client) return;
  struct dss_counts counts = dss_count(dss_client);
  fprintf(stats, "dsssched_attached : %d\ndsssched_picks    : %" PRIu64 "\ndsssched_fallback : %" PRIu64 "\n",
          counts.attached, counts.picks, counts.fallbacks);
}
