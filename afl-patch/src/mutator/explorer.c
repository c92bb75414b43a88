/* Keeps an explorer's stones, and chooses among them. */
#include "explorer.h"

#include <float.h>

enum {
  DSS_PART_SHARE = 32,
  DSS_SMALLEST_PART = 2,
  DSS_LARGEST_PART = 100,
  DSS_EXPLORER_BYTES = 32 << 20,
  DSS_FIRST_PATIENCE = 200000,
  DSS_SLOW_TIMES = 25,
  DSS_RUN_FLOOR = 30 * DSS_NANOS_IN_MICRO,
  DSS_FIRST_ROUND = 15 * DSS_NANOS_IN_MS,
  DSS_LONGEST_ROUND = 1000 * DSS_NANOS_IN_MS,
  DSS_STONE_PARTNERS = 8,
  DSS_PIONEER_FACTOR = 64,
};

struct dss_explorer *dss_new_explorer(const struct dss_mutator *lender, uint64_t seed, size_t map_size, size_t queued,
                                      uint64_t earlier) {
  struct dss_explorer *x = calloc(1, sizeof *x);
  if (!x) return NULL;
  x->mutator = dss_new_mutator(seed);
  if (!x->mutator || !dss_new_terrain(&x->terrain, map_size)) {
    dss_free_explorer(x);
    return NULL;
  }
  x->lender = lender;
  x->mutator->constants = lender->constants;
  x->seeds_wanted = dss_smaller(queued / DSS_PART_SHARE, DSS_LARGEST_PART);
  if (x->seeds_wanted < DSS_SMALLEST_PART) x->seeds_wanted = DSS_SMALLEST_PART;
  x->patience = DSS_FIRST_PATIENCE * (2 + earlier) / 2;
  return x;
}

void dss_free_explorer(struct dss_explorer *x) {
  if (!x) return;
  if (x->mutator) x->mutator->constants.words = x->mutator->tokens = (struct dss_words){0}; /* the lender's */
  dss_free_mutator(x->mutator);
  dss_free_terrain(&x->terrain);
  for (uint32_t i = 0; i < x->count; i++) {
    free(x->stones[i].input.data);
    free(x->stones[i].footprint.rare);
  }
  free(x->stones);
  free(x->order);
  free(x->round.shorter.data);
  free(x);
}

bool dss_needs_seed(const struct dss_explorer *x) { return x->seeds_wanted && x->size < DSS_EXPLORER_BYTES / 4; }

bool dss_is_spent(const struct dss_explorer *x) {
  return !dss_needs_seed(x) && (!x->count || x->quiet >= x->patience || x->size >= DSS_EXPLORER_BYTES || x->lacks_memory);
}

static bool dss_comes_before(struct dss_ranked a, struct dss_ranked b) {
  return a.promise > b.promise || (a.promise == b.promise && a.stone < b.stone);
}

static void dss_rise(struct dss_ranked *heap, size_t at, struct dss_ranked ranked) {
  for (; at && dss_comes_before(ranked, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = ranked;
}

static void dss_sink_top(struct dss_ranked *heap, size_t count) {
  struct dss_ranked ranked = heap[0];
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count && dss_comes_before(heap[child + 1], heap[child])) child++;
    if (!dss_comes_before(heap[child], ranked)) break;
    heap[at] = heap[child];
  }
  heap[at] = ranked;
}

static bool dss_make_room_for_stone(struct dss_explorer *x) {
  if (x->count < x->capacity) return true;
  uint32_t capacity = 2 * x->capacity + 256;
  struct dss_stone *stones = realloc(x->stones, capacity * sizeof *stones);
  if (stones) x->stones = stones;
  struct dss_ranked *order = realloc(x->order, capacity * sizeof *order);
  if (order) x->order = order;
  if (stones && order) x->capacity = capacity;
  return stones && order;
}

/* Returns NULL if memory is short. */
static const struct dss_stone *dss_keep_stone(struct dss_explorer *x, struct dss_bytes input, uint32_t parent,
                                              struct dss_map map, uint64_t took) {
  struct dss_stone stone = {.input = dss_duplicate(input), .parent = parent, .run_time = took};
  if (!stone.input.size || !dss_make_room_for_stone(x) || !dss_add_footprint(&x->terrain, map, &stone.footprint)) {
    free(stone.input.data);
    x->lacks_memory = true;
    return NULL;
  }
  x->size += input.size;
  dss_rise(x->order, x->count, (struct dss_ranked){DBL_MAX, x->count});
  x->stones[x->count] = stone;
  return &x->stones[x->count++];
}

