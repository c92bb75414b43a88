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

void dss_credit(struct dss_odds *odds, unsigned choice, double micros, double reward) {
  odds->choices[choice].micros += micros;
  odds->choices[choice].reward += reward;
}

struct dss_totals {
  double micros;
  double rate; /* the average reward for a microsecond */
};

static struct dss_totals dss_totals_of(const struct dss_odds *odds) {
  double micros = 1;
  double reward = 0;
  for (unsigned i = 0; i < odds->count; i++) {
    micros += odds->choices[i].micros;
    reward += odds->choices[i].reward;
  }
  return (struct dss_totals){micros, reward / micros};
}

/* A peer's evidence is held against its own average, since its build may be much slower. */
void dss_borrow_evidence(struct dss_odds *odds, const struct dss_odds *peer) {
  double rate = dss_totals_of(peer).rate;
  for (unsigned i = 0; i < peer->count; i++) {
    odds->choices[i].peers.found += peer->choices[i].reward;
    odds->choices[i].peers.expected += peer->choices[i].micros * rate;
  }
}

static double dss_weight_of(const struct dss_choice *choice, double average_rate) {
  double found = choice->reward + choice->peers.found + DSS_IMAGINED_FINDS;
  double luck = found / (choice->micros * average_rate + choice->peers.expected + DSS_IMAGINED_FINDS);
  if (luck > DSS_LUCK_BOUND) luck = DSS_LUCK_BOUND;
  if (luck < 1.0 / DSS_LUCK_BOUND) luck = 1.0 / DSS_LUCK_BOUND;
  return choice->prior * luck * luck;
}

void dss_update_odds(struct dss_odds *odds, const float *nearby) {
  /* The whole target's evidence counts for so many nearby finds, and those for at most so many. */
  const double general_worth = 1.5, most_nearby = 4;
  struct dss_totals totals = dss_totals_of(odds);
  double weights = 0;
  double found_nearby = 0;
  for (unsigned i = 0; i < odds->count; i++) {
    weights += dss_weight_of(&odds->choices[i], totals.rate);
    if (nearby) found_nearby += nearby[i];
  }
  double general_scale = general_worth / weights;
  double nearby_scale = found_nearby > most_nearby ? most_nearby / found_nearby : 1;

  double bound = 0;
  for (unsigned i = 0; i < odds->count; i++) {
    struct dss_choice *choice = &odds->choices[i];
    bound += dss_weight_of(choice, totals.rate) * general_scale + (nearby ? nearby[i] * nearby_scale : 0);
    choice->bound = bound;
    if (totals.micros < DSS_MEMORY_SPAN) continue;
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
