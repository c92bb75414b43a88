/* The plug-in for an unpatched AFL++: a custom mutator that mutates nothing. It
 * publishes traces, points AFL at the scheduler's picks, and has it run other
 * fuzzers' finds. docs/afl.md explains the whole. */
#include "dsssched.c"

#include <limits.h>
#include <sys/shm.h>

#include "turns.c"
#include "plugin_layout.c"
#include "plugin_process.c"
#include "plugin_traces.c"

#define EXPORTED __attribute__((visibility("default")))
#define USE_THE_PATCH "; `dsssched afl patch` steers without guessing"

/* How long offered inputs wait before a havoc stage is cut short for them. */
enum { OFFER_PATIENCE = DSS_SECOND / 2 };

static struct {
  void *state;
  bool announced, fuzzing; /* the first entry has been; the dry run is over */
  uint32_t observed;       /* while only observing, the number for the next find */

  uint32_t hidden_favourites;
  bool cursor_parked;
  bool ran, confirmed;   /* since the last offer: an execution; the custom stage */

  bool offer_is_next, offer_ran_last;
  uint64_t offers_due;
} plugin;

static void only_observe(const char *reason) {
  dss_end_turn(DSS_ABANDONED);
  if (afl.queue) plugin.observed = afl.counters->queued;
  afl.queue = NULL;
  afl.stage = NULL;
  dss_observe(dss_client, reason);
}

/* Points AFL at an entry, ahead of its lottery. An offer that loses the lottery
 * is followed by another, and we point again. */
static void redirect(uint32_t id) {
  afl.queue->current = afl.queue->entries[id];
  afl.counters->current = id;

  /* While favourites are pending the lottery takes a hundred offers, and AFL++
   * 4.09 to 4.20 gives new entries no energy. */
  plugin.hidden_favourites = afl.counters->pending_favourites;
  afl.counters->pending_favourites = 0;

  /* Walking in order, AFL would count a cycle, and sync, for each lottery that
   * the last entry loses. */
  if (!fuzzer.sequential) return;
  uint32_t next = id + 1;
  while (next < afl.counters->queued && afl.queue->entries[next]->disabled) next++;
  plugin.cursor_parked = next == afl.counters->queued;
  afl.counters->current -= plugin.cursor_parked;
}

static void reveal_favourites(void) {
  if (!plugin.hidden_favourites) return;
  /* AFL may have taken one off meanwhile. Any other value is a fresh count. */
  uint32_t *pending = &afl.counters->pending_favourites;
  if (*pending == 0 || *pending == UINT32_MAX) *pending += plugin.hidden_favourites;
  plugin.hidden_favourites = 0;
}

/* The entry has won the lottery. */
static void begin_round(void) {
  reveal_favourites();
  if (plugin.cursor_parked) afl.counters->current = dss_turn.entry;
  plugin.cursor_parked = false;
  plugin.ran = true;
}

static void end_round(void) {
  reveal_favourites();
  publish_if_calibrated();
  /* One round that ends short of the custom stage may have only trimmed. A second
   * one mutated: in deterministic stages that were skipped, or in MOpt's. */
  dss_turn.false_starts += plugin.ran && !plugin.confirmed;
  if (plugin.confirmed || dss_turn.false_starts == 2) dss_end_turn(DSS_FUZZED);
  plugin.ran = plugin.confirmed = plugin.cursor_parked = false;
}

/* Another mutator may have rewritten AFL's copy of an entry, but not resized it. */
static bool is_entry(const struct afl_entry *entry, const uint8_t *bytes, size_t size) {
  struct dss_bytes file;
  if (size != entry->size) return false;
  if (fuzzer.other_mutators || dss_read_file(entry->path, DSS_MAX_INPUT, 0, &file) != 0) return true;
  bool same = file.size != size || memcmp(file.data, bytes, size) == 0; /* AFL cuts large files short */
  free(file.data);
  return same;
}

/* Offered inputs run in the custom stage, which comes before each havoc and
 * splice stage. Those lose nothing but time by ending early; the others do. */
static void hasten_offers(void) {
  uint64_t now = dss_clock(CLOCK_MONOTONIC_COARSE);
  if (!plugin.offers_due) plugin.offers_due = now + OFFER_PATIENCE;
  if (now < plugin.offers_due || !afl.stage || !plugin.confirmed) return;
  const char *stage = afl.stage->name;
  if (strncmp(stage, "havoc", 5) == 0 || strncmp(stage, "splice", 6) == 0) afl.stage->steps = afl.stage->step + 1;
}

/* The client is opened later, by the first entry: afl-showmap loads mutators too,
 * but announces none. */
