/* The crossover stage: it grafts pieces of other entries into the pick. It runs
 * only in a picked round with a limit, which is to say under `auto`. */
#include "core.h"

enum {
  DSS_FEWEST_CROSSOVERS = 16,
  DSS_MOST_CROSSOVERS = 2000,
  DSS_STEPS_PER_PARTNER = 8,
  /* One partner in so many is of those that the pick names. The nearest seeds are
   * mostly close kin, whose pieces fit but bring little that is new. */
  DSS_NEAR_PARTNER_EVERY = 3,
};

void dss_start_crossover(struct dss_crossover *crossover, uint64_t seed) {
  const char *refusal = getenv("DSSSCHED_NO_CROSSOVER");
  /* A user who allows only their own mutator has a format that blind edits would break. */
  crossover->enabled = !(refusal && *refusal) && !getenv("AFL_CUSTOM_MUTATOR_ONLY");
  crossover->random = seed;
}

void dss_end_crossovers(struct dss_crossover *crossover) {
  free(crossover->input.data);
  free(crossover->partner.data);
  crossover->input = (struct dss_bytes){0};
  crossover->partner = (struct dss_bytes){0};
  crossover->steps_left = 0;
}

/* Entries are read from their files, since CmpLog leaves AFL's own copy changed.
 * One that cannot be read is empty. */
static void dss_read_entry(const struct dss_core *core, uint32_t entry, struct dss_bytes *bytes) {
  const struct dss_seed *seed = dss_seed_of(&core->client->entries, entry);
  free(bytes->data);
  *bytes = (struct dss_bytes){0};
  if (seed) dss_read_file(seed->path, DSS_AFL_MAX_INPUT, 0, bytes);
}

/* The steps are a quarter of the last round's, so that the stage keeps in
 * proportion to the energy that AFL is giving. */
void dss_plan_crossovers(struct dss_core *core) {
  struct dss_crossover *crossover = &core->crossover;
  if (!crossover->enabled || core->turn.kind != DSS_PICKED || !core->turn.limit) return;
  /* On a slow target a single step overruns the stage's share of a round. */
  if (core->spent[DSS_CROSSOVER] > core->spent[DSS_MUTATOR] + core->spent[DSS_HAVOC] + core->spent[DSS_SPLICING]) return;
  if (!crossover->output) crossover->output = calloc(1, DSS_AFL_MAX_INPUT);
  if (!crossover->output) return;
  crossover->steps_left = DSS_FEWEST_CROSSOVERS + (uint32_t)dss_smaller(crossover->last_round_execs / 4, DSS_MOST_CROSSOVERS);
}

static uint32_t dss_choose_partner(struct dss_core *core) {
  uint64_t *random = &core->crossover.random;
  size_t count;
  const uint32_t *near = dss_partners(core->client, &count);
  if (count && dss_random_below(random, DSS_NEAR_PARTNER_EVERY) == 0) return near[dss_random_below(random, count)];
  return (uint32_t)dss_random_below(random, core->host->queued(core->fuzzer));
}

struct dss_extra dss_next_crossover(struct dss_core *core, size_t max_size) {
  struct dss_crossover *crossover = &core->crossover;
  max_size = dss_smaller(max_size, DSS_AFL_MAX_INPUT);
  while (crossover->steps_left) {
    dss_charge(core, DSS_CROSSOVER);
    if (dss_is_overdue(core, DSS_CROSSOVER)) break;
    if (!crossover->input.data) dss_read_entry(core, core->turn.round.entry, &crossover->input);
    if (!crossover->input.size || crossover->input.size > max_size) break;
    if (!crossover->partner.size || crossover->steps_left % DSS_STEPS_PER_PARTNER == 0)
      dss_read_entry(core, dss_choose_partner(core), &crossover->partner);
    crossover->steps_left--;
    if (!crossover->partner.size) continue;

    struct dss_graft graft = dss_choose_graft(&crossover->random, crossover->input.size, crossover->partner.size, max_size);
    size_t size = dss_apply_graft(graft, crossover->input, crossover->partner.data, crossover->output);
    return (struct dss_extra){{crossover->output, size}, "dsssched.so"};
  }
  dss_end_crossovers(crossover);
  return (struct dss_extra){0};
}
