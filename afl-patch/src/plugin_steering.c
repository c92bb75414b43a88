/* Puts the turn's entry in the place of AFL's offer, ahead of its lottery. An
 * offer that loses the lottery is followed by another, and we point again.
 * Part of plugin.c. */

static struct {
  uint32_t hidden_favourites;
  /* These two are for -Z and -M, where AFL walks its queue in order. */
  bool parked;      /* AFL's cursor is one short of the entry */
  bool interrupted; /* a pick has taken the walk away from `resume_at` */
  uint32_t resume_at;
} steering;

static void point_at(uint32_t id) {
  afl.queue->current = afl.queue->entries[id];
  afl.counters->current = id;
}

static void redirect(uint32_t id) {
  point_at(id);

  /* While favourites are pending the lottery takes a hundred offers, and AFL++
   * 4.09 to 4.20 gives new entries no energy. */
  steering.hidden_favourites = afl.counters->pending_favourites;
  afl.counters->pending_favourites = 0;

  /* Walking in order, AFL would count a cycle, and sync, for each lottery that
   * the last entry loses. */
  if (!fuzzer.sequential) return;
  uint32_t next = id + 1;
  while (next < afl.counters->queued && afl.queue->entries[next]->disabled) next++;
  steering.parked = next == afl.counters->queued;
  afl.counters->current -= steering.parked;
}

static void reveal_favourites(void) {
  if (!steering.hidden_favourites) return;
  /* AFL may have taken one off meanwhile. Any other value is a fresh count. */
  uint32_t *pending = &afl.counters->pending_favourites;
  if (*pending == 0 || *pending == UINT32_MAX) *pending += steering.hidden_favourites;
  steering.hidden_favourites = 0;
}

/* Call this once the entry has won the lottery. */
static void finish_redirect(void) {
  reveal_favourites();
  if (steering.parked) afl.counters->current = dss_turn.round.entry;
  steering.parked = false;
}

/* Call this at each offer. Between picks, AFL's walk goes on from its own place. */
static void steer(void) {
  bool resumes = steering.interrupted && dss_afl_can_fuzz(steering.resume_at);
  uint32_t offered = resumes ? steering.resume_at : afl.counters->current;
  uint32_t id = dss_take_turn(offered);
  steering.parked = false;
  steering.interrupted = fuzzer.sequential && dss_turn.kind == DSS_PICKED;
  steering.resume_at = offered;
  if (dss_steering()) redirect(id);
  else if (resumes) point_at(id);
}
