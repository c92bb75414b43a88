/* Keeps the work of CmpLog and the deterministic stages that does not fit into one
 * round, and sees that later rounds of the same entry do it.
 *
 * Colorization needs each answer before its next step, so it is abandoned and later
 * resumed. The other stages run on to their end with the target left out, and their
 * inputs go into a recording, which our own stage plays. */
#include "core.h"

enum {
  DSS_LEFTOVER_MEMORY = 128 << 20, /* beyond this, AFL begins no further stage */
  DSS_LONGEST_RECORDING = 32 << 20,
  DSS_RECORDING_TIME = 250 * DSS_MS, /* of the CPU, so that a busy machine loses no input */
  DSS_STEPS_PER_LOOK = 64,        /* at that clock, which takes a system call */
  DSS_CMPLOG_DONE = 3,            /* the highest level, in an entry's flag */
};

static struct dss_leftover **dss_place_of_leftover(struct dss_core *core) {
  struct dss_leftover **place = &core->leftovers;
  while (*place && (*place)->entry != core->turn.round.entry) place = &(*place)->next;
  return place;
}

/* Returns the leftover of the round's entry, or NULL if memory is short. */
static struct dss_leftover *dss_make_leftover(struct dss_core *core) {
  if (core->attempt.leftover) return core->attempt.leftover;
  core->attempt.leftover = calloc(1, sizeof *core->attempt.leftover);
  if (!core->attempt.leftover) return NULL;
  core->attempt.leftover->entry = core->turn.round.entry;
  *dss_place_of_leftover(core) = core->attempt.leftover;
  return core->attempt.leftover;
}

static size_t dss_leftover_memory(const struct dss_leftover *leftover) {
  return dss_colors_memory(leftover->colors) + dss_recording_memory(&leftover->comparisons) +
         dss_recording_memory(&leftover->deterministic);
}

static void dss_drop_leftover(struct dss_leftover **place) {
  struct dss_leftover *leftover = *place;
  *place = leftover->next;
  free(leftover->colors);
  dss_erase_recording(&leftover->comparisons);
  dss_erase_recording(&leftover->deterministic);
  free(leftover);
}

void dss_free_leftovers(struct dss_core *core) {
  while (core->leftovers) dss_drop_leftover(&core->leftovers);
}

static struct dss_hold *dss_hold_of(struct dss_attempt *attempt, enum dss_stage stage) {
  if (stage == DSS_TRIMMING) return &attempt->held_trimming;
  return stage == DSS_COLORIZATION ? &attempt->held_cmplog : &attempt->held_deterministic;
}

static void dss_hold_stage(struct dss_core *core, enum dss_stage stage) {
  struct dss_hold *hold = dss_hold_of(&core->attempt, stage);
  if (hold->flag) return;
  hold->flag = core->host->done_flag(core->fuzzer, core->turn.round.entry, stage);
  if (!hold->flag) return;
  hold->value = *hold->flag;
  *hold->flag = stage == DSS_COLORIZATION ? DSS_CMPLOG_DONE : 1;
}

static void dss_release_stage(struct dss_hold hold) {
  if (hold.flag) *hold.flag = hold.value;
}

void dss_postpone_stages(struct dss_core *core) {
  dss_hold_stage(core, DSS_COLORIZATION);
  dss_hold_stage(core, DSS_DETERMINISTIC);
}

/* Catch-up rounds have a share of their own. */
static bool dss_has_to_wait(const struct dss_core *core, enum dss_stage stage) {
  return core->attempt.over_share[stage] && core->turn.kind != DSS_CATCH_UP;
}

