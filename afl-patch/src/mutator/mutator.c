/* Chooses each mutant's recipe, and keeps the score of every choice in it. */
#include "mutator.h"

enum { DSS_LONGEST_CHARGE = 50 * DSS_MS }; /* for one run, so that a single hang condemns no edit */

/* Each edit's prior share of the choices, for binary inputs and for text. */
static const struct {
  dss_edit *apply;
  uint8_t priors[2];
} dss_edits[] = {
    {dss_flip_bit, {8, 2}},
    {dss_replace_byte, {11, 12}},
    {dss_insert_bytes, {2, 7}},
    {dss_append_noise, {1, 1}},
    {dss_nudge_integer, {14, 4}},
    {dss_set_integer, {12, 1}},
    {dss_replace_number, {0, 4}},
    {dss_delete_block, {4, 6}},
    {dss_copy_own_block, {6, 9}},
    {dss_write_run, {3, 2}},
    {dss_repeat_block, {1, 2}},
    {dss_graft_block, {5, 12}},
    {dss_graft_aligned, {3, 0}},
    {dss_graft_long, {3, 4}},
    {dss_graft_tail, {4, 4}},
    {dss_graft_in_context, {6, 9}},
    {dss_graft_tail_in_context, {2, 4}},
    {dss_graft_phrase, {0, 7}},
    {dss_copy_own_phrase, {0, 4}},
    {dss_delete_phrase, {0, 2}},
    {dss_enclose_phrase, {0, 3}},
    {dss_graft_word, {0, 3}},
    {dss_substitute_word, {1, 5}},
    {dss_write_word, {4, 4}},
    {dss_swap_word, {2, 12}},
    {dss_swap_number, {6, 1}},
    {dss_apply_lesson, {9, 13}},
    {dss_write_token, {7, 10}}, /* last, to be left out while there is no token */
};

enum { DSS_EDITS = sizeof dss_edits / sizeof *dss_edits };
_Static_assert((int)DSS_EDITS <= (int)DSS_MOST_CHOICES, "the odds have no room for every edit");

struct dss_mutator *dss_new_mutator(uint64_t seed) {
  struct dss_mutator *m = calloc(1, sizeof *m);
  if (!m) return NULL;
  m->random = seed;
  for (int is_text = 0; is_text < 2; is_text++) {
    struct dss_odds *odds = m->habits[is_text];
    for (int edit = 0; edit < DSS_EDITS; edit++) dss_add_choice(&odds[DSS_EDIT], dss_edits[edit].priors[is_text]);
    for (int height = 0; height < DSS_HEIGHTS; height++) dss_add_choice(&odds[DSS_HEIGHT], 1);
    for (int mask = 0; mask < DSS_MASKS; mask++) dss_add_choice(&odds[DSS_MASK], !(is_text && mask == DSS_ON_FIELDS));
    for (int framing = 0; framing < DSS_FRAMINGS; framing++) dss_add_choice(&odds[DSS_FRAMING], 1);
    for (int kind = 0; kind < DSS_DONOR_KINDS; kind++) dss_add_choice(&odds[DSS_DONOR], 1);
  }
  return m;
}

void dss_free_mutator(struct dss_mutator *m) {
  if (!m) return;
  dss_free_masks(m->masks);
  dss_free_words(&m->constants.words);
  dss_free_words(&m->tokens);
  free(m->experiences);
  free(m);
}

