/* Decides, each time AFL considers an entry, what it fuzzes instead, and keeps the
 * accounts of that round. */
#include "core.h"

enum {
  /* AFL's lottery drops an entry with odds of at most 99%, so only one that it will
   * never fuzz takes this many attempts. */
  DSS_MAX_ATTEMPTS = 2000,
  DSS_FIRST_LIMIT = 250 * DSS_MS, /* until a daemon has answered */
  DSS_LONGEST_OWN_LIMIT = DSS_SECOND,
  DSS_CATCH_UP_LIMIT = DSS_MS, /* such a round has only the slice of the systematic stages */
};

bool dss_start_core(struct dss_core *core, const struct dss_host *host, void *fuzzer, struct dss_fuzzer_names names) {
  core->client = dss_open_in(names.target, names.name, names.output);
  if (!core->client) return false;
  core->host = host;
  core->fuzzer = fuzzer;
  core->own_limit = DSS_FIRST_LIMIT;
  dss_watch_findings(&core->findings, names.folder);
  return true;
}

void dss_stop_core(struct dss_core *core) {
  if (!core->client) return;
  if (core->client->owner == getpid()) {
    struct dss_attempt *attempt = &core->attempt;
    if (attempt->open) core->turn.round.micros += dss_charge(core, DSS_NO_STAGE) - attempt->began - attempt->spent[DSS_IMPORT];
    dss_end_turn(core, attempt->mutated ? DSS_FUZZED : DSS_ABANDONED);
  }
  dss_stop_exploration(&core->exploration);
  dss_stop_variation(core);
  dss_close(core->client);
  dss_free_leftovers(core);
  dss_stop_watching(&core->findings);
  *core = (struct dss_core){0};
}

void dss_publish_calibrated(struct dss_core *core, struct dss_facts facts, const struct dss_trace *trace) {
  bool is_new = !dss_published(core->client, facts.number);
  if (!facts.imported && core->attempt.open && facts.number != core->turn.round.entry) facts.parent = core->turn.round.entry + 1;
  if (facts.parent && is_new) dss_credit_find(core, &facts);
  core->client->unreported.imports += is_new && facts.imported;
  dss_remember(&core->client->entries, &facts, trace);
  /* The dry run's entries go with the next poll, many at a time. */
  if (core->began) dss_flush(core->client);
}

bool dss_steering(const struct dss_core *core) { return core->turn.kind > DSS_OWN_ORDER; }

static void dss_take_own_turn(struct dss_core *core, enum dss_turn_kind kind, uint32_t entry, uint64_t limit) {
  dss_choose(core->client);
  core->turn = (struct dss_turn){.kind = kind, .limit = limit, .round.entry = entry};
}

void dss_end_turn(struct dss_core *core, enum dss_outcome outcome) {
  struct dss_turn *turn = &core->turn;
  bool refused = outcome == DSS_REFUSED && dss_steering(core);
  if (turn->kind == DSS_CATCH_UP) dss_pay_for_catch_up(core, turn->round.micros);
  turn->round.outcome = outcome;
  dss_tell_findings(&core->findings, core->client);
  dss_done(core->client, &turn->round);
  /* After a refusal AFL chooses once, so that it fuzzes even if it refuses every pick. */
  if (refused) dss_take_own_turn(core, DSS_OWN_ORDER, 0, core->own_limit);
  else *turn = (struct dss_turn){0};
}

static void dss_withdraw(struct dss_core *core, uint32_t entry) {
  core->disabled++;
  dss_retract(core->client, entry);
}

/* The dry run disables entries after their calibration has published them. */
static void dss_finish_dry_run(struct dss_core *core) {
  uint32_t queued = core->host->queued(core->fuzzer);
  for (uint32_t entry = 0; entry < queued; entry++)
    if (!core->host->can_fuzz(core->fuzzer, entry)) dss_withdraw(core, entry);
  dss_tell_findings(&core->findings, core->client);
  dss_settle(core->client);
  core->began = dss_now();
}

/* One entry is looked at in each turn, so that one which the daemon cannot pick has
 * a turn in as many as the queue is long. */
static bool dss_find_withheld(struct dss_core *core, uint32_t *entry) {
  if (!dss_count(core->client).attached) return false;
  *entry = core->withheld_cursor % core->host->queued(core->fuzzer);
  core->withheld_cursor = *entry + 1;
  return !dss_published(core->client, *entry) && core->host->can_fuzz(core->fuzzer, *entry);
}

