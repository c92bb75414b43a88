/* The plug-in for an unpatched AFL++: a custom mutator that publishes traces,
 * points AFL at the scheduler's picks, crosses them with their neighbours, and has
 * it run other fuzzers' finds. docs/afl.md explains the whole. */
#include "dsssched.c"

#include <limits.h>
#include <sys/shm.h>

#include "turns.c"
#include "plugin_layout.c"
#include "plugin_process.c"
#include "crossover.c"
#include "plugin_crossover.c"
#include "plugin_traces.c"
#include "plugin_imports.c"
#include "plugin_steering.c"

#define EXPORTED __attribute__((visibility("default")))
#define USE_THE_PATCH "; `dsssched afl patch` steers without guessing"

static struct {
  void *state;
  bool announced, fuzzing; /* the first entry has been; the dry run is over */
  uint32_t observed;       /* while only observing, the number for the next find */

  /* How far the latest offer has got. */
  enum {
    OVER,
    OFFERED,
    RUNNING,  /* it has won the lottery */
    CONFIRMED /* it has reached the custom stage, which follows trimming */
  } round;
  bool importing; /* an offered input is being run or calibrated */
} plugin;

static void only_observe(const char *reason) {
  dss_end_turn(DSS_ABANDONED);
  if (afl.queue) plugin.observed = afl.counters->queued;
  unlabel_import();
  crossover.steps_left = 0;
  afl.queue = NULL;
  afl.stage = NULL;
  dss_observe(dss_client, reason);
}

static void begin_round(void) {
  finish_redirect();
  plugin.round = RUNNING;
  dss_start_clock();
}

/* No callback marks the end of a round: it shows in the next offer, or in a sync. */
static void end_round(void) {
  reveal_favourites();
  end_imports();
  publish_if_calibrated();
  dss_stop_clock();
  crossover.steps_left = 0;
  if (plugin.round == CONFIRMED) crossover.last_round_execs = dss_turn.round.execs;
  /* One round that ends short of the custom stage may have only trimmed. A second
   * one mutated: in deterministic stages that were skipped, or in MOpt's. */
  dss_turn.false_starts += plugin.round == RUNNING;
  if (plugin.round == CONFIRMED || dss_turn.round.finds || dss_turn.false_starts == 2) dss_end_turn(DSS_FUZZED);
  plugin.round = OVER;
}

static bool is_syncing(void) { return afl.stage && strstr(afl.stage->name, "sync "); }

static void count_execution(bool is_import) {
  plugin.importing = is_import || (plugin.importing && watch.entry);
  if (plugin.importing) {
    dss_stop_clock();
  } else if (plugin.round != OVER) {
    dss_start_clock();
    dss_turn.round.execs++;
    if (dss_turn.limit && afl.stage && dss_stage_is_overdue(afl.stage->name)) afl.stage->steps = afl.stage->step + 1;
  }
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

/* The client is opened later, by the first entry: afl-showmap loads mutators too,
 * but announces none. */
EXPORTED void *afl_custom_init(void *state, unsigned seed) {
  if (plugin.state) return &fuzzer; /* listed twice: the second listing stays idle */
  plugin.state = state;
  read_command_line();
  start_crossover(seed);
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

  dss_turn.round.finds += !plugin.importing && plugin.round != OVER;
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
  if (plugin.round != OVER && is_syncing()) end_round();
  if (plugin.round == OFFERED) begin_round();
  if (afl.queue && !watch_execution()) only_observe("this afl-fuzz has no coverage map in System V shared memory");
  dss_poll(dss_client);
  count_execution(run_import(out, &size, plugin.round == RUNNING));
  return size;
}

/* Always accepts: a veto costs a lap of the queue, and hangs AFL++ 4.09 and later. */
EXPORTED uint8_t afl_custom_queue_get(void *listing, const char *path) {
  if (!is_active(listing) || !afl.queue) return 1;
  if (!plugin.fuzzing) {
    plugin.fuzzing = true;
    watch.seen = afl.counters->queued;
    narrow_map();
  }
  end_round();
  if (!layout_agrees_with_offer(path)) {
    only_observe("this afl-fuzz keeps its place in the queue in an unknown way" USE_THE_PATCH);
    return 1;
  }
  steer();
  plugin.round = OFFERED;
  /* A round begins by repeating a calibration that failed. */
  watch_entry(afl.queue->current->calibrations ? afl.queue->current : NULL);
  return 1;
}

/* The first call of a round comes after trimming, and shows what AFL is fuzzing. */
EXPORTED uint32_t afl_custom_fuzz_count(void *listing, const uint8_t *bytes, size_t size) {
  if (!is_active(listing)) return 0;
  unlabel_import();
  if (afl.queue && plugin.round != CONFIRMED) {
    begin_round();
    plugin.round = CONFIRMED;
    if (dss_steering() && !is_entry(afl.queue->entries[dss_turn.round.entry], bytes, size)) {
      only_observe("afl-fuzz fuzzed other bytes than the pick's" USE_THE_PATCH);
    } else {
      dss_refresh(dss_client, dss_turn.round.entry);
      plan_crossovers();
    }
  }
  return crossover.steps_left + dss_offered(dss_client) + (imports.displaced != NULL);
}

EXPORTED size_t afl_custom_fuzz(void *listing, uint8_t *bytes, size_t size, uint8_t **out, uint8_t *partner,
                                size_t partner_size, size_t max_size) {
  (void)partner, (void)partner_size;
  *out = bytes;
  if (!is_active(listing)) return 0;
  if (imports.displaced == bytes) return size; /* the last chance to put it back before havoc */
  size_t offer_size = take_import(max_size);
  imports.is_next = offer_size != 0;
  *out = imports.is_next ? imports.buffer : crossover.buffer;
  return imports.is_next ? offer_size : next_crossover(bytes, size, max_size);
}

/* Its presence spares later versions from loading a splice partner for us. */
EXPORTED void afl_custom_splice_optout(void *listing) { (void)listing; }

/* AFL has freed its queue by now, so nothing here may look at it. */
EXPORTED void afl_custom_deinit(void *listing) {
  if (!is_active(listing)) return;
  dss_end_turn(plugin.round == CONFIRMED || dss_turn.round.finds ? DSS_FUZZED : DSS_ABANDONED);
  dss_close(dss_client);
  dss_client = NULL;
  stop_crossover();
  free(watch.map);
  if (fuzzer.map) shmdt(fuzzer.map);
}
