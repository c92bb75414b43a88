/* What the hooks of AFL and AFL++ share. */
#include "private.h"

struct dss_hooks *dss_hooks(void) {
  static struct dss_hooks hooks;
  return &hooks;
}

/* AFL may have freed its state by the time that the process exits. */
static void dss_stop_hooks(void) { dss_stop_core(&dss_hooks()->core); }

void dss_start_hooks(struct dss_hooks *hooks, void *fuzzer, struct dss_fuzzer_names names) {
  hooks->tried_to_start = true;
  if (!dss_start_core(&hooks->core, &hooks->host->core, fuzzer, names)) return;
  dss_start_variation(&hooks->core, dss_now(), names);
  atexit(dss_stop_hooks);
}

void dss_publish_classified(struct dss_hooks *hooks, struct dss_facts facts, const uint8_t *map, size_t size) {
  struct dss_trace *trace = &hooks->core.client->trace;
  dss_scan_map(trace, (struct dss_map){.bytes = map, .first = 1, .size = size});
  dss_publish_calibrated(&hooks->core, facts, trace);
}

uint32_t dss_begin_round(struct dss_hooks *hooks, uint32_t candidate) {
  hooks->ran_own_stage = false;
  return dss_begin_attempt(&hooks->core, candidate);
}

/* AFL also calls a round skipped that it gave up halfway. The core has ended the turn then. */
void dss_end_round(struct dss_hooks *hooks, bool skipped, bool stopping) {
  struct dss_core *core = &hooks->core;
  if (!skipped) dss_begin_mutating(core);
  dss_end_attempt(core);
  if (stopping) dss_end_turn(core, DSS_ABANDONED);
  else if (dss_steering(core)) dss_end_turn(core, DSS_REFUSED);
}

int dss_hook_steering(void) { return dss_steering(&dss_hooks()->core); }

int dss_hook_ends_trimming(void) {
  struct dss_core *core = &dss_hooks()->core;
  return core->attempt.open && dss_is_overdue(core, DSS_TRIMMING);
}

static struct dss_verdict dss_judge_and_obey(struct dss_hooks *hooks, struct dss_bytes input) {
  const struct dss_stage_fields *stage = &hooks->stage;
  struct dss_verdict verdict = dss_judge_step(&hooks->core, input);
  /* A custom trimmer chooses the number of its next step. */
  if (verdict.last) *stage->steps = hooks->core.step.stage == DSS_TRIMMING ? 0 : *stage->step + 1;
  if (verdict.abandon) *stage->skip_request = 1;
  return verdict;
}

static bool dss_run_input(struct dss_hooks *hooks, struct dss_bytes input, bool is_import) {
  hooks->judged = true;
  return hooks->host->run(hooks->core.fuzzer, input, is_import);
}

static void dss_run_offers(struct dss_hooks *hooks) {
  for (bool goes_on = true; goes_on;) {
    struct dss_bytes offer = dss_begin_import(&hooks->core, hooks->max_size);
    goes_on = offer.size && dss_run_input(hooks, offer, true);
    dss_end_import(&hooks->core);
  }
}

static void dss_run_own_stage(struct dss_hooks *hooks) {
  const struct dss_stage_fields *stage = &hooks->stage;
  uint8_t *name = *stage->name;
  uint8_t *short_name = *stage->short_name;
  hooks->ran_own_stage = true;
  dss_begin_mutating(&hooks->core);
  *stage->name = (uint8_t *)"dsssched";
  for (bool goes_on = true; goes_on;) {
    dss_run_offers(hooks);
    struct dss_extra extra = dss_next_extra(&hooks->core, hooks->max_size);
    if (!extra.input.size) break;
    *stage->short_name = (uint8_t *)extra.operation;
    goes_on = dss_run_input(hooks, extra.input, false);
  }
  *stage->name = name;
  *stage->short_name = short_name;
}

int dss_hook_skips(unsigned char *input, unsigned size) {
  struct dss_hooks *hooks = dss_hooks();
  struct dss_core *core = &hooks->core;
  if (!core->attempt.open) return false;
  const char *name = (const char *)*hooks->stage.name;
  if (!hooks->ran_own_stage && dss_stage_named(name) >= DSS_VARIATION) dss_run_own_stage(hooks);
  dss_see_step(core, name, *hooks->stage.step);
  core->step.repeats = false; /* second runs do not come by here */

  struct dss_verdict verdict = dss_judge_and_obey(hooks, (struct dss_bytes){input, size});
  if (verdict.skip) return true;
  /* Colorization takes a slow step for a change of behaviour. */
  if (dss_offered(core->client) && core->step.stage != DSS_COLORIZATION && !verdict.abandon) dss_run_offers(hooks);
  hooks->judged = true;
  return false;
}

void dss_hook_execution(void) {
  struct dss_hooks *hooks = dss_hooks();
  struct dss_core *core = &hooks->core;
  if (!core->client) return;
  if (!hooks->judged && core->attempt.open) {
    dss_see_step(core, (const char *)*hooks->stage.name, *hooks->stage.step);
    if (core->step.stage == DSS_CALIBRATION || core->step.stage == DSS_TRIMMING) dss_judge_and_obey(hooks, (struct dss_bytes){0});
  }
  hooks->judged = false;
  dss_before_execution(core);
}

/* The first key is also how dsssched and the plug-in know a patched binary. */
void dss_hook_stats(FILE *stats) {
  const struct dss_client *client = dss_hooks()->core.client;
  if (!client) return;
  struct dss_counts counts = dss_count(client);
  fprintf(stats, "dsssched_attached : %d\n", counts.attached);
  fprintf(stats, "dsssched_picks    : %" PRIu64 "\n", counts.picks);
  fprintf(stats, "dsssched_fallback : %" PRIu64 "\n", counts.fallbacks);
}