static void dss_ask_for_turn(struct dss_core *core) {
  struct dss_pick pick;
  core->client->explores = dss_can_explore(core);
  bool picked = dss_next(core->client, &pick);
  bool answered = core->client->session.lease.id != 0;
  if (answered) core->own_limit = dss_smaller(pick.micros, DSS_LONGEST_OWN_LIMIT);
  core->turn = (struct dss_turn){
      .kind = picked ? DSS_PICKED : DSS_OWN_ORDER,
      .limit = answered ? pick.micros : core->own_limit,
      .explores = picked && core->client->explores && core->client->session.lease.explore,
      .round.entry = pick.entry,
  };
  if (picked && !core->host->can_fuzz(core->fuzzer, pick.entry)) {
    dss_withdraw(core, pick.entry);
    dss_end_turn(core, DSS_REFUSED);
  }
}

static void dss_decide_turn(struct dss_core *core) {
  uint32_t entry;
  if (dss_find_withheld(core, &entry)) dss_take_own_turn(core, DSS_WITHHELD, entry, core->own_limit);
  else if (dss_find_catch_up(core, &entry)) dss_take_own_turn(core, DSS_CATCH_UP, entry, DSS_CATCH_UP_LIMIT);
  else dss_ask_for_turn(core);
}

uint32_t dss_begin_attempt(struct dss_core *core, uint32_t candidate) {
  if (!core->began) dss_finish_dry_run(core);
  if (core->turn.attempts == DSS_MAX_ATTEMPTS) dss_end_turn(core, DSS_REFUSED);
  if (core->turn.kind == DSS_UNDECIDED) dss_decide_turn(core);
  core->turn.attempts++;
  if (!dss_steering(core)) core->turn.round.entry = candidate;

  core->step = (struct dss_step){0};
  core->attempt = (struct dss_attempt){.open = true, .queued = core->host->queued(core->fuzzer)};
  dss_plan_attempt(core);
  dss_open_leftovers(core);
  return core->turn.round.entry;
}

void dss_begin_mutating(struct dss_core *core) {
  if (core->attempt.mutated) return;
  core->attempt.mutated = true;
  if (core->attempt.executed) dss_refresh(core->client, core->turn.round.entry);
  dss_plan_variation(core);
}

/* Counts the finds as they come, since AFL may have freed its queue when the core stops. */
static void dss_count_finds(struct dss_core *core, uint32_t queued) {
  if (!core->importing) core->turn.round.finds += queued - core->attempt.queued;
  core->attempt.queued = queued;
}

void dss_end_attempt(struct dss_core *core) {
  struct dss_attempt *attempt = &core->attempt;
  if (!attempt->open) return;
  dss_end_import(core);
  dss_count_finds(core, core->host->queued(core->fuzzer));
  uint64_t now = dss_charge(core, DSS_NO_STAGE);
  core->turn.round.micros += now - attempt->began - attempt->spent[DSS_IMPORT];
  if (attempt->executed && !attempt->mutated) dss_refresh(core->client, core->turn.round.entry);
  dss_close_leftovers(core);
  dss_score_variation(core);
  dss_end_variation(&core->variation);
  core->exploration.run = DSS_NO_RUN;

  bool fuzzed = attempt->mutated || core->turn.round.finds;
  *attempt = (struct dss_attempt){0};
  if (!fuzzed) return;
  core->round_ended = now;
  dss_end_turn(core, DSS_FUZZED);
}

static void dss_count_own_execution(struct dss_core *core) {
  if (!core->attempt.executed) dss_fix_origin(&core->client->entries, core->turn.round.entry);
  core->attempt.executed = true;
  core->turn.round.execs++;
}

void dss_before_execution(struct dss_core *core) {
  struct dss_client *client = core->client;
  uint32_t queued = core->host->queued(core->fuzzer);
  if (core->attempt.open) dss_count_finds(core, queued);
  if (core->attempt.open && !core->importing) dss_count_own_execution(core);
  dss_queued(client, queued - core->disabled);
  dss_poll(client);
  if (client->poll_at < core->findings.look_at) return;
  core->findings.look_at = client->poll_at + DSS_SECOND;
  dss_tell_findings(&core->findings, client);
}

struct dss_bytes dss_begin_import(struct dss_core *core, size_t max_size) {
  struct dss_bytes offer = {0};
  if (!dss_offered(core->client) || !core->attempt.open) return offer;
  dss_charge(core, core->attempt.charged);
  dss_judge_exploration(core);
  if (dss_is_overdue(core, DSS_IMPORT)) return offer;
  while (dss_offered(core->client)) {
    offer.data = dss_take(core->client, &offer.size);
    if (!offer.size || offer.size > max_size) continue;
    dss_count_finds(core, core->host->queued(core->fuzzer));
    core->attempt.before_import = core->attempt.charged;
    dss_charge(core, DSS_IMPORT);
    core->importing = true;
    return offer;
  }
  return (struct dss_bytes){0};
}

void dss_end_import(struct dss_core *core) {
  if (!core->importing) return;
  dss_count_finds(core, core->host->queued(core->fuzzer));
  dss_charge(core, core->attempt.before_import);
  core->importing = false;
}
