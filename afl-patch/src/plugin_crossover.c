/* Our own mutation stage: it grafts pieces of entries with similar coverage into
 * the pick. It runs only in a picked round with a limit, which is to say under
 * `auto`, and takes its time out of that limit. Part of plugin.c. */

enum { STEPS_PER_PARTNER = 8, FEWEST_CROSSOVERS = 16, MOST_CROSSOVERS = 2000 };

static struct {
  bool enabled;
  struct sketch *sketches; /* by entry; all zero for one that was never calibrated */
  size_t count, capacity;
  uint64_t last_round_execs;

  uint32_t steps_left;
  uint64_t began;
  struct dss_bytes partner;
  uint8_t buffer[AFL_MAX_INPUT];
} crossover;

static void start_crossover(unsigned seed) {
  const char *refusal = getenv("DSSSCHED_NO_CROSSOVER");
  /* A user who allows only their own mutator has a format that blind edits would break. */
  crossover.enabled = !(refusal && *refusal) && !getenv("AFL_CUSTOM_MUTATOR_ONLY");
  crossover_state = seed;
}

static void stop_crossover(void) {
  free(crossover.sketches);
  free(crossover.partner.data);
}

/* If memory runs out, the entry merely takes no part. */
static void sketch_entry(size_t entry, const uint8_t *map, size_t size) {
  if (!crossover.enabled) return;
  if (entry >= crossover.capacity) {
    size_t capacity = 2 * entry + 1;
    struct sketch *grown = realloc(crossover.sketches, capacity * sizeof *grown);
    if (!grown) return;
    crossover.sketches = grown;
    crossover.capacity = capacity;
  }
  while (crossover.count <= entry) crossover.sketches[crossover.count++] = (struct sketch){{0}};
  crossover.sketches[entry] = sketch_of(map, size);
}

/* Call this once in a round. Its steps are a quarter of the last round's, so that
 * the stage keeps in proportion to the energy that AFL is giving. */
static void plan_crossovers(void) {
  if (dss_turn.kind != DSS_PICKED || !dss_turn.limit || dss_turn.round.entry >= crossover.count) return;
  crossover.steps_left = FEWEST_CROSSOVERS + (uint32_t)smaller(crossover.last_round_execs / 4, MOST_CROSSOVERS);
  crossover.began = dss_now();
  free(crossover.partner.data);
  crossover.partner = (struct dss_bytes){0};
}

/* Partners are read afresh, since trimming rewrites them. One that cannot be read is empty. */
static void load_partner(void) {
  const struct afl_entry *entry = afl.queue->entries[near_partner(crossover.sketches, crossover.count, dss_turn.round.entry)];
  free(crossover.partner.data);
  dss_read_file(entry->path, AFL_MAX_INPUT, 0, &crossover.partner);
}

/* Puts the next input in crossover.buffer and returns its size, or 0 to pass. */
static size_t next_crossover(const uint8_t *input, size_t size, size_t max_size) {
  if (!crossover.steps_left) return 0;
  uint64_t spent = dss_now() - crossover.began, allowance = dss_turn.limit / 3;
  if (spent > allowance || !--crossover.steps_left) {
    crossover.steps_left = 0;
    dss_turn.limit -= smaller(spent, allowance);
    return 0;
  }
  if (!crossover.partner.size || crossover.steps_left % STEPS_PER_PARTNER == 0) load_partner();
  max_size = smaller(max_size, sizeof crossover.buffer);
  if (!size || size > max_size || !crossover.partner.size) return 0;
  return apply_graft(choose_graft(size, crossover.partner.size, max_size), input, size, crossover.partner.data, crossover.buffer);
}
