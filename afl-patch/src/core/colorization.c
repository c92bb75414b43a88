/* Lets CmpLog's colorization go on where it was interrupted.
 *
 * Each of its steps changes every byte in one range of the input. If the trace
 * stays the same the change is kept; otherwise it is undone, and the halves of the
 * range are tried later. AFL always starts from the top, so we note what became of
 * each range, and answer the same questions again without running the target. */
#include "core.h"

struct dss_colors {
  size_t size;
  uint8_t *original;
  uint8_t *kept;    /* the original with every change that was ever kept */
  uint8_t *settled; /* AFL's buffer as it was before the latest step */
  uint8_t *tried;   /* the latest step's bytes, from `start` up to `end` */
  size_t start, end;
  bool recalling; /* no step has been run since the first, so the map is the original's */
  /* By the start of a range whose change was undone: the end of the shortest, or 0. */
  uint32_t undone_until[];
};

size_t dss_colors_memory(const struct dss_colors *colors) { return colors ? 8 * colors->size : 0; }

static struct dss_colors *dss_new_colors(struct dss_bytes input) {
  struct dss_colors *colors = calloc(1, sizeof *colors + 8 * input.size);
  if (!colors) return NULL;
  colors->size = input.size;
  colors->original = (uint8_t *)(colors->undone_until + input.size);
  colors->kept = colors->original + input.size;
  colors->settled = colors->kept + input.size;
  colors->tried = colors->settled + input.size;
  memcpy(colors->original, input.data, input.size);
  memcpy(colors->kept, input.data, input.size);
  return colors;
}

struct dss_colors *dss_begin_colors(struct dss_colors *earlier, struct dss_bytes input) {
  struct dss_colors *colors = earlier;
  if (!earlier || earlier->size != input.size || memcmp(earlier->original, input.data, input.size) != 0) {
    free(earlier);
    colors = dss_new_colors(input);
    if (!colors) return NULL;
  }
  memcpy(colors->settled, input.data, input.size);
  colors->start = 0;
  colors->end = 0;
  colors->recalling = true;
  return colors;
}

/* A change was kept if all of it is still there, for a next step within the same
 * range takes only half. */
static void dss_learn_from_last_step(struct dss_colors *colors, const uint8_t *bytes) {
  size_t start = colors->start;
  size_t length = colors->end - start;
  if (!length) return;
  if (memcmp(bytes + start, colors->tried + start, length) == 0) {
    memcpy(colors->settled + start, bytes + start, length);
    memcpy(colors->kept + start, bytes + start, length);
  } else if (!colors->recalling) {
    uint32_t *until = &colors->undone_until[start];
    if (!*until || colors->end < *until) *until = (uint32_t)colors->end;
  }
}

static void dss_find_range(struct dss_colors *colors, const uint8_t *bytes) {
  colors->start = dss_next_difference(bytes, colors->settled, 0, colors->size);
  colors->end = colors->start;
  for (size_t at = colors->start; at < colors->size; at = dss_next_difference(bytes, colors->settled, at, colors->size)) {
    while (at < colors->size && bytes[at] != colors->settled[at]) at++;
    colors->end = at;
  }
}

static enum dss_answer dss_answer_for_range(const struct dss_colors *colors, const uint8_t *bytes) {
  if (!colors->recalling || colors->start == colors->end) return DSS_UNANSWERED;
  uint32_t until = colors->undone_until[colors->start];
  if (until && until <= colors->end) return DSS_OTHER_TRACE;
  for (size_t at = colors->start; at < colors->end; at++)
    if (bytes[at] != colors->original[at] && colors->kept[at] == colors->original[at]) return DSS_UNANSWERED;
  return DSS_SAME_TRACE;
}

enum dss_answer dss_recall_colors(struct dss_colors *colors, uint8_t *bytes) {
  dss_learn_from_last_step(colors, bytes);
  dss_find_range(colors, bytes);
  enum dss_answer answer = dss_answer_for_range(colors, bytes);
  size_t start = colors->start;
  size_t length = colors->end - start;
  /* AFL draws new bytes each time, but the answer holds only for those that were run. */
  if (answer == DSS_SAME_TRACE) memcpy(bytes + start, colors->kept + start, length);
  memcpy(colors->tried + start, bytes + start, length);
  colors->recalling = answer != DSS_UNANSWERED;
  return answer;
}