void dss_open_leftovers(struct dss_core *core) {
  struct dss_leftover *leftover = *dss_place_of_leftover(core);
  core->attempt.leftover = leftover;
  if (!core->turn.limit) return;
  bool catches_up = core->turn.kind == DSS_CATCH_UP;
  bool is_coloring = leftover && leftover->colors;
  /* A round that was abandoned had no havoc and took no offers, so the next one must. */
  bool owes_havoc = core->postpones_next && !catches_up;
  if (core->attempt.over_share[DSS_TRIMMING]) dss_hold_stage(core, DSS_TRIMMING);
  if (owes_havoc || (core->leftover_memory > DSS_LEFTOVER_MEMORY && !is_coloring) || dss_has_to_wait(core, DSS_COLORIZATION))
    dss_hold_stage(core, DSS_COLORIZATION);
  /* The deterministic stages leave half of the memory to CmpLog. */
  if (owes_havoc || catches_up || core->leftover_memory > DSS_LEFTOVER_MEMORY / 2 || dss_has_to_wait(core, DSS_DETERMINISTIC))
    dss_hold_stage(core, DSS_DETERMINISTIC);
}

void dss_close_leftovers(struct dss_core *core) {
  struct dss_attempt *attempt = &core->attempt;
  dss_release_stage(attempt->held_trimming);
  dss_release_stage(attempt->held_cmplog);
  dss_release_stage(attempt->held_deterministic);
  dss_restore_map(core);
  if (!attempt->mutated) return;
  core->postpones_next = attempt->interrupted;

  struct dss_leftover *leftover = attempt->leftover;
  if (!leftover) return;
  /* If AFL was free to resume a colorization and did not, it has lost interest in the entry. */
  if (!attempt->coloring.interrupted && !attempt->held_cmplog.flag) {
    free(leftover->colors);
    leftover->colors = NULL;
  }
  if (!dss_leftover_memory(leftover)) dss_drop_leftover(dss_place_of_leftover(core));
  core->leftover_memory = 0;
  for (leftover = core->leftovers; leftover; leftover = leftover->next) core->leftover_memory += dss_leftover_memory(leftover);
}

bool dss_find_catch_up(struct dss_core *core, uint32_t *entry) {
  if (!core->leftovers || !dss_may_catch_up(core)) return false;
  const struct dss_leftover *found = NULL;
  struct dss_leftover **place = &core->leftovers;
  while (*place) {
    const struct dss_leftover *leftover = *place;
    if (!core->host->can_fuzz(core->fuzzer, leftover->entry)) {
      core->leftover_memory -= dss_leftover_memory(leftover);
      dss_drop_leftover(place);
      continue;
    }
    if (leftover->colors || leftover->comparisons.size) {
      found = leftover;
      break;
    }
    if (!found) found = leftover;
    place = &(*place)->next;
  }
  if (found) *entry = found->entry;
  return found != NULL;
}

/* After a skipped step AFL looks at the map of an earlier run. With one byte changed
 * it takes that for another trace. */
static void dss_toggle_map(struct dss_core *core) {
  uint8_t *map = (uint8_t *)core->host->map(core->fuzzer).bytes;
  if (map) map[0] ^= 0x55;
  core->map_spoiled = !core->map_spoiled;
}

void dss_restore_map(struct dss_core *core) {
  if (core->map_spoiled) dss_toggle_map(core);
}

struct dss_verdict dss_judge_colorization(struct dss_core *core, struct dss_bytes input) {
  struct dss_attempt *attempt = &core->attempt;
  struct dss_leftover *leftover = core->mutators.forbid_skipping ? NULL : dss_make_leftover(core);
  if (leftover && !attempt->coloring.buffer) {
    attempt->coloring.buffer = input.data;
    leftover->colors = dss_begin_colors(leftover->colors, input);
    return (struct dss_verdict){0};
  }
  /* What cannot be resumed ends early enough to leave time for the comparisons. */
  if (!leftover || !leftover->colors) {
    bool is_late = attempt->spent[DSS_COLORIZATION] >= (attempt->prepared_by - attempt->began) / 2;
    return (struct dss_verdict){.last = dss_cut_short_if(core, DSS_COLORIZATION, is_late)};
  }

  /* The two runs of the CmpLog build bear this stage's name, and begin in another buffer. */
  attempt->coloring.ended |= input.data != attempt->coloring.buffer;
  if (attempt->coloring.ended || (core->step.repeats && attempt->coloring.progressed)) return (struct dss_verdict){0};

