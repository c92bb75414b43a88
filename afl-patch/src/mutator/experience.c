/* What has paid on a seed tends to pay on its neighbours: the same edits, the same heights
 * of stack, the same places. So each entry remembers how its finds were made, and a pick
 * draws on its own memories and its partners'. */
#include "mutator.h"

enum { DSS_BEFORE_FIND = 2, DSS_AROUND_FIND = 8 }; /* offsets of the mask */

/* A memory halves in ten rounds that draw on it, or a plateau would repeat it for ever. */
static const float dss_fading = 0.93f;

/* Returns NULL if memory is short. The pointer holds until the next call. */
static struct dss_experience *dss_experience_of(struct dss_mutator *m, uint32_t entry) {
  if (entry >= m->experience_count) {
    size_t count = 2 * (size_t)entry + 1;
    struct dss_experience *grown = realloc(m->experiences, count * sizeof *grown);
    if (!grown) return NULL;
    memset(grown + m->experience_count, 0, (count - m->experience_count) * sizeof *grown);
    m->experiences = grown;
    m->experience_count = count;
  }
  return &m->experiences[entry];
}

static void dss_remember_place(struct dss_experience *experience, size_t at) {
  experience->places[experience->place_count++ % DSS_REMEMBERED_PLACES] = (uint32_t)at;
}

void dss_remember_find(struct dss_mutator *m, uint32_t find, size_t at, double reward) {
  struct dss_experience *experience = dss_experience_of(m, find);
  if (experience) dss_remember_place(experience, at);

  experience = dss_experience_of(m, m->entry);
  if (!experience) return;
  dss_remember_place(experience, at);
  const struct dss_recipe *recipe = &m->recipe;
  unsigned edits = 1u << recipe->height;
  experience->rewards.masks[recipe->mask] += (float)reward;
  experience->rewards.framings[recipe->framing] += (float)reward;
  experience->rewards.donors[recipe->donor] += (float)reward;
  experience->rewards.heights[recipe->height] += (float)reward;
  for (unsigned i = 0; i < edits; i++) experience->rewards.edits[recipe->edits[i]] += (float)(reward / edits);
}

static void dss_add_and_fade(float *sums, float *rewards, size_t count) {
  for (size_t i = 0; i < count; i++) {
    sums[i] += rewards[i];
    rewards[i] *= dss_fading;
  }
}

static void dss_mask_places(struct dss_mask *mask, const struct dss_experience *experience, size_t input_size) {
  for (size_t i = 0; i < dss_smaller(experience->place_count, DSS_REMEMBERED_PLACES); i++) {
    size_t first = dss_minus(experience->places[i], DSS_BEFORE_FIND);
    for (size_t at = first; at < first + DSS_AROUND_FIND && at <= input_size; at++)
      mask->offsets[mask->count++] = (uint32_t)at;
  }
}

struct dss_rewards dss_recall_finds(struct dss_mutator *m, const struct dss_neighbourhood *near) {
  struct dss_mask *mask = &m->masks[DSS_AROUND_FINDS];
  struct dss_rewards sums = {0};
  *mask = (struct dss_mask){malloc(near->count * DSS_REMEMBERED_PLACES * DSS_AROUND_FIND * sizeof *mask->offsets), 0};
  for (size_t i = 0; i < near->count; i++) {
    if (near->entries[i] >= m->experience_count) continue;
    struct dss_experience *experience = &m->experiences[near->entries[i]];
    dss_add_and_fade(sums.edits, experience->rewards.edits, DSS_MOST_CHOICES);
    dss_add_and_fade(sums.heights, experience->rewards.heights, DSS_HEIGHTS);
    dss_add_and_fade(sums.masks, experience->rewards.masks, DSS_MASKS);
    dss_add_and_fade(sums.framings, experience->rewards.framings, DSS_FRAMINGS);
    dss_add_and_fade(sums.donors, experience->rewards.donors, DSS_DONOR_KINDS);
    if (mask->offsets) dss_mask_places(mask, experience, near->inputs[0].size);
  }
  return sums;
}
