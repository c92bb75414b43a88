/* The functions that afl-fuzz calls. */
#include "plugin.h"

#define USE_THE_PATCH "; use an AFL++ that docs/internals/afl.md lists, or `dsssched afl patch`"

/* By this symbol the plug-in knows another copy of itself from a user's mutator. */
EXPORTED const char dsssched_plugin[] = "dsssched";

/* The stage's name from when AFL considers an entry. FrameShift sets none of its own. */
static const char preparing[] = "preparing";

/* A listing is what afl_custom_init returned. Only the first one in a process works. */
static struct plugin *working(void *listing) {
  struct plugin *plugin = listing;
  return plugin->core.client ? plugin : NULL;
}

static struct plugin *steering(void *listing) {
  struct plugin *plugin = listing;
  return plugin->steers ? plugin : NULL;
}

static void withdraw_skip_request(struct plugin *plugin) {
  if (plugin->requested_skip) *plugin->afl.skip_request = 0;
  plugin->requested_skip = false;
}

/* No callback marks the end of an attempt: it shows in the next candidate, in a sync,
 * or in a round of IJON. */
static void end_attempt(struct plugin *plugin) {
  struct dss_core *core = &plugin->core;
  reveal_favourites(plugin);
  withdraw_skip_request(plugin);
  publish_if_calibrated(plugin);
  end_import(plugin);
  plugin->in_own_stage = false;
  plugin->supplied.size = 0;
  if (core->attempt.mutated) check_neighbouring_flags(plugin, core->turn.round.entry);
  dss_end_attempt(core);
}

static void only_observe(struct plugin *plugin, const char *problem, const char *remedy) {
  if (plugin->steers) {
    finish_redirect(plugin);
    plugin->core.attempt.mutated = false;
    end_attempt(plugin);
    plugin->watch.announced = plugin->afl.counters->queued;
    plugin->watch.next_number = plugin->afl.counters->queued;
  }
  plugin->steers = false;
  dss_end_turn(&plugin->core, DSS_ABANDONED);
  char reason[256];
  snprintf(reason, sizeof reason, "%s%s", problem, remedy);
  dss_observe(plugin->core.client, reason);
}

/* AFL_CUSTOM_MUTATOR_ONLY turns havoc off once a mutator has a stage, as ours has. If
 * none of the user's does, nothing at all would be fuzzed. */
static void keep_havoc(struct plugin *plugin) {
  uint8_t *flag = find_mutator_only_flag(&plugin->afl, plugin->state);
  if (flag) *flag = 0;
  dss_warn(&(struct dss_warning){0}, "AFL_CUSTOM_MUTATOR_ONLY is set, but no mutator of yours has a fuzz function; %s",
           flag ? "havoc stays on" : "unset it, or nothing is fuzzed");
}

static void make_room_for_other_mutators(struct plugin *plugin) {
  struct others others = inspect_other_mutators();
  bool only = getenv("AFL_CUSTOM_MUTATOR_ONLY") != NULL;
  plugin->others = others;
  /* A skipped input would reach the next mutator's post-processing with no bytes. */
  plugin->core.mutators = (struct dss_mutators){others.fuzzing, only && others.fuzzing, others.post_process};
  if (only && !others.fuzzing) keep_havoc(plugin);
  /* AFL would save a custom trimmer's inputs as they are after post-processing. */
  if (others.trim || others.post_process || !plugin->core.client) withdraw_trimmer(plugin->state);
}

static void open_client(struct plugin *plugin, const char *path) {
  const struct process *process = &plugin->process;
  read_output_folder(&plugin->process, path);
  struct dss_fuzzer_names names = {process->target, dss_base_name(process->folder), process->output, process->folder};
  plugin->core.keeps_only_crashes = process->keeps_only_crashes;
  plugin->output = calloc(1, DSS_MAX_INPUT);
  if (plugin->output && dss_start_core(&plugin->core, plugin_host(), plugin, names))
    dss_start_variation(&plugin->core, plugin->seed, names);
  else
    dss_warn(&(struct dss_warning){0}, "DSSSCHED_SOCKET is not set, so the plug-in is idle");
}

/* This waits for the first entry, because afl-showmap loads mutators too but announces none. */
static void start(struct plugin *plugin, const char *path) {
  plugin->started = true;
  bool recognised = recognise_layout(&plugin->afl, plugin->state, path);
  if (!fuzzer_is_patched()) open_client(plugin, path);
  make_room_for_other_mutators(plugin);
  if (!plugin->core.client) return;
  keep_target(&plugin->process, plugin->state);
  plugin->steers = recognised && remember_entries(plugin);
  if (!plugin->steers) only_observe(plugin, "the layout of this afl-fuzz is unknown", USE_THE_PATCH);
}

EXPORTED void *afl_custom_init(void *state, unsigned seed) {
  static bool listed;
  struct plugin *plugin = calloc(1, sizeof *plugin);
  if (!plugin) return NULL;
  plugin->state = state;
  plugin->seed = seed;
  plugin->started = listed;
  plugin->others.trim = listed; /* the first listing trims */
  listed = true;
  read_command_line(&plugin->process);
  return plugin;
}

