/* An explorer's own coverage map. */
#include "explorer.h"

enum {
  DSS_COMMON = 64,
  DSS_VICINITY = 4,
  DSS_EFFORT_OF_ARRIVAL = 40 * DSS_NANOS_IN_MS,
  DSS_WORN_EFFORT = 300 * DSS_NANOS_IN_MS,
};

bool dss_new_terrain(struct dss_terrain *terrain, size_t size) {
  *terrain = (struct dss_terrain){
      .size = size,
      .seen = calloc(size, sizeof *terrain->seen),
      .holders = calloc(size, sizeof *terrain->holders),
      .efforts = calloc(size, sizeof *terrain->efforts),
      .rare = calloc(size, sizeof *terrain->rare),
      .news = calloc(size, sizeof *terrain->news),
  };
  return terrain->seen && terrain->holders && terrain->efforts && terrain->rare && terrain->news;
}

void dss_free_terrain(struct dss_terrain *terrain) {
  free(terrain->seen);
  free(terrain->holders);
  free(terrain->efforts);
  free(terrain->rare);
  free(terrain->news);
}

typedef uint8_t dss_lanes __attribute__((vector_size(16)));

static bool dss_any_lane(dss_lanes lanes) {
  uint64_t halves[2];
  memcpy(halves, &lanes, sizeof halves);
  return halves[0] | halves[1];
}

/* Turns hit counts into the bits of their classes. Each bound that a count reaches doubles its bit. */
static dss_lanes dss_classes_of_counts(dss_lanes c) {
  return (dss_lanes)(((c >= 1) & 1) + ((c >= 2) & 1) + ((c >= 3) & 2) + ((c >= 4) & 4) + ((c >= 8) & 8) + ((c >= 16) & 16) +
                     ((c >= 32) & 32)) + (dss_lanes)((c >= 128) & 64);
}

/* This is the only work that most runs need. */
bool dss_has_news(const struct dss_terrain *terrain, struct dss_map map) {
  dss_lanes hits, seen, news = {0};
  size_t edge = map.first;
  for (; edge + sizeof hits <= map.size; edge += sizeof hits) {
    memcpy(&hits, map.bytes + edge, sizeof hits);
    if (!dss_any_lane(hits)) continue;
    memcpy(&seen, terrain->seen + edge, sizeof seen);
    news |= (map.raw ? dss_classes_of_counts(hits) : hits) & ~seen;
  }
  for (; edge < map.size; edge++) {
    uint8_t last = map.bytes[edge];
    if (last && !(terrain->seen[edge] >> dss_class_in(map, last) & 1)) return true;
  }
  return dss_any_lane(news);
}

bool dss_keeps_news(const struct dss_footprint *footprint, struct dss_map map) {
  for (size_t i = 0; i < footprint->news_count; i++) {
    uint8_t hits = map.bytes[footprint->news[i] >> 3];
    if (!hits || dss_class_in(map, hits) < (footprint->news[i] & 7)) return false;
  }
  return true;
}

bool dss_add_footprint(struct dss_terrain *terrain, struct dss_map map, struct dss_footprint *footprint) {
  struct dss_footprint f = {0};
  for (size_t edge = map.first; edge < map.size; edge++) {
    uint8_t hits = map.bytes[edge], *holders = &terrain->holders[edge];
    if (!hits) continue;
    unsigned class = dss_class_in(map, hits);
    if (!(terrain->seen[edge] >> class & 1)) terrain->news[f.news_count++] = (uint32_t)edge << 3 | class;
    terrain->seen[edge] |= (uint8_t)(1 << class);
    f.has_new_edge |= !*holders;
    if (*holders < DSS_COMMON) terrain->rare[f.rare_count++] = (uint32_t)edge;
    if (*holders <= DSS_COMMON) ++*holders;
  }
  f.rare = calloc(f.rare_count + f.news_count + 1, sizeof *f.rare);
  if (!f.rare) return false;
  memcpy(f.rare, terrain->rare, f.rare_count * sizeof *f.rare);
  f.news = memcpy(f.rare + f.rare_count, terrain->news, f.news_count * sizeof *f.news);
  dss_charge_edges(terrain, &f, DSS_EFFORT_OF_ARRIVAL);
  *footprint = f;
  return true;
}

void dss_charge_edges(struct dss_terrain *terrain, const struct dss_footprint *footprint, uint64_t effort) {
  for (size_t i = 0; i < footprint->rare_count; i++) terrain->efforts[footprint->rare[i]] += effort;
}

static unsigned dss_unhit_beside(const struct dss_terrain *terrain, size_t edge) {
  unsigned unhit = 0;
  size_t end = dss_smaller(edge + DSS_VICINITY + 1, terrain->size);
  for (size_t other = dss_minus(edge, DSS_VICINITY); other < end; other++) unhit += !terrain->holders[other];
  return unhit;
}

struct dss_prospects dss_survey(const struct dss_terrain *terrain, const struct dss_footprint *footprint, uint64_t spent) {
  const double second = 1000.0 * DSS_NANOS_IN_MS;
  double worn = second / (double)(DSS_COMMON * (spent + DSS_WORN_EFFORT));
  struct dss_prospects prospects = {worn * worn, 2 * DSS_VICINITY * worn};
  for (size_t i = 0; i < footprint->rare_count; i++) {
    uint32_t edge = footprint->rare[i];
    if (terrain->holders[edge] > DSS_COMMON) continue;
    double fresh = second / (double)terrain->efforts[edge];
    prospects.squared_freshness += fresh * fresh;
    prospects.unreached += fresh * dss_unhit_beside(terrain, edge);
  }
  return prospects;
}
