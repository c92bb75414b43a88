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
  uint32_t entry, offers;
  /* The caller counts these. Offered inputs are no part of a turn. */
  uint64_t execs;
  uint32_t finds, false_starts;
} dss_turn;

static bool dss_steering(void) { return dss_turn.kind == DSS_HELD || dss_turn.kind == DSS_PICKED; }

static void dss_end_turn(enum dss_outcome outcome) {
  if (dss_turn.kind == DSS_PICKED) dss_done(dss_client, outcome, dss_turn.execs, dss_turn.finds);
  /* After a refusal AFL chooses once, so that it fuzzes even if it refuses every pick. */
  bool refused = outcome == DSS_REFUSED && dss_steering();
  memset(&dss_turn, 0, sizeof dss_turn);
  dss_turn.kind = refused ? DSS_OWN_ORDER : DSS_UNDECIDED;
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
  dss_turn.execs = dss_turn.finds = 0;
  dss_turn.entry = offered;
  if (!dss_published(dss_client, offered) && dss_afl_can_fuzz(offered)) {
    dss_turn.kind = DSS_HELD; /* or it would starve */
    return;
  }
  dss_turn.kind = dss_next(dss_client, &dss_turn.entry) ? DSS_PICKED : DSS_OWN_ORDER;
  if (dss_turn.kind == DSS_PICKED && !dss_afl_can_fuzz(dss_turn.entry)) {
    dss_retract(dss_client, dss_turn.entry);
    dss_end_turn(DSS_REFUSED);
  }
}

/* Returns the entry to fuzz. */
static uint32_t dss_take_turn(uint32_t offered) {
  if (++dss_turn.offers > DSS_MAX_OFFERS) dss_end_turn(DSS_REFUSED);
  if (dss_turn.kind == DSS_UNDECIDED) dss_decide_turn(offered);
  return dss_steering() ? dss_turn.entry : offered;
}
