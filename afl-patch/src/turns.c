/* Decides, each time AFL offers an entry, what it fuzzes instead. The plug-in
 * and the patches share this file, and each supplies the two functions below. */

static uint32_t dss_afl_queued(void);

/* False for an entry that AFL has disabled, or has given up calibrating. */
static bool dss_afl_can_fuzz(uint32_t entry);

/* The most offers that one turn may take. AFL's lottery drops an offer with odds
 * of at most 99%, so only an entry that it will never fuzz gets this far. */
enum { DSS_MAX_OFFERS = 2000 };

static struct dss_client *dss_client;

/* A turn lasts from a decision until AFL has fuzzed something. */
static struct {
  enum {
    DSS_UNDECIDED,
    DSS_OWN_ORDER, /* AFL chooses */
    DSS_HELD,      /* AFL offered an entry that the daemon does not know of */
    DSS_PICKED,
  } kind;
  uint32_t offers, false_starts;
  struct dss_round round; /* the caller counts its executions and finds */
  uint64_t working_since; /* 0 while the time is not the turn's, as during imports */
  uint64_t limit, havoc_began, checked_at;
  unsigned checks_to_skip;
} dss_turn;

static bool dss_steering(void) { return dss_turn.kind == DSS_HELD || dss_turn.kind == DSS_PICKED; }

static void dss_start_clock(void) {
  if (!dss_turn.working_since) dss_turn.working_since = dss_now();
}

static void dss_stop_clock(void) {
  if (dss_turn.working_since) dss_turn.round.micros += dss_now() - dss_turn.working_since;
  dss_turn.working_since = 0;
}

static void dss_end_turn(enum dss_outcome outcome) {
  dss_stop_clock();
  dss_turn.round.outcome = outcome;
  dss_done(dss_client, &dss_turn.round);
  /* After a refusal AFL chooses once, so that it fuzzes even if it refuses every pick. */
  bool refused = outcome == DSS_REFUSED && dss_steering();
  memset(&dss_turn, 0, sizeof dss_turn);
  dss_turn.kind = refused ? DSS_OWN_ORDER : DSS_UNDECIDED;
}

/* Havoc and splicing are random, so they lose nothing but time by ending early. A
 * name with a dot is the file of a custom mutator. */
static bool dss_is_random_stage(const char *stage) {
  return (strstr(stage, "havoc") || strstr(stage, "splice")) && !strchr(stage, '.');
}

/* Whether a turn with a limit should make this step the last of its stage. Ending
 * stages, and not the round, leaves AFL's accounts as after a whole one. Havoc
 * comes first, and leaves half of the time to splicing. */
static bool dss_stage_is_overdue(const char *stage) {
  if (dss_turn.checks_to_skip) {
    dss_turn.checks_to_skip--;
    return false;
  }
  if (!dss_turn.working_since) return false;
  uint64_t now = dss_now(), spent = dss_turn.round.micros + now - dss_turn.working_since;
  bool overdue = false;
  if (dss_is_random_stage(stage)) {
    if (!dss_turn.havoc_began) dss_turn.havoc_began = spent + 1; /* never 0 */
    overdue = spent + 1 - dss_turn.havoc_began >= (strstr(stage, "havoc") ? dss_turn.limit / 2 : dss_turn.limit);
  }
  /* On a quick target, a check at every step would cost a share of the execution. */
  if (!overdue && now - dss_turn.checked_at < DSS_MS) dss_turn.checks_to_skip = DSS_POLLS_SKIPPED;
  dss_turn.checked_at = now;
  return overdue;
}

/* The dry run disables entries after their calibration has published them. */
static void dss_retract_disabled(void) {
  static bool done;
  for (uint32_t entry = 0; !done && entry < dss_afl_queued(); entry++)
    if (!dss_afl_can_fuzz(entry)) dss_retract(dss_client, entry);
  done = true;
}

static void dss_decide_turn(uint32_t offered) {
  dss_retract_disabled();
  dss_turn.round = (struct dss_round){.entry = offered};
  if (!dss_published(dss_client, offered) && dss_afl_can_fuzz(offered) && dss_count(dss_client).attached) {
    dss_turn.kind = DSS_HELD; /* or it would starve */
    return;
  }
  struct dss_pick pick;
  dss_turn.kind = dss_next(dss_client, &pick) ? DSS_PICKED : DSS_OWN_ORDER;
  dss_turn.round.entry = pick.entry;
  dss_turn.limit = pick.micros;
  if (dss_turn.kind == DSS_PICKED && !dss_afl_can_fuzz(pick.entry)) {
    dss_retract(dss_client, pick.entry);
    dss_end_turn(DSS_REFUSED);
  }
}

/* Returns the entry to fuzz. */
static uint32_t dss_take_turn(uint32_t offered) {
  if (++dss_turn.offers > DSS_MAX_OFFERS) dss_end_turn(DSS_REFUSED);
  if (dss_turn.kind == DSS_UNDECIDED) dss_decide_turn(offered);
  if (!dss_steering()) dss_turn.round.entry = offered;
  return dss_turn.round.entry;
}