static bool dss_is_text(struct dss_bytes input) {
  size_t printable = 0;
  for (size_t i = 0; i < input.size; i++) {
    uint8_t byte = input.data[i];
    printable += (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
  }
  return 4 * printable >= 3 * input.size;
}

void dss_set_input(struct dss_mutator *m, const struct dss_neighbourhood *near) {
  m->entry = near->entries[0];
  m->input = near->inputs[0];
  m->is_text = dss_is_text(m->input);
  dss_free_masks(m->masks);
  dss_make_masks(m->masks, near);
  dss_find_sites(m);
  dss_find_fields(m);
  struct dss_rewards nearby = dss_recall_finds(m, near);
  struct dss_odds *odds = m->habits[m->is_text];
  dss_update_odds(&odds[DSS_EDIT], nearby.edits);
  dss_update_odds(&odds[DSS_HEIGHT], nearby.heights);
  dss_update_odds(&odds[DSS_MASK], nearby.masks);
  dss_update_odds(&odds[DSS_FRAMING], nearby.framings);
  dss_update_odds(&odds[DSS_DONOR], nearby.donors);
}

enum dss_donor_kind dss_draw_donor(struct dss_mutator *m, bool any_named) {
  const struct dss_odds *odds = &m->habits[m->is_text][DSS_DONOR];
  m->recipe.donor = any_named ? dss_draw(odds, &m->random, DSS_DONOR_KINDS) : DSS_RANDOM_DONOR;
  return (enum dss_donor_kind)m->recipe.donor;
}

/* A short input drowns under a tall stack, so it gets one edit for four bytes at most, or two. */
static unsigned dss_heights_for(size_t size) {
  unsigned heights = 2;
  while (heights < DSS_HEIGHTS && (size_t)4 << heights <= size) heights++;
  return heights;
}

struct dss_bytes dss_mutate(struct dss_mutator *m, struct dss_bytes donor, size_t max_size) {
  const struct dss_odds *odds = m->habits[m->is_text];
  struct dss_recipe *recipe = &m->recipe;
  memcpy(m->mutant, m->input.data, m->input.size);
  m->size = m->input.size;
  m->max_size = max_size;
  m->donor = donor;
  m->last_place = SIZE_MAX;
  recipe->mask = dss_draw(&odds[DSS_MASK], &m->random, DSS_MASKS);
  if (recipe->mask != DSS_TOWARDS_END && !m->masks[recipe->mask].count) recipe->mask = DSS_NO_MASK;
  recipe->framing = m->is_text ? DSS_FREE : dss_draw(&odds[DSS_FRAMING], &m->random, DSS_FRAMINGS);
  m->framing = recipe->framing;
  recipe->height = dss_draw(&odds[DSS_HEIGHT], &m->random, dss_heights_for(m->size));
  for (unsigned i = 0; i < 1u << recipe->height; i++) {
    recipe->edits[i] = (uint8_t)dss_draw(&odds[DSS_EDIT], &m->random, m->tokens.count ? DSS_EDITS : DSS_EDITS - 1);
    dss_edits[recipe->edits[i]].apply(m);
  }
  return dss_mutant(m);
}

/* Nobody knows which edit of a stack did it, so they share alike. */
static void dss_credit_recipe(struct dss_mutator *m, double micros, double reward) {
  struct dss_odds *odds = m->habits[m->is_text];
  const struct dss_recipe *recipe = &m->recipe;
  unsigned edits = 1u << recipe->height;
  dss_credit(&odds[DSS_MASK], recipe->mask, micros, reward);
  dss_credit(&odds[DSS_HEIGHT], recipe->height, micros, reward);
  dss_credit(&odds[DSS_FRAMING], recipe->framing, micros, reward);
  dss_credit(&odds[DSS_DONOR], recipe->donor, micros, reward);
  for (unsigned i = 0; i < edits; i++) dss_credit(&odds[DSS_EDIT], recipe->edits[i], micros / edits, reward / edits);
}

void dss_note_run(struct dss_mutator *m, uint64_t micros) {
  dss_credit_recipe(m, (double)dss_smaller(micros, DSS_LONGEST_CHARGE), 0);
}

void dss_note_find(struct dss_mutator *m, uint32_t entry, bool has_new_edge) {
  double reward = dss_reward_of_find(has_new_edge);
  size_t head = 0;
  while (head < dss_smaller(m->input.size, m->size) && m->input.data[head] == m->mutant[head]) head++;
  dss_credit_recipe(m, 0, reward);
  dss_remember_find(m, entry, head, reward);
  dss_learn_lesson(m, head);
}