void dss_add_seed(struct dss_explorer *x, struct dss_bytes input, struct dss_map map, uint64_t micros) {
  uint64_t took = micros * DSS_NANOS_IN_MICRO;
  x->seeds_wanted--;
  x->runs++;
  x->spent += took + DSS_RUN_FLOOR;
  if (map.bytes && input.size && dss_has_news(&x->terrain, map)) dss_keep_stone(x, input, x->count, map, took);
}

static double dss_promise_of(const struct dss_explorer *x, uint32_t index) {
  const struct dss_stone *s = &x->stones[index];
  struct dss_prospects p = dss_survey(&x->terrain, &s->footprint, s->spent);
  double spent = (double)(DSS_FIRST_ROUND + s->spent);
  double run_time = s->runs ? (double)s->spent / (double)s->runs : (double)(DSS_RUN_FLOOR + s->run_time);
  double promise = p.unreached * p.unreached * p.unreached * p.squared_freshness /
                   (spent * spent * spent * spent * run_time * run_time * (double)s->input.size);
  return s->footprint.has_new_edge && s->parent != index ? DSS_PIONEER_FACTOR * promise : promise;
}

static void dss_end_stones_round(struct dss_explorer *x) {
  struct dss_stone *stone = &x->stones[x->round.stone];
  dss_charge_edges(&x->terrain, &stone->footprint, x->round.spent);
  if (!x->round.shorter.size) return;
  free(stone->input.data);
  stone->input = x->round.shorter;
}

static void dss_aim_at_stone(struct dss_explorer *x, uint32_t index) {
  struct dss_neighbourhood near = {.count = 1, .entries = {index}, .inputs = {x->stones[index].input}};
  uint32_t other = x->stones[index].parent;
  for (size_t i = 0, bytes = 0; i < DSS_STONE_PARTNERS; i++, other = (uint32_t)dss_below(x->mutator, x->count)) {
    if (other == index || bytes >= DSS_PARTNER_BYTES) continue;
    bytes += x->stones[other].input.size;
    near.entries[near.count] = other;
    near.inputs[near.count++] = x->stones[other].input;
  }
  dss_set_input(x->mutator, &near);
}

void dss_advance_explorer(struct dss_explorer *x) {
  if (x->round.spent < x->round.limit) return;
  dss_end_stones_round(x);
  uint64_t number = x->round.number + 1;
  for (struct dss_ranked *top = x->order; x->stones[top->stone].reviewed_in != number;) {
    x->stones[top->stone].reviewed_in = number;
    top->promise = dss_promise_of(x, top->stone);
    dss_sink_top(x->order, x->count);
  }
  uint32_t best = x->order->stone;
  uint64_t limit = dss_smaller(DSS_FIRST_ROUND + x->stones[best].spent / 2, DSS_LONGEST_ROUND);
  x->round = (struct dss_stones_round){.number = number, .stone = best, .limit = limit};
  dss_aim_at_stone(x, best);
}

struct dss_bytes dss_explorers_mutant(struct dss_explorer *x, size_t max_size) {
  x->mutator->tokens = x->lender->tokens; /* which may have grown, and moved */
  if (x->round.steps++ % DSS_STEPS_PER_DONOR == 0) {
    dss_draw_donor(x->mutator, false);
    x->round.donor = x->stones[dss_below(x->mutator, x->count)].input;
  }
  return dss_mutate(x->mutator, x->round.donor, max_size);
}

void dss_judge_mutant(struct dss_explorer *x, struct dss_map map, uint64_t micros) {
  struct dss_stone *parent = &x->stones[x->round.stone];
  uint64_t took = micros * DSS_NANOS_IN_MICRO, cost = took + DSS_RUN_FLOOR;
  bool is_slow = took > DSS_SLOW_TIMES * x->spent / x->runs;
  parent->runs++;
  parent->spent += cost;
  x->runs++;
  x->spent += cost;
  x->round.spent += cost;
  x->quiet++;
  dss_note_run(x->mutator, micros);
  if (!map.bytes || is_slow) return;

  struct dss_bytes mutant = dss_mutant(x->mutator), *shorter = &x->round.shorter;
  if (dss_has_news(&x->terrain, map)) {
    const struct dss_stone *find = dss_keep_stone(x, mutant, x->round.stone, map, took);
    if (!find) return;
    dss_note_find(x->mutator, x->count - 1, find->footprint.has_new_edge);
    if (find->footprint.has_new_edge) x->quiet = 0;
  } else if (mutant.size < (shorter->size ? shorter->size : parent->input.size) && dss_keeps_news(&parent->footprint, map)) {
    free(shorter->data);
    *shorter = dss_duplicate(mutant);
  }
}