  enum dss_answer answer = dss_recall_colors(leftover->colors, input.data);
  if (answer == DSS_UNANSWERED) {
    attempt->coloring.interrupted = attempt->coloring.progressed && dss_is_overdue(core, DSS_COLORIZATION);
    attempt->coloring.progressed = true;
    return (struct dss_verdict){.abandon = attempt->coloring.interrupted};
  }
  if (answer == DSS_OTHER_TRACE) dss_toggle_map(core);
  /* Once recalling takes as long as a round may, the input is colored as far as it will be. */
  if (!attempt->coloring.recalling_since) attempt->coloring.recalling_since = dss_clock(CLOCK_THREAD_CPUTIME_ID);
  bool too_slow = dss_is_past_last_step(core) &&
                  dss_clock(CLOCK_THREAD_CPUTIME_ID) - attempt->coloring.recalling_since > DSS_RECORDING_TIME;
  return (struct dss_verdict){.skip = true, .last = dss_cut_short_if(core, DSS_COLORIZATION, too_slow)};
}

static struct dss_verdict dss_give_up_stage(struct dss_core *core, const char *why) {
  bool is_deterministic = core->step.stage == DSS_DETERMINISTIC;
  /* AFL itself notes that an abandoned CmpLog is done. */
  uint8_t *done = is_deterministic ? core->host->done_flag(core->fuzzer, core->turn.round.entry, DSS_DETERMINISTIC) : NULL;
  if (done) *done = 1;
  dss_cut_short_if(core, core->step.stage, true);
  dss_warn(&core->cut_short, "entry %" PRIu32 " loses the rest of %s, because %s; under --policy avg/norm stages run whole",
           core->turn.round.entry, is_deterministic ? "its deterministic stages" : "CmpLog", why);
  return (struct dss_verdict){.abandon = true};
}

struct dss_verdict dss_judge_recordable_stage(struct dss_core *core, struct dss_bytes input) {
  struct dss_attempt *attempt = &core->attempt;
  enum dss_stage stage = core->step.stage;
  if (core->mutators.forbid_skipping) {
    if (!dss_is_past_last_step(core)) return (struct dss_verdict){0};
    return dss_give_up_stage(core, "the round is over, and a post-processing mutator rules out saving steps for later");
  }
  if (attempt->recorder.stage != stage) {
    if (!dss_is_overdue(core, stage) || core->step.repeats) return (struct dss_verdict){0};
    attempt->recorder.stage = stage;
    attempt->recorder.ends_at = dss_clock(CLOCK_THREAD_CPUTIME_ID) + DSS_RECORDING_TIME;
    if (stage == DSS_COMPARISONS) dss_hold_stage(core, DSS_DETERMINISTIC);
  }

  struct dss_leftover *leftover = dss_make_leftover(core);
  bool in_time = ++attempt->recorder.steps % DSS_STEPS_PER_LOOK ||
                 dss_clock(CLOCK_THREAD_CPUTIME_ID) < attempt->recorder.ends_at;
  if (!leftover || !in_time ||
      !dss_record(stage == DSS_COMPARISONS ? &leftover->comparisons : &leftover->deterministic, input, DSS_LONGEST_RECORDING))
    return dss_give_up_stage(core, "there are too many steps to save for later");
  /* A stage that spares the bytes without effect then spares none. */
  dss_toggle_map(core);
  return (struct dss_verdict){.skip = true};
}

struct dss_extra dss_next_leftover(struct dss_core *core) {
  struct dss_leftover *leftover = core->attempt.leftover;
  if (!leftover) return (struct dss_extra){0};
  if (leftover->comparisons.size && !dss_has_to_wait(core, DSS_COMPARISONS)) {
    dss_charge(core, DSS_COMPARISONS);
    if (dss_is_overdue(core, DSS_COMPARISONS)) return (struct dss_extra){0};
    struct dss_bytes input = dss_play(&leftover->comparisons);
    if (input.size) return (struct dss_extra){input, "its"};
  }
  if (!leftover->deterministic.size || dss_has_to_wait(core, DSS_DETERMINISTIC)) return (struct dss_extra){0};
  dss_charge(core, DSS_DETERMINISTIC);
  if (dss_is_overdue(core, DSS_DETERMINISTIC)) return (struct dss_extra){0};
  return (struct dss_extra){dss_play(&leftover->deterministic), "det"};
}
