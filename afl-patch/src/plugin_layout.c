/* Finds the few private fields of afl-fuzz that the plug-in uses, by the values
 * that they must hold before the dry run. Nothing is written unless each group
 * matched in exactly one place, and the groups still agree at every offer.
 * Part of plugin.c. */

/* The start of a queue entry. */
struct afl_entry {
  const char *path;
  uint32_t size, id;
  uint8_t unused;
  uint8_t calibrations; /* begun since the last one that succeeded */
  uint8_t other_flags[8];
  uint8_t disabled;
};

enum { AFL_CALIBRATION_CHANCES = 3, AFL_MAX_INPUT = 1 << 20 };

/* Three runs of neighbouring fields in the state that afl_custom_init receives. */
struct afl_queue {
  struct afl_entry *first, *current, *newest, **entries;
};

struct afl_counters {
  uint32_t queued, variable, at_start, others[4];
  uint32_t unfuzzed, pending_favourites, skipped, depth, max_depth, more[2];
  uint32_t current, havoc_divisor;
};

struct afl_stage {
  const char *name, *short_name, *peer;
  char name_buffer[64];
  uint32_t step, steps;
  int32_t splice_partner;
};

static struct {
  struct afl_queue *queue; /* NULL unless the layout is recognised */
  struct afl_counters *counters;
  struct afl_stage *stage; /* may be NULL even so; it only serves imports and limits */
} afl;

/* Copies up to a page through a pipe, so that a wild pointer gives an error and
 * no fault. */
static bool peek(const int pipe_ends[2], const void *from, void *to, size_t size) {
  ssize_t written = write(pipe_ends[1], from, size);
  /* Read even after a failure, which in some kernels uses up a slot of the pipe. */
  return read(pipe_ends[0], to, size) == (ssize_t)size && written == (ssize_t)size;
}

static bool peek_entry(const int pipe_ends[2], const struct afl_queue *queue, uint32_t id, struct afl_entry *entry) {
  const struct afl_entry *address;
  return peek(pipe_ends, queue->entries + id, &address, sizeof address) &&
         peek(pipe_ends, address, entry, sizeof *entry) && entry->id == id && !entry->calibrations &&
         entry->disabled <= 1;
}

/* Returns the number of entries, or 0 if this is not the queue whose first
 * enabled entry has the given path. */
static uint32_t match_queue(const int pipe_ends[2], const struct afl_queue *queue, const char *path) {
  struct afl_entry entry, newest;
  if (!queue->first || queue->current || !queue->entries || !peek(pipe_ends, queue->newest, &newest, sizeof newest) ||
      !peek_entry(pipe_ends, queue, newest.id, &entry) || entry.path != newest.path)
    return 0;
  for (uint32_t id = 0; id <= newest.id && peek_entry(pipe_ends, queue, id, &entry); id++)
    if (!entry.disabled) return entry.path == path ? newest.id + 1 : 0;
  return 0;
}

static bool match_counters(const struct afl_counters *counters, uint32_t queued) {
  const struct afl_counters fresh = {
      .queued = queued, .at_start = queued, .unfuzzed = queued, .max_depth = counters->max_depth, .havoc_divisor = 1};
  return memcmp(counters, &fresh, sizeof fresh) == 0;
}

static bool match_stage(const int pipe_ends[2], const struct afl_stage *stage) {
  char name[sizeof "init"];
  return stage->splice_partner == -1 && !stage->peer && !stage->step && !stage->steps &&
         peek(pipe_ends, stage->name, name, sizeof name) && memcmp(name, "init", sizeof name) == 0;
}

/* Call this when the first entry is announced, with the very pointer. */
static bool recognise_layout(void *state, const char *first_path) {
  enum { SEARCHED = 32 << 10, STEP = 256 };
  int pipe_ends[2];
  uint8_t *copy = calloc(1, SEARCHED + STEP);
  if (!copy || pipe2(pipe_ends, O_CLOEXEC | O_NONBLOCK) != 0) {
    free(copy);
    return false;
  }
  size_t size = 0;
  while (size < SEARCHED && peek(pipe_ends, (uint8_t *)state + size, copy + size, STEP)) size += STEP;

  unsigned queues = 0, counters = 0, stages = 0;
  uint32_t queued = 0;
  for (size_t at = 0; at < size; at += sizeof(void *)) {
    uint32_t entries = match_queue(pipe_ends, (void *)(copy + at), first_path);
    if (entries) queues++, queued = entries, afl.queue = (void *)((uint8_t *)state + at);
    if (match_stage(pipe_ends, (void *)(copy + at))) stages++, afl.stage = (void *)((uint8_t *)state + at);
  }
  for (size_t at = 0; at < size; at += sizeof(uint32_t))
    if (match_counters((void *)(copy + at), queued)) counters++, afl.counters = (void *)((uint8_t *)state + at);
  close(pipe_ends[0]);
  close(pipe_ends[1]);
  free(copy);

  if (stages != 1) afl.stage = NULL;
  if (queues != 1 || counters != 1) afl.queue = NULL, afl.stage = NULL;
  return afl.queue != NULL;
}

static bool layout_agrees_with_offer(const char *path) {
  uint32_t id = afl.counters->current;
  return id < afl.counters->queued && afl.queue->current == afl.queue->entries[id] &&
         afl.queue->current->path == path && afl.queue->current->id == id;
}

static uint32_t dss_afl_queued(void) { return afl.counters->queued; }

static bool dss_afl_can_fuzz(uint32_t id) {
  const struct afl_entry *entry = afl.queue->entries[id];
  return !entry->disabled && entry->calibrations < AFL_CALIBRATION_CHANCES;
}
