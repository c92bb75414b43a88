/* Takes each entry's trace while AFL calibrates it, which it does for initial,
 * resumed, found and synced entries alike. The trace counts once the calibration
 * has succeeded.
 *
 * It is that of the second run. AFL++ 5 sorts hit counts into classes of its own, so
 * they are read raw, right after the run. Versions without a callback there have the
 * protocol's classes, and their map is read before the third run. */
#include "plugin.h"

enum {
  TRACED_STEP = 1,
  NEARBY = 64, /* entries on either side of the last one */
  PATIENCE_FOR_CALIBRATION = 2 * DSS_SECOND,
};

static void take_trace(struct plugin *plugin) {
  const struct process *process = &plugin->process;
  struct dss_map map = {process->segment, process->first_edge, process->map_size, plugin->watch.has_raw_counts};
  dss_scan_map(&plugin->watch.trace, map);
  plugin->watch.traced = true;
}

void publish_if_calibrated(struct plugin *plugin) {
  struct watch *watch = &plugin->watch;
  const struct afl_entry *entry = watch->entry;
  if (!entry || calibrations_of(plugin, entry)) return;
  watch->entry = NULL;
  if (!watch->traced) return;
  watch->successes++;
  struct dss_facts facts = {
      .number = entry->id,
      .path = entry->path,
      .micros = watch->micros,
      .resumed = plugin->process.resumed && entry->id < watch->at_start,
      .imported = watch->imported,
      .steady = plugin->afl.counters->variable == watch->variable && !may_be_variable(plugin, entry),
  };
  dss_publish_calibrated(&plugin->core, facts, &watch->trace);
}

static bool is_new_in_dry_run(const struct plugin *plugin, uint32_t id) {
  return id < plugin->watch.at_start && !plugin->watch.seen[id] && calibrations_of(plugin, plugin->afl.queue->entries[id]);
}

/* The dry run goes up or down the queue, so the search spreads from the last entry.
 * Under CmpLog a calibration begins twice, and then there is nothing to find. */
static const struct afl_entry *find_in_dry_run(struct plugin *plugin) {
  struct watch *watch = &plugin->watch;
  uint32_t reach = watch->entry && watch->runs == 1 ? NEARBY : watch->at_start;
  for (uint32_t distance = 0; distance < reach; distance++) {
    uint32_t id = watch->cursor + distance;
    if (!is_new_in_dry_run(plugin, id)) id = watch->cursor - distance;
    if (!is_new_in_dry_run(plugin, id)) continue;
    watch->seen[id] = true;
    watch->cursor = id;
    return plugin->afl.queue->entries[id];
  }
  return NULL;
}

/* A later entry is calibrated when it is added. If that fails, its rounds begin with another try. */
static const struct afl_entry *find_calibrated_entry(struct plugin *plugin) {
  uint32_t queued = plugin->afl.counters->queued;
  if (plugin->watch.known < queued) {
    plugin->watch.known = queued;
    return plugin->afl.queue->entries[queued - 1];
  }
  if (!plugin->core.began) return find_in_dry_run(plugin);
  const struct dss_core *core = &plugin->core;
  return core->attempt.open && !core->attempt.executed && !core->importing ? plugin->afl.queue->current : NULL;
}

static void watch_calibration(struct plugin *plugin, bool begins) {
  struct watch *watch = &plugin->watch;
  const struct afl_entry *entry = begins ? find_calibrated_entry(plugin) : NULL;
  if (entry) {
    watch->entry = entry;
    watch->imported = plugin->afl.stage->peer != NULL;
    watch->variable = plugin->afl.counters->variable;
    watch->traced = false;
    watch->runs = 0;
  }
  watch->runs++;
  uint32_t step = plugin->core.step.number;
  if (step == TRACED_STEP) watch->second_run_at = dss_now();
  if (step != TRACED_STEP + 1 || !watch->entry) return;
  watch->micros = (uint32_t)(dss_now() - watch->second_run_at);
  if (!watch->has_raw_counts) take_trace(plugin);
}

const char *watch_execution(struct plugin *plugin, bool was_calibrating) {
  struct watch *watch = &plugin->watch;
  publish_if_calibrated(plugin);
  if (plugin->core.step.stage != DSS_CALIBRATION) {
    if (plugin->flags.calibrations) return NULL;
    if (!watch->first_run_at) watch->first_run_at = dss_now();
    return dss_now() - watch->first_run_at > PATIENCE_FOR_CALIBRATION ? "this afl-fuzz calibrates in an unknown way" : NULL;
  }
  if (!plugin->flags.calibrations && !learn_calibration_flag(plugin)) return "the queue entries of this afl-fuzz have an unknown layout";
  /* By the second run the fork server is up in any version. */
  if (plugin->core.step.number && !attach_map(&plugin->process, plugin->state))
    return "this afl-fuzz has no coverage map in System V shared memory";
  watch_calibration(plugin, !was_calibrating || plugin->core.step.number == 0);
  return NULL;
}

static void publish_observed(struct plugin *plugin, const char *path) {
  if (!attach_map(&plugin->process, plugin->state)) return;
  confirm_map_size(&plugin->process);
  take_trace(plugin);
  dss_remember(&plugin->core.client->entries, &(struct dss_facts){.number = plugin->watch.next_number++, .path = path},
               &plugin->watch.trace);
  dss_flush(plugin->core.client);
}

void watch_raw_counts(struct plugin *plugin) {
  struct watch *watch = &plugin->watch;
  const struct dss_step *step = &plugin->core.step;
  watch->has_raw_counts = true;
  if (plugin->steers && watch->entry && step->stage == DSS_CALIBRATION && step->number == TRACED_STEP) take_trace(plugin);
  if (!watch->awaited) return;
  publish_observed(plugin, watch->awaited);
  free(watch->awaited);
  watch->awaited = NULL;
}

/* Without the layout only finds can be published. The map holds this one's classified
 * trace, and the next run is the first of its calibration. */
void observe_find(struct plugin *plugin, const char *path) {
  struct watch *watch = &plugin->watch;
  free(watch->awaited);
  watch->awaited = watch->has_raw_counts ? strdup(path) : NULL;
  if (!watch->has_raw_counts) publish_observed(plugin, path);
}