EXPORTED uint8_t afl_custom_queue_new_entry(void *listing, const char *path, const char *parent) {
  struct plugin *plugin = listing;
  if (!plugin->started) start(plugin, path);
  if (!working(plugin) || plugin->steers) return 0;
  plugin->watch.announced++;
  if (parent) observe_find(plugin, path);
  return 0;
}

static bool finish_dry_run(struct plugin *plugin) {
  if (!plugin->watch.successes) return false;
  confirm_map_size(&plugin->process);
  learn_disabled_flag(plugin);
  find_dictionary(&plugin->afl);
  return true;
}

/* With our trimmer withdrawn, AFL's own cannot be stopped once it has begun. */
static void forgo_long_trimming(struct plugin *plugin) {
  struct dss_core *core = &plugin->core;
  if (!core->turn.limit || !plugin->others.post_process || plugin->others.trim || !dss_steering(core)) return;
  uint8_t *done = plugin_host()->done_flag(plugin, core->turn.round.entry, DSS_TRIMMING);
  uint64_t micros = trimming_runs(plugin->afl.queue->current->size) * core->run_micros;
  bool too_long = done && !*done && core->attempt.began + micros > core->attempt.prepared_by;
  if (dss_cut_short_if(core, DSS_TRIMMING, too_long)) *done = 1;
}

/* Always accepts: a veto costs a lap of the queue, and hangs AFL++ 4.09 and later. */
EXPORTED uint8_t afl_custom_queue_get(void *listing, const char *path) {
  struct plugin *plugin = listing;
  if (!plugin->started) start(plugin, path);
  if (!plugin->steers) return 1;
  note_culling(plugin);
  end_attempt(plugin);
  if (!plugin->core.began && !finish_dry_run(plugin)) {
    only_observe(plugin, "afl-fuzz calibrated no seed, so there are no traces",
                 "; unset AFL_NO_STARTUP_CALIBRATION, and set AFL_NO_FASTRESUME=1");
  } else if (!layout_agrees_with_candidate(&plugin->afl, path)) {
    only_observe(plugin, "this afl-fuzz keeps its place in the queue in an unknown way", USE_THE_PATCH);
  } else {
    steer(plugin);
    forgo_long_trimming(plugin);
    plugin->afl.stage->name = preparing;
  }
  return 1;
}

static void see_step(struct plugin *plugin) {
  struct dss_core *core = &plugin->core;
  const struct afl_stage *stage = plugin->afl.stage;
  dss_see_step(core, stage->name ? stage->name : "", stage->step);
  if (!core->attempt.open) return;
  if (core->step.stage == DSS_SYNC || core->step.stage == DSS_IJON) {
    finish_redirect(plugin);
    end_attempt(plugin);
  } else if (stage->name == preparing) {
    core->step.stage = DSS_ANALYSIS;
  } else if (core->step.stage == DSS_TRIMMING) {
    const uint8_t *trimmed = plugin_host()->done_flag(plugin, core->turn.round.entry, DSS_TRIMMING);
    if (trimmed && *trimmed) core->step.stage = DSS_ANALYSIS;
  }
}

/* Returns whether the input is to be run. */
static bool obey(struct plugin *plugin, struct dss_verdict verdict) {
  struct afl_stage *stage = plugin->afl.stage;
  /* A custom trimmer chooses the number of its next step. */
  if (verdict.last) stage->steps = plugin->core.step.stage == DSS_TRIMMING ? 0 : stage->step + 1;
  if (!verdict.abandon) {
    withdraw_skip_request(plugin);
  } else if (plugin->afl.skip_request) {
    *plugin->afl.skip_request = 1;
    plugin->requested_skip = true;
  }
  return !verdict.skip;
}

/* In a systematic stage, other memory would take the place of the buffer that AFL
 * goes on with. Havoc fetches its buffer anew at each step. */
static bool may_take_place_of_step(const struct plugin *plugin) {
  const struct dss_step *step = &plugin->core.step;
  return (step->stage == DSS_HAVOC || step->stage == DSS_SPLICING) && !step->repeats && !plugin->process.keeps_originals;
}

/* Returns the input to run, which is empty for none. */
static struct dss_bytes steer_step(struct plugin *plugin, struct dss_bytes input) {
  struct dss_core *core = &plugin->core;
  bool is_calibration = core->step.stage == DSS_CALIBRATION;
  if (plugin->supplied.size) {
    /* FrameShift has put back the lengths that it found in the entry, and knows nothing of what we moved. */
    memcpy(plugin->output, plugin->supplied.data, plugin->supplied.size);
    plugin->supplied.size = 0;
    return input;
  }
  if (!is_calibration && (plugin->in_own_stage || (core->importing && core->step.repeats))) return input;
  if (!is_calibration) end_import(plugin);

  struct dss_verdict verdict = dss_judge_step(core, input);
  if (!obey(plugin, verdict)) return (struct dss_bytes){input.data, 0};
  if (verdict.last || !dss_offered(core->client) || !may_take_place_of_step(plugin)) return input;
  size_t size = begin_import(plugin, DSS_AFL_MAX_INPUT);
  if (!size) return input;
  plugin->afl.stage->steps++;
  return (struct dss_bytes){plugin->output, size};
}

