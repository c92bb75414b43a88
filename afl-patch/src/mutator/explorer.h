/* An explorer fuzzes a small part of a stalled fuzzer's queue as if that were all, with a cleared map
 * and a mutator that knows nothing. It reaches the fuzzer's edges again by other inputs, and some of
 * those lead further. What it keeps are stepping stones, which only it sees. The fuzzer runs its
 * mutants, and judges them like any other.
 *
 * A caller runs random entries for as long as dss_needs_seed. Then it repeats dss_advance_explorer,
 * dss_explorers_mutant and dss_judge_mutant until dss_is_spent.
 *
 * clients/internal/mutate has the same in Go, with the reasons for its constants. Times are kept in
 * nanoseconds, as they are there, so that both round alike. */
#ifndef DSS_EXPLORER_H
#define DSS_EXPLORER_H

#include "mutator.h"

enum { DSS_NANOS_IN_MICRO = 1000, DSS_NANOS_IN_MS = 1000 * 1000 };

/* terrain.c: the explorer's own map, with what it has seen of each edge and how much it has fuzzed there. */

struct dss_terrain {
  size_t size;
  uint8_t *seen;    /* the classes of hit count */
  uint8_t *holders; /* the stones that hit it, until it is common */
  uint64_t *efforts;
  uint32_t *rare, *news; /* scratch */
};

/* What a stone's trace has added to the terrain. */
struct dss_footprint {
  uint32_t *rare; /* the edges that were not yet common; its memory also holds the news */
  uint32_t *news; /* the words that no earlier stone had */
  size_t rare_count, news_count;
  bool has_new_edge;
};

/* Sums over a stone's rare edges. All common edges count as one. */
struct dss_prospects {
  double squared_freshness; /* of 1 / effort squared */
  double unreached;         /* of the unhit edges in each one's vicinity / effort */
};

/* These two return false if memory is short. */
DSS_PRIVATE bool dss_new_terrain(struct dss_terrain *terrain, size_t size);
DSS_PRIVATE bool dss_add_footprint(struct dss_terrain *terrain, struct dss_map map, struct dss_footprint *footprint);
DSS_PRIVATE void dss_free_terrain(struct dss_terrain *terrain);
DSS_PRIVATE bool dss_has_news(const struct dss_terrain *terrain, struct dss_map map);
/* Whether a run has hit each edge of the news at least about as often. */
DSS_PRIVATE bool dss_keeps_news(const struct dss_footprint *footprint, struct dss_map map);
DSS_PRIVATE void dss_charge_edges(struct dss_terrain *terrain, const struct dss_footprint *footprint, uint64_t effort);
DSS_PRIVATE struct dss_prospects dss_survey(const struct dss_terrain *terrain, const struct dss_footprint *footprint,
                                            uint64_t spent);

/* explorer.c */

/* An input that has shown the explorer something new. */
struct dss_stone {
  struct dss_bytes input;
  uint32_t parent; /* itself, for a seed */
  struct dss_footprint footprint;
  uint64_t run_time;
  uint64_t runs, spent; /* of its mutants */
  uint64_t reviewed_in; /* the number of a round */
};

struct dss_ranked {
  double promise;
  uint32_t stone;
};

/* A stone's turn. */
struct dss_stones_round {
  uint64_t number; /* counted from 1 */
  uint32_t stone;
  uint64_t limit, spent, steps;
  struct dss_bytes donor;
  struct dss_bytes shorter; /* a mutant that has all the stone's news, and takes its place at the end */
};

struct dss_explorer {
  struct dss_mutator *mutator;
  const struct dss_mutator *lender; /* of the constants and the tokens */
  struct dss_terrain terrain;
  struct dss_stone *stones;
  struct dss_ranked *order; /* a heap */
  uint32_t count, capacity;
  size_t size; /* of the stones' inputs, as they came */
  bool lacks_memory;

  size_t seeds_wanted;
  uint64_t patience, quiet; /* in mutants */
  uint64_t runs, spent;
  struct dss_stones_round round;
};

/* Returns NULL if memory is short. The lender must outlast it. The fuzzer has so many entries queued,
 * and has had so many explorers earlier. */
DSS_PRIVATE struct dss_explorer *dss_new_explorer(const struct dss_mutator *lender, uint64_t seed, size_t map_size,
                                                  size_t queued, uint64_t earlier);
DSS_PRIVATE void dss_free_explorer(struct dss_explorer *x);
DSS_PRIVATE bool dss_needs_seed(const struct dss_explorer *x);
/* Whether it has stalled in its turn, or has no more room. */
DSS_PRIVATE bool dss_is_spent(const struct dss_explorer *x);
/* Aims at the most promising stone if the round is over. */
DSS_PRIVATE void dss_advance_explorer(struct dss_explorer *x);
/* As dss_mutate. No seed may have been longer than max_size. */
DSS_PRIVATE struct dss_bytes dss_explorers_mutant(struct dss_explorer *x, size_t max_size);
/* These two take the map of a run, which has no bytes if the run has failed. */
DSS_PRIVATE void dss_add_seed(struct dss_explorer *x, struct dss_bytes input, struct dss_map map, uint64_t micros);
DSS_PRIVATE void dss_judge_mutant(struct dss_explorer *x, struct dss_map map, uint64_t micros);

#endif
