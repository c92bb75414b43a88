/* Runs the explorer in the rounds that the daemon gives it. AFL takes its inputs for mutants of the
 * pick, and keeps those that are new to its own map. */
#include "core.h"

/* A user's mutator may know a format that the explorer would spend the time on breaking. And under -C
 * the map does not tell which runs count. */
bool dss_can_explore(const struct dss_core *core) {
  const char *refusal = getenv("DSSSCHED_NO_EXPLORERS");
  return core->variation.mutator && !core->mutators.count && !core->keeps_only_crashes && !(refusal && *refusal);
}

void dss_stop_exploration(struct dss_exploration *exploration) {
  dss_free_explorer(exploration->explorer);
  free(exploration->seed.data);
}

static struct dss_explorer *dss_current_explorer(struct dss_core *core) {
  struct dss_exploration *exploration = &core->exploration;
  if (exploration->explorer && !dss_is_spent(exploration->explorer)) return exploration->explorer;
  struct dss_mutator *ours = core->variation.mutator;
  dss_free_explorer(exploration->explorer);
  exploration->explorer = dss_new_explorer(ours, dss_below(ours, UINT32_MAX), core->host->map(core->fuzzer).size,
                                           core->host->queued(core->fuzzer), exploration->earlier++);
  return exploration->explorer;
}

/* Returns no bytes for an entry that will not do. */
static struct dss_bytes dss_draw_seed(struct dss_core *core, size_t max_size) {
  struct dss_bytes *seed = &core->exploration.seed;
  uint32_t entry = (uint32_t)dss_below(core->variation.mutator, core->host->queued(core->fuzzer));
  free(seed->data);
  *seed = dss_copy_input(&core->client->entries, entry);
  return seed->size <= max_size && core->host->can_fuzz(core->fuzzer, entry) ? *seed : (struct dss_bytes){0};
}

struct dss_bytes dss_next_exploration(struct dss_core *core, size_t max_size) {
  struct dss_explorer *x = dss_current_explorer(core);
  struct dss_variation *variation = &core->variation;
  if (!x) return (struct dss_bytes){0};
  variation->steps++;
  variation->spent_before_step = core->attempt.spent[DSS_VARIATION];
  while (dss_needs_seed(x)) {
    struct dss_bytes seed = dss_draw_seed(core, max_size);
    if (seed.size) {
      core->exploration.run = DSS_RUN_OF_SEED;
      return seed;
    }
    dss_add_seed(x, seed, (struct dss_map){0}, 0);
  }
  if (dss_is_spent(x)) return (struct dss_bytes){0};
  core->exploration.run = DSS_RUN_OF_MUTANT;
  dss_advance_explorer(x);
  return dss_explorers_mutant(x, max_size);
}

/* After a crash or a timeout AFL marks every byte of the map, with 1 for an edge that was not hit. */
static struct dss_map dss_map_unless_failed(const struct dss_core *core) {
  struct dss_map map = core->host->map(core->fuzzer);
  bool fits = map.bytes && map.first < map.size && map.size == core->exploration.explorer->terrain.size;
  return fits && memchr(map.bytes + map.first, 0, map.size - map.first) ? map : (struct dss_map){0};
}

void dss_judge_exploration(struct dss_core *core) {
  struct dss_exploration *exploration = &core->exploration;
  if (exploration->run == DSS_NO_RUN) return;
  uint64_t micros = core->attempt.spent[DSS_VARIATION] - core->variation.spent_before_step;
  struct dss_map map = dss_map_unless_failed(core);
  if (exploration->run == DSS_RUN_OF_SEED) dss_add_seed(exploration->explorer, exploration->seed, map, micros);
  else dss_judge_mutant(exploration->explorer, map, micros);
  exploration->run = DSS_NO_RUN;
}
