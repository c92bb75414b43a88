/* The variation stage feeds our own mutator with the pick, its partners and other entries.
 * It runs only in a picked round with a limit, which is to say under `auto`. */
#include "core.h"

/* The two that divide a round's limit. */
enum { DSS_OUR_STAGE, DSS_AFLS_STAGES };

void dss_start_variation(struct dss_core *core, uint64_t seed, struct dss_fuzzer_names names) {
  const char *refusal = getenv("DSSSCHED_NO_CROSSOVER");
  /* A user who allows only their own mutator has a format that blind edits would break. */
  if ((refusal && *refusal) || getenv("AFL_CUSTOM_MUTATOR_ONLY")) return;
  struct dss_mutator *m = core->variation.mutator = dss_new_mutator(seed);
  if (!m) return;
  dss_start_sharing(&core->variation.sharing, m, names);
  struct dss_bytes program;
  if (!dss_map_file(core->client->identity.target, &program)) return;
  dss_read_constants(&m->constants, program);
  munmap(program.data, program.size);
}

void dss_stop_variation(struct dss_core *core) {
  struct dss_variation *variation = &core->variation;
  dss_end_variation(variation);
  /* A forked child that exits has nothing to add. */
  dss_stop_sharing(&variation->sharing, variation->mutator, core->client->owner == getpid());
  dss_free_mutator(variation->mutator);
}

void dss_end_variation(struct dss_variation *variation) {
  free(variation->donor.data);
  for (size_t i = 0; i < variation->near.count; i++) free(variation->near.inputs[i].data);
  *variation = (struct dss_variation){
      .mutator = variation->mutator, .contest = variation->contest, .sharing = variation->sharing};
}

/* Ours starts ahead, unless the user has brought a mutator that knows the format. */
static uint64_t dss_share_of_limit(struct dss_core *core) {
  struct dss_odds *contest = &core->variation.contest;
  if (!contest->count) {
    dss_add_choice(contest, core->mutators.count ? 0.5 : 4);
    dss_add_choice(contest, 1);
  }
  dss_update_odds(contest, NULL);
  double share = contest->choices[DSS_OUR_STAGE].bound / contest->choices[DSS_AFLS_STAGES].bound;
  return (uint64_t)((double)core->turn.limit * share);
}

void dss_plan_variation(struct dss_core *core) {
  if (!core->variation.mutator || core->turn.kind != DSS_PICKED || !core->turn.limit) return;
  core->variation.allowance = core->turn.explores ? core->turn.limit : dss_share_of_limit(core);
  core->variation.due = true;
}

void dss_score_variation(struct dss_core *core) {
  const uint64_t *spent = core->attempt.spent;
  struct dss_choice *sides = core->variation.contest.choices;
  if (!core->variation.allowance || core->turn.explores) return;
  sides[DSS_OUR_STAGE].micros += (double)spent[DSS_VARIATION];
  sides[DSS_AFLS_STAGES].micros += (double)(spent[DSS_MUTATOR] + spent[DSS_HAVOC] + spent[DSS_SPLICING]);
}

void dss_credit_find(struct dss_core *core, const struct dss_facts *find) {
  struct dss_variation *variation = &core->variation;
  enum dss_stage stage = core->attempt.charged;
  if (!variation->allowance || core->turn.explores || stage < DSS_VARIATION) return;
  bool has_new_edge = strstr(dss_base_name(find->path), "+cov") != NULL;
  struct dss_choice *side = &variation->contest.choices[stage == DSS_VARIATION ? DSS_OUR_STAGE : DSS_AFLS_STAGES];
  side->reward += dss_reward_of_find(has_new_edge);
  if (stage == DSS_VARIATION && variation->steps) dss_note_find(variation->mutator, find->number, has_new_edge);
}

/* Returns the entry's size, or 0 if it was left out. AFL's own copy will not do, for CmpLog leaves it changed. */
static size_t dss_add_to_neighbourhood(struct dss_core *core, uint32_t entry) {
  struct dss_neighbourhood *near = &core->variation.near;
  struct dss_bytes input = dss_copy_input(&core->client->entries, entry);
  if (!input.size) {
    free(input.data);
    return 0;
  }
  near->entries[near->count] = entry;
  near->inputs[near->count++] = input;
  return input.size;
}

/* AFL has its dictionaries, the target's own included, only once the dry run is over. */
static void dss_copy_new_tokens(struct dss_core *core) {
  struct dss_words *tokens = &core->variation.mutator->tokens;
  while (dss_add_word(tokens, core->host->token(core->fuzzer, (uint32_t)tokens->count))) {}
}

static bool dss_load_pick(struct dss_core *core, size_t max_size) {
  size_t size = dss_add_to_neighbourhood(core, core->turn.round.entry);
  if (!size || size > max_size) return false;
  size_t count;
  const uint32_t *partners = dss_partners(core->client, &count);
  for (size_t i = 0, bytes = 0; i < count && bytes < DSS_PARTNER_BYTES; i++)
    bytes += dss_add_to_neighbourhood(core, partners[i]);
  dss_copy_new_tokens(core);
  dss_share_notes(&core->variation.sharing, core->variation.mutator);
  dss_set_input(core->variation.mutator, &core->variation.near);
  return true;
}

static void dss_change_donor(struct dss_core *core) {
  struct dss_mutator *m = core->variation.mutator;
  size_t count;
  const uint32_t *named = dss_donors(core->client, &count);
  uint32_t entry;
  if (dss_draw_donor(m, count > 0) == DSS_NAMED_DONOR) entry = named[dss_below(m, count)];
  else entry = (uint32_t)dss_below(m, core->host->queued(core->fuzzer));
  free(core->variation.donor.data);
  core->variation.donor = dss_copy_input(&core->client->entries, entry);
}

static struct dss_extra dss_explore(struct dss_core *core, size_t max_size) {
  dss_judge_exploration(core);
  if (!core->variation.steps) dss_copy_new_tokens(core);
  struct dss_bytes input = {0};
  if (!dss_is_overdue(core, DSS_VARIATION)) input = dss_next_exploration(core, max_size);
  core->variation.due = input.size != 0;
  return (struct dss_extra){input, "explorer"};
}

struct dss_extra dss_next_variation(struct dss_core *core, size_t max_size) {
  struct dss_variation *variation = &core->variation;
  if (!variation->due) return (struct dss_extra){0};
  max_size = dss_smaller(max_size, DSS_AFL_MAX_INPUT);
  dss_charge(core, DSS_VARIATION);
  if (core->turn.explores) return dss_explore(core, max_size);
  uint64_t spent = core->attempt.spent[DSS_VARIATION];
  if (variation->steps) dss_note_run(variation->mutator, spent - variation->spent_before_step);
  variation->spent_before_step = spent;

  variation->due = !dss_is_overdue(core, DSS_VARIATION) && (variation->steps || dss_load_pick(core, max_size));
  if (!variation->due) return (struct dss_extra){0};
  if (variation->steps++ % DSS_STEPS_PER_DONOR == 0) dss_change_donor(core);
  struct dss_bytes donor = variation->donor.size ? variation->donor : variation->near.inputs[0];
  return (struct dss_extra){dss_mutate(variation->mutator, donor, max_size), "dsssched.so"};
}