/* Runs before every execution. */
EXPORTED size_t afl_custom_post_process(void *listing, uint8_t *bytes, size_t size, uint8_t **out) {
  struct plugin *plugin = working(listing);
  struct dss_bytes input = {bytes, size};
  *out = bytes;
  if (!plugin) return size;
  if (plugin->steers) {
    bool was_calibrating = plugin->core.step.stage == DSS_CALIBRATION;
    finish_redirect(plugin);
    see_step(plugin);
    const char *problem = watch_execution(plugin, was_calibrating);
    if (problem) only_observe(plugin, problem, USE_THE_PATCH);
    else input = steer_step(plugin, input);
    pace_culling(plugin);
  }
  if (!input.size) return 0;
  if (input.data == bytes) note_buffers(plugin);
  dss_before_execution(&plugin->core);
  *out = input.data;
  return input.size;
}

/* AFL++ 4.04 does not call this. */
EXPORTED void afl_custom_post_run(void *listing) {
  struct plugin *plugin = working(listing);
  if (!plugin) return;
  restore_buffers(plugin);
  watch_raw_counts(plugin);
}

static bool fuzzes_the_turns_entry(const struct plugin *plugin, size_t size) {
  const struct afl_entry *entry = plugin->afl.queue->entries[plugin->core.turn.round.entry];
  return plugin->afl.queue->current == entry && size == entry->size;
}

/* AFL calls this after the systematic stages, and again for each splice. */
EXPORTED uint32_t afl_custom_fuzz_count(void *listing, const uint8_t *bytes, size_t size) {
  (void)bytes;
  struct plugin *plugin = steering(listing);
  if (!plugin || !plugin->core.attempt.open) return 0;
  finish_redirect(plugin);
  withdraw_skip_request(plugin);
  if (!plugin->core.attempt.mutated && dss_steering(&plugin->core) && !fuzzes_the_turns_entry(plugin, size)) {
    only_observe(plugin, "afl-fuzz fuzzed another entry than the pick", USE_THE_PATCH);
    return 0;
  }
  dss_begin_mutating(&plugin->core);
  return dss_offered(plugin->core.client) || dss_may_have_extras(&plugin->core);
}

static struct dss_bytes supply_input(struct plugin *plugin, size_t max_size) {
  if (begin_import(plugin, max_size)) return plugin->imports.offer;
  struct dss_extra extra = dss_next_extra(&plugin->core, dss_smaller(max_size, DSS_MAX_INPUT));
  if (!extra.input.size) return extra.input;
  plugin->afl.stage->short_name = extra.operation;
  memcpy(plugin->output, extra.input.data, extra.input.size);
  return extra.input;
}

/* Our own stage: offers, leftovers and variation. It asks for one more step each time. */
EXPORTED size_t afl_custom_fuzz(void *listing, uint8_t *bytes, size_t size, uint8_t **out, uint8_t *partner,
                                size_t partner_size, size_t max_size) {
  (void)size;
  (void)partner;
  (void)partner_size;
  struct plugin *plugin = steering(listing);
  *out = bytes;
  if (!plugin) return 0;
  publish_if_calibrated(plugin);
  end_import(plugin);
  plugin->supplied = supply_input(plugin, max_size);
  plugin->in_own_stage = plugin->supplied.size != 0;
  plugin->afl.stage->steps = plugin->afl.stage->step + 1 + plugin->in_own_stage;
  plugin->core.step = (struct dss_step){0}; /* in 4.04 the next mutator's stage has the same name */
  *out = plugin->output;
  return plugin->supplied.size;
}

/* Its presence spares later versions from loading a splice partner for us. */
EXPORTED void afl_custom_splice_optout(void *listing) { (void)listing; }

/* Trimming is one step that repeats until afl_custom_post_trim returns 1. */
EXPORTED int32_t afl_custom_init_trim(void *listing, uint8_t *bytes, size_t size) {
  struct plugin *plugin = listing;
  return !plugin->others.trim && !plugin->others.post_process && begin_trimming(&plugin->trimming, bytes, size);
}

EXPORTED size_t afl_custom_trim(void *listing, uint8_t **out) {
  struct plugin *plugin = listing;
  *out = plugin->trimming.candidate;
  return make_candidate(&plugin->trimming);
}

EXPORTED int32_t afl_custom_post_trim(void *listing, uint8_t same_trace) {
  struct plugin *plugin = listing;
  return !advance_trimming(&plugin->trimming, same_trace);
}

/* AFL has freed its queue by now, so nothing here may look at it. */
EXPORTED void afl_custom_deinit(void *listing) {
  struct plugin *plugin = listing;
  dss_stop_core(&plugin->core);
  detach_map(&plugin->process);
  free(plugin->flags.before_dry_run);
  free(plugin->watch.seen);
  free(plugin->watch.trace.packed);
  free(plugin->watch.awaited);
  free(plugin->trimming.input);
  free(plugin->buffers.state);
  free(plugin->output);
  free(plugin);
}