EXPORTED void *afl_custom_init(void *state, unsigned seed) {
  (void)seed;
  if (plugin.state) return &fuzzer; /* listed twice: the second listing stays idle */
  plugin.state = state;
  read_command_line();
  return &plugin;
}

static bool is_active(const void *listing) { return listing == &plugin && dss_client; }

EXPORTED uint8_t afl_custom_queue_new_entry(void *listing, const char *path, const char *parent) {
  if (listing == &plugin && !plugin.announced && !fuzzer_is_patched()) {
    read_output_folder(path);
    dss_client = dss_open(fuzzer.target, fuzzer.name);
    if (!dss_client) dss_warn(&(struct dss_warning){0}, "DSSSCHED_SOCKET is not set, so the plug-in is idle");
    else if (recognise_layout(plugin.state, path)) watch.at_start = afl.counters->queued;
    else only_observe("the layout of this afl-fuzz is unknown" USE_THE_PATCH);
  }
  plugin.announced = true;
  if (!is_active(listing) || !parent) return 0;

  dss_turn.finds += !plugin.offer_ran_last;
  /* Without the layout only finds can be published: the map now holds this one's trace. */
  if (!afl.queue && attach_map())
    dss_publish(dss_client, &(struct dss_entry){.number = plugin.observed++, .path = path, .map = fuzzer.map,
                                                .map_size = fuzzer.map_size});
  return 0;
}

/* Runs before every execution, so its usual path is a few comparisons. */
EXPORTED size_t afl_custom_post_process(void *listing, uint8_t *bytes, size_t size, uint8_t **out) {
  *out = bytes;
  if (!is_active(listing)) return size;
  if (afl.queue && !plugin.ran) begin_round();
  if (afl.queue && !watch_execution()) only_observe("this afl-fuzz has no coverage map in System V shared memory");

  plugin.offer_ran_last = plugin.offer_is_next;
  plugin.offer_is_next = false;
  dss_turn.execs += !plugin.offer_ran_last;
  dss_poll(dss_client);
  if (dss_offered(dss_client)) hasten_offers();
  return size;
}

/* Always accepts: a veto costs a lap of the queue, and hangs AFL++ 4.09 and later. */
EXPORTED uint8_t afl_custom_queue_get(void *listing, const char *path) {
  if (!is_active(listing) || !afl.queue) return 1;
  if (!plugin.fuzzing) {
    plugin.fuzzing = true;
    plugin.ran = false;
    watch.seen = afl.counters->queued;
    narrow_map();
  }
  end_round();
  if (!layout_agrees_with_offer(path)) {
    only_observe("this afl-fuzz keeps its place in the queue in an unknown way" USE_THE_PATCH);
    return 1;
  }
  uint32_t id = dss_take_turn(afl.counters->current);
  if (dss_steering()) redirect(id);
  /* A round begins by repeating a calibration that failed. */
  watch_entry(afl.queue->current->calibrations ? afl.queue->current : NULL);
  return 1;
}

/* The first call of a round comes after trimming, and shows what AFL is fuzzing. */
EXPORTED uint32_t afl_custom_fuzz_count(void *listing, const uint8_t *bytes, size_t size) {
  if (!is_active(listing)) return 0;
  if (afl.queue && !plugin.confirmed) {
    begin_round();
    plugin.confirmed = true;
    if (dss_steering() && !is_entry(afl.queue->entries[dss_turn.entry], bytes, size))
      only_observe("afl-fuzz fuzzed other bytes than the pick's" USE_THE_PATCH);
    else
      dss_refresh(dss_client, afl.counters->current);
  }
  return dss_offered(dss_client);
}

EXPORTED size_t afl_custom_fuzz(void *listing, uint8_t *bytes, size_t size, uint8_t **out, uint8_t *partner,
                                size_t partner_size, size_t max_size) {
  (void)partner, (void)partner_size;
  uint8_t *input = is_active(listing) ? dss_take(dss_client, &size) : NULL;
  plugin.offers_due = 0;
  plugin.offer_is_next = input && size && size <= max_size;
  *out = plugin.offer_is_next ? input : bytes;
  return plugin.offer_is_next ? size : 0;
}

/* Its presence spares later versions from loading a splice partner for us. */
EXPORTED void afl_custom_splice_optout(void *listing) { (void)listing; }

/* AFL has freed its queue by now, so nothing here may look at it. */
EXPORTED void afl_custom_deinit(void *listing) {
  if (!is_active(listing)) return;
  dss_end_turn(plugin.confirmed || dss_turn.finds ? DSS_FUZZED : DSS_ABANDONED);
  dss_close(dss_client);
  dss_client = NULL;
  free(watch.map);
  if (fuzzer.map) shmdt(fuzzer.map);
}
