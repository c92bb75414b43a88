/* Tells AFL's stages apart, and decides at each step whether the stage goes on. */
#include "core.h"

/* An entry's trace is taken in its second calibration run, and timed up to the third. */
enum { DSS_LAST_NEEDED_CALIBRATION = 2 };

/* A name that ends in a space is the start of longer ones. */
static const struct {
  const char *name;
  enum dss_stage stage;
} dss_stage_names[] = {
    {"calibration", DSS_CALIBRATION},
    {"havoc", DSS_HAVOC},
    {"splice ", DSS_SPLICING},
    {"trim ", DSS_TRIMMING},
    {"ptrim ", DSS_TRIMMING},
    {"colorization", DSS_COLORIZATION},
    {"input-to-state", DSS_COMPARISONS},
    {"inference", DSS_DETERMINISTIC},
    {"quick eff", DSS_DETERMINISTIC},
    {"bitflip ", DSS_DETERMINISTIC},
    {"arith ", DSS_DETERMINISTIC},
    {"interest ", DSS_DETERMINISTIC},
    {"user extras ", DSS_DETERMINISTIC},
    {"auto extras ", DSS_DETERMINISTIC},
    {"MOpt-havoc", DSS_HAVOC},
    {"MOpt-core-havoc", DSS_HAVOC},
    {"MOpt-splice ", DSS_SPLICING},
    {"MOpt-core-splice ", DSS_SPLICING},
    {"ijon-max", DSS_IJON},
    {"sync ", DSS_SYNC},
    {"foreign sync ", DSS_SYNC},
};

enum dss_stage dss_stage_named(const char *name) {
  for (size_t i = 0; i < sizeof dss_stage_names / sizeof *dss_stage_names; i++) {
    const char *known = dss_stage_names[i].name;
    size_t length = strlen(known);
    if (strncmp(name, known, length) == 0 && (known[length - 1] == ' ' || !name[length])) return dss_stage_names[i].stage;
  }
  return DSS_MUTATOR;
}

void dss_see_step(struct dss_core *core, const char *name, uint32_t number) {
  struct dss_step *step = &core->step;
  bool renamed = strncmp(step->name, name, sizeof step->name - 1) != 0;
  if (renamed) {
    snprintf(step->name, sizeof step->name, "%.31s", name);
    step->stage = dss_stage_named(name);
  }
  step->repeats = !renamed && number == step->number && !step->skipped;
  step->first = !number && !step->repeats;
  step->number = number;
  step->skipped = false;
}

/* FNV-1a. */
static uint64_t dss_fingerprint(struct dss_bytes input) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < input.size; i++) hash = (hash ^ input.data[i]) * 0x100000001b3;
  return hash;
}

/* CmpLog and FrameShift give many inputs one number, so there only the bytes tell.
 * They are noted from when the time is nearly up. */
static void dss_compare_with_last_run(struct dss_core *core, struct dss_bytes input) {
  struct dss_step *step = &core->step;
  uint64_t last = step->fingerprint;
  bool is_late = core->attempt.charged_until + 2 * core->run_micros >= core->attempt.prepared_by;
  step->fingerprint = is_late && core->attempt.recorder.stage != step->stage ? dss_fingerprint(input) : 0;
  if (last && last != step->fingerprint) step->repeats = false;
}

/* IJON has rounds of its own, which AFL starts without asking a mutator. Between two
 * of our rounds they share one limit. */
static struct dss_verdict dss_judge_between_rounds(struct dss_core *core) {
  bool is_random = core->step.stage >= DSS_VARIATION;
  return (struct dss_verdict){.last = is_random && core->began && core->own_limit && dss_now() - core->round_ended >= core->own_limit};
}

/* Ending stages, and not the round, leaves AFL's accounts as after a whole one. */
static struct dss_verdict dss_judge_random_stage(struct dss_core *core) {
  const struct dss_step *step = &core->step;
  core->splices |= step->stage == DSS_SPLICING;
  core->attempt.mutators_begun += step->stage == DSS_MUTATOR && step->first;
  if (step->repeats || !dss_is_overdue(core, step->stage)) return (struct dss_verdict){0};
  if (!core->mutators.forbid_skipping) return (struct dss_verdict){.skip = true, .last = true};
  return (struct dss_verdict){.last = true, .abandon = dss_is_past_last_step(core)};
}

/* Trimming and FrameShift keep what they have achieved, and are not resumed. */
static struct dss_verdict dss_judge_preparation(struct dss_core *core) {
  const struct dss_attempt *attempt = &core->attempt;
  if (core->turn.limit && attempt->charged_until - attempt->began > (attempt->prepared_by - attempt->began) / 2)
    dss_postpone_stages(core);
  bool overdue = dss_cut_short_if(core, core->step.stage, dss_is_overdue(core, core->step.stage));
  if (core->step.stage == DSS_TRIMMING) return (struct dss_verdict){.last = overdue};
  /* FrameShift takes the request to abandon an entry as the end of its own search,
   * but looks for it only now and then. */
  return (struct dss_verdict){.abandon = overdue, .skip = overdue && !core->mutators.forbid_skipping && !core->step.repeats};
}

static struct dss_verdict dss_judge_within_round(struct dss_core *core, struct dss_bytes input) {
  enum dss_stage stage = core->step.stage;
  if (stage == DSS_CALIBRATION) {
    dss_charge(core, core->attempt.charged); /* a find's calibration belongs to the stage that found it */
    return (struct dss_verdict){.last = core->step.number >= DSS_LAST_NEEDED_CALIBRATION && dss_is_overdue(core, stage)};
  }
  dss_charge(core, stage);
  if (core->turn.limit && (stage == DSS_ANALYSIS || stage == DSS_COMPARISONS)) dss_compare_with_last_run(core, input);
  if (stage == DSS_TRIMMING || stage == DSS_ANALYSIS) return dss_judge_preparation(core);
  dss_begin_mutating(core);
  if (!core->turn.limit) return (struct dss_verdict){0};
  if (stage == DSS_COLORIZATION) return dss_judge_colorization(core, input);
  if (stage == DSS_COMPARISONS || stage == DSS_DETERMINISTIC) return dss_judge_recordable_stage(core, input);
  return dss_judge_random_stage(core);
}

struct dss_verdict dss_judge_step(struct dss_core *core, struct dss_bytes input) {
  if (!core->attempt.open) return dss_judge_between_rounds(core);
  dss_restore_map(core);
  struct dss_verdict verdict = dss_judge_within_round(core, input);
  core->step.skipped = verdict.skip;
  core->attempt.interrupted |= verdict.abandon && core->step.stage != DSS_ANALYSIS;
  return verdict;
}

bool dss_may_have_extras(const struct dss_core *core) { return core->attempt.leftover || core->variation.due; }

struct dss_extra dss_next_extra(struct dss_core *core, size_t max_size) {
  if (!core->attempt.open) return (struct dss_extra){0};
  dss_restore_map(core);
  struct dss_extra extra = dss_next_leftover(core);
  while (extra.input.size > max_size) extra = dss_next_leftover(core);
  return extra.input.size ? extra : dss_next_variation(core, max_size);
}
