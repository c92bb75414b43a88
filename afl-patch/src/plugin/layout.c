/* Finds fields in afl-fuzz's state, by the values that they must hold before the
 * dry run. Nothing is written unless each group matched in exactly one place. */
#include "plugin.h"

#include <signal.h>

enum {
  SEARCHED = 32 << 10,
  LARGEST_GROUP = sizeof(struct afl_stage),
  FLAGS_BEFORE_SKIP_REQUEST = 64,
  WORDS_BEFORE_DICTIONARY = 8, /* at most, after the queue */
  LONGEST_TOKEN = 128,
};

static bool peek_entry(const struct probe *probe, const struct afl_queue *queue, uint32_t id, struct afl_entry *entry) {
  const struct afl_entry *address;
  return peek(probe, queue->entries + id, &address, sizeof address) && peek(probe, address, entry, sizeof *entry) &&
         entry->id == id;
}

/* Returns the number of entries, or 0 if this is not a queue that holds the path. */
static uint32_t match_queue(const struct probe *probe, const struct afl_queue *queue, const char *path) {
  struct afl_entry entry, newest;
  if (!queue->first || queue->current || !queue->entries || !peek(probe, queue->newest, &newest, sizeof newest)) return 0;
  if (!peek_entry(probe, queue, newest.id, &entry) || entry.path != newest.path) return 0;
  if (newest.path == path) return newest.id + 1;
  for (uint32_t id = 0; id < newest.id && peek_entry(probe, queue, id, &entry); id++)
    if (entry.path == path) return newest.id + 1;
  return 0;
}

static bool match_counters(const struct afl_counters *counters, uint32_t queued) {
  struct afl_counters fresh = {.queued = queued, .at_start = queued, .unfuzzed = queued, .havoc_divisor = 1};
  /* A resumed queue brings these along. */
  fresh.variable = (uint32_t)dss_smaller(counters->variable, queued);
  fresh.max_depth = counters->max_depth;
  return memcmp(counters, &fresh, sizeof fresh) == 0;
}

static bool match_stage(const struct probe *probe, const struct afl_stage *stage) {
  char name[sizeof "init"];
  return stage->splice_partner == -1 && !stage->peer && !stage->step && !stage->steps &&
         peek(probe, stage->name, name, sizeof name) && memcmp(name, "init", sizeof name) == 0;
}

static bool match_groups(struct layout *afl, const struct probe *probe, uint8_t *state, struct dss_bytes copy, const char *path) {
  unsigned queues = 0, counters = 0, stages = 0;
  uint32_t queued = 0;
  for (size_t at = 0; at + LARGEST_GROUP <= SEARCHED && at < copy.size; at += sizeof(void *)) {
    uint32_t entries = match_queue(probe, (void *)(copy.data + at), path);
    if (entries) {
      queues++;
      queued = entries;
      afl->queue = (void *)(state + at);
    }
    if (match_stage(probe, (void *)(copy.data + at))) {
      stages++;
      afl->stage = (void *)(state + at);
    }
  }
  for (size_t at = 0; at + LARGEST_GROUP <= SEARCHED && at < copy.size; at += sizeof(uint32_t))
    if (match_counters((void *)(copy.data + at), queued)) {
      counters++;
      afl->counters = (void *)(state + at);
    }
  return queues == 1 && counters == 1 && stages == 1;
}

/* On SIGUSR1, AFL abandons the entry that it is fuzzing. The flag for that is the one
 * byte ahead of the counters that its handler sets. */
static uint8_t *find_skip_request(const struct layout *afl, uint8_t *state, const uint8_t *before) {
  struct sigaction action;
  if (sigaction(SIGUSR1, NULL, &action) != 0 || action.sa_flags & SA_SIGINFO) return NULL;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return NULL;
  action.sa_handler(SIGUSR1);

  size_t size = (size_t)((uint8_t *)afl->counters - state);
  size_t at = dss_next_difference(state, before, 0, size);
  if (at == size || state[at] != 1 || dss_next_difference(state, before, at + 1, size) != size) return NULL;
  state[at] = 0;
  return state + at;
}

bool recognise_layout(struct layout *afl, void *state, const char *first_path) {
  struct probe probe;
  if (!open_probe(&probe)) return false;
  struct dss_bytes copy;
  copy.data = copy_readable(state, SEARCHED, &copy.size);
  bool recognised = copy.data && match_groups(afl, &probe, state, copy, first_path);
  if (recognised) afl->skip_request = find_skip_request(afl, state, copy.data);
  else *afl = (struct layout){0};
  close_probe(&probe);
  free(copy.data);
  return recognised;
}

static bool match_dictionary(const struct probe *probe, const struct afl_dictionary *address) {
  struct afl_dictionary dictionary;
  if (!peek(probe, address, &dictionary, sizeof dictionary)) return false;
  struct afl_token token = {.size = 1};
  uint8_t bytes[LONGEST_TOKEN];
  for (uint32_t i = 0; i < dictionary.count; i++) {
    uint32_t shortest = token.size;
    if (!peek(probe, dictionary.tokens + i, &token, sizeof token)) return false;
    if (token.size < shortest || token.size > LONGEST_TOKEN || !peek(probe, token.data, bytes, token.size)) return false;
  }
  return dictionary.count > 0;
}

void find_dictionary(struct layout *afl) {
  struct probe probe;
  if (!open_probe(&probe)) return;
  void *const *words = (void *const *)(afl->queue + 1);
  for (int i = 0; i <= WORDS_BEFORE_DICTIONARY && !afl->dictionary; i++)
    if (match_dictionary(&probe, (const void *)(words + i))) afl->dictionary = (const void *)(words + i);
  close_probe(&probe);
}

bool layout_agrees_with_candidate(const struct layout *afl, const char *path) {
  uint32_t id = afl->counters->current;
  return id < afl->counters->queued && afl->queue->current == afl->queue->entries[id] &&
         afl->queue->current->path == path && afl->queue->current->id == id;
}

/* The flag is in the same run as the skip request, which begins at a word with
 * havoc's stacking power, two other flags and this one. */
uint8_t *find_mutator_only_flag(const struct layout *afl, const void *state) {
  if (!afl->skip_request || afl->skip_request - (const uint8_t *)state < FLAGS_BEFORE_SKIP_REQUEST + 4) return NULL;
  uint8_t *word = afl->skip_request - (uintptr_t)afl->skip_request % 4;
  uint8_t *found = NULL;
  for (uint8_t *at = word - FLAGS_BEFORE_SKIP_REQUEST; at < word; at += 4) {
    if (at[0] < 2 || at[0] > 8 || at[1] > 1 || at[2] > 1 || at[3] != 1) continue;
    if (found) return NULL;
    found = at + 3;
  }
  return found;
}
