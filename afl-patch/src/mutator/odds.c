/* A choice's weight is its prior times the square of its luck: what it has found, against
 * what the average choice finds in the same time. What it has found nearby comes on top. */
#include "mutator.h"

enum {
  DSS_IMAGINED_FINDS = 2, /* on either side of the luck, so that one find proves little */
  DSS_LUCK_BOUND = 3,     /* either way, so that no choice starves */
  /* What pays changes as a campaign ages, so past this much time the evidence is halved. */
  DSS_MEMORY_SPAN = 300 * DSS_SECOND,
};

/* SplitMix64. */
size_t dss_random_below(uint64_t *state, size_t bound) {
  *state += 0x9e3779b97f4a7c15;
  uint64_t z = *state;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (size_t)((z >> 32) * bound >> 32);
}

void dss_add_choice(struct dss_odds *odds, double prior) { odds->choices[odds->count++].prior = prior; }

/* Hit counts are far easier to change than edges, mostly by making the input longer. */
double dss_reward_of_find(bool has_new_edge) { return has_new_edge ? 1 : 0.1; }

/* Returns the sum of the weights. */
static double dss_weigh_choices(const struct dss_odds *odds, double micros, double *weights) {
  double reward = 0;
  for (unsigned i = 0; i < odds->count; i++) reward += odds->choices[i].reward;
  double sum = 0;
  for (unsigned i = 0; i < odds->count; i++) {
    const struct dss_choice *choice = &odds->choices[i];
    double luck = (choice->reward + DSS_IMAGINED_FINDS) / (choice->micros * reward / micros + DSS_IMAGINED_FINDS);
    if (luck > DSS_LUCK_BOUND) luck = DSS_LUCK_BOUND;
    if (luck < 1.0 / DSS_LUCK_BOUND) luck = 1.0 / DSS_LUCK_BOUND;
    weights[i] = choice->prior * luck * luck;
    sum += weights[i];
  }
  return sum;
}

void dss_update_odds(struct dss_odds *odds, const float *nearby) {
  /* The whole target's evidence counts for so many nearby finds, and those for at most so many. */
  const double general_worth = 1.5, most_nearby = 4;
  double micros = 1;
  double found_nearby = 0;
  for (unsigned i = 0; i < odds->count; i++) {
    micros += odds->choices[i].micros;
    if (nearby) found_nearby += nearby[i];
  }
  double weights[DSS_MOST_CHOICES];
  double general_scale = general_worth / dss_weigh_choices(odds, micros, weights);
  double nearby_scale = found_nearby > most_nearby ? most_nearby / found_nearby : 1;

  double bound = 0;
  for (unsigned i = 0; i < odds->count; i++) {
    struct dss_choice *choice = &odds->choices[i];
    bound += weights[i] * general_scale + (nearby ? nearby[i] * nearby_scale : 0);
    choice->bound = bound;
    if (micros < DSS_MEMORY_SPAN) continue;
    choice->micros /= 2;
    choice->reward /= 2;
  }
}

unsigned dss_draw(const struct dss_odds *odds, uint64_t *random, unsigned among) {
  const size_t tickets = 1 << 24;
  double ticket = odds->choices[among - 1].bound * (double)dss_random_below(random, tickets) / (double)tickets;
  unsigned drawn = 0;
  while (odds->choices[drawn].bound <= ticket) drawn++;
  return drawn;
}
