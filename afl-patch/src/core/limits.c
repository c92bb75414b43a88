/* Divides a round's time among its stages. The random stages share the limit. The
 * systematic ones get a slice ahead of them, and the whole ends within twice the
 * limit plus a second. */
#include "core.h"

enum {
  DSS_GRACE = DSS_SECOND,
  DSS_MARGIN = 200 * DSS_MS, /* of the grace, for AFL's own work between runs */
  DSS_SLICE = 500 * DSS_MS,  /* what the systematic stages get beyond the limit */
  /* The last step may be a find, which is then run for the shortest calibration. */
  DSS_RUNS_OF_LAST_STEP = 5,
  /* Percentages of all the fuzzer's time. Rounds are short and many entries get one, so
   * without these the stages of an entry's first round would take nearly all of it.
   * FrameShift keeps to a share by itself. */
  DSS_TRIMMING_SHARE = 8,
  DSS_CMPLOG_SHARE = 25,
  DSS_DETERMINISTIC_SHARE = 20,
  DSS_CATCH_UP_SHARE = 5,
  DSS_MOST_SAVED = 2 * DSS_SLICE, /* for catch-up rounds in a row */
};

static uint64_t dss_share_of_all(const struct dss_core *core, unsigned percent) {
  return (dss_now() - core->began) * percent / 100;
}

static void dss_check_shares(struct dss_core *core) {
  const uint64_t *spent = core->spent;
  bool *over = core->attempt.over_share;
  over[DSS_TRIMMING] = spent[DSS_TRIMMING] > dss_share_of_all(core, DSS_TRIMMING_SHARE);
  over[DSS_COLORIZATION] = spent[DSS_COLORIZATION] + spent[DSS_COMPARISONS] > dss_share_of_all(core, DSS_CMPLOG_SHARE);
  over[DSS_COMPARISONS] = over[DSS_COLORIZATION];
  over[DSS_DETERMINISTIC] = spent[DSS_DETERMINISTIC] > dss_share_of_all(core, DSS_DETERMINISTIC_SHARE);
}

void dss_plan_attempt(struct dss_core *core) {
  struct dss_attempt *attempt = &core->attempt;
  const struct dss_seed *seed = dss_seed_of(&core->client->entries, core->turn.round.entry);
  if (seed) core->run_micros = seed->micros;

  uint64_t limit = core->turn.limit;
  uint64_t whole = 2 * limit + DSS_GRACE - DSS_MARGIN;
  uint64_t steps = whole - dss_smaller(DSS_RUNS_OF_LAST_STEP * core->run_micros, whole - limit);
  attempt->began = dss_now();
  attempt->charged_until = attempt->began;
  attempt->over_by = attempt->began + whole;
  attempt->steps_end_by = attempt->began + steps;
  attempt->prepared_by = attempt->began + dss_smaller(limit + DSS_SLICE, steps);
  if (limit) dss_check_shares(core);
}

uint64_t dss_charge(struct dss_core *core, enum dss_stage next) {
  struct dss_attempt *attempt = &core->attempt;
  uint64_t now = dss_now();
  if (attempt->open) {
    attempt->spent[attempt->charged] += now - attempt->charged_until;
    core->spent[attempt->charged] += now - attempt->charged_until;
  }
  attempt->charged = next;
  attempt->charged_until = now;
  return now;
}

/* Variation may use the part of the limit that it has earned. Users' mutators may use half
 * of the rest, in equal parts. Havoc gets what remains, or half of that if splicing follows.
 * A stage that overruns takes nothing from the next. */
static uint64_t dss_allowance(const struct dss_core *core, enum dss_stage stage) {
  const struct dss_attempt *attempt = &core->attempt;
  if (stage == DSS_VARIATION) return core->variation.allowance;

  uint64_t left = core->turn.kind == DSS_CATCH_UP ? 0 : core->turn.limit;
  left -= dss_smaller(attempt->spent[DSS_VARIATION], core->variation.allowance);
  uint64_t mutators = core->mutators.only ? left : left / 2;
  if (stage == DSS_MUTATOR && attempt->mutators_begun < core->mutators.count)
    return mutators * attempt->mutators_begun / core->mutators.count;
  if (stage == DSS_MUTATOR) return mutators;

  left -= dss_smaller(attempt->spent[DSS_MUTATOR], mutators);
  uint64_t havoc = core->splices ? left / 2 : left;
  if (stage == DSS_HAVOC) return havoc;
  return left - dss_smaller(attempt->spent[DSS_HAVOC], havoc);
}

bool dss_is_past_last_step(const struct dss_core *core) {
  return core->turn.limit && core->attempt.charged_until >= core->attempt.steps_end_by;
}

bool dss_is_overdue(const struct dss_core *core, enum dss_stage stage) {
  const struct dss_attempt *attempt = &core->attempt;
  uint64_t now = attempt->charged_until;
  if (!core->turn.limit) return false;
  if (stage == DSS_CALIBRATION) return now + 2 * core->run_micros >= attempt->over_by;
  if (dss_is_past_last_step(core)) return true;
  if (stage == DSS_IMPORT) return attempt->spent[DSS_IMPORT] >= (attempt->prepared_by - attempt->began) / 2;
  if (stage < DSS_VARIATION) return now >= attempt->prepared_by;
  return attempt->spent[stage] >= dss_allowance(core, stage);
}

bool dss_cut_short_if(struct dss_core *core, enum dss_stage stage, bool is_cut) {
  if (!is_cut) return false;
  core->client->unreported.cut_short += !(core->attempt.cut_short >> stage & 1);
  core->attempt.cut_short |= 1u << stage;
  return true;
}

bool dss_may_catch_up(const struct dss_core *core) {
  return core->own_limit && core->caught_up + DSS_SLICE <= dss_share_of_all(core, DSS_CATCH_UP_SHARE);
}

/* Unused time lapses. Saved up over a quiet day, it would pay for an hour without a pick. */
void dss_pay_for_catch_up(struct dss_core *core, uint64_t micros) {
  uint64_t lapsed = dss_minus(dss_share_of_all(core, DSS_CATCH_UP_SHARE), DSS_MOST_SAVED);
  if (core->caught_up < lapsed) core->caught_up = lapsed;
  core->caught_up += micros;
}
