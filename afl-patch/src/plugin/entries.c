/* Finds the flags of a queue entry, which move from one AFL++ to the next. The count
 * of calibrations is the byte that rises during the first one. The others are its
 * neighbours, and are used only while they behave as they should. */
#include "plugin.h"

enum {
  ENTRY_HEAD = 64, /* the flags lie within so many bytes */
  CALIBRATION_CHANCES = 3,
  /* Offsets from the count of calibrations. */
  CMPLOG_DONE = -1,
  TRIM_DONE = 1,
  WAS_FUZZED = 2,
  DETERMINISTIC_DONE = 3,
  VARIABLE = 5,
  USUALLY_DISABLED = 9,
  LAST_FLAG = 16,
};

static uint8_t *bytes_of(const struct plugin *plugin, uint32_t id) { return (uint8_t *)plugin->afl.queue->entries[id]; }

bool remember_entries(struct plugin *plugin) {
  uint32_t queued = plugin->afl.counters->queued;
  plugin->flags.before_dry_run = calloc(queued, ENTRY_HEAD);
  plugin->watch.seen = calloc(queued, sizeof *plugin->watch.seen);
  if (!plugin->flags.before_dry_run || !plugin->watch.seen) return false;
  for (uint32_t id = 0; id < queued; id++)
    memcpy(plugin->flags.before_dry_run + (size_t)id * ENTRY_HEAD, bytes_of(plugin, id), ENTRY_HEAD);
  plugin->watch.at_start = queued;
  plugin->watch.known = queued;
  return true;
}

bool learn_calibration_flag(struct plugin *plugin) {
  struct entry_flags *flags = &plugin->flags;
  unsigned risen = 0;
  size_t offset = 0;
  for (uint32_t id = 0; id < plugin->watch.at_start; id++) {
    const uint8_t *before = flags->before_dry_run + (size_t)id * ENTRY_HEAD;
    const uint8_t *now = bytes_of(plugin, id);
    for (size_t at = sizeof(struct afl_entry) + 1; at + LAST_FLAG < ENTRY_HEAD; at++) {
      if (before[at] != 0 || now[at] != 1) continue;
      risen++;
      offset = at;
      flags->neighbours_doubted = now[at + TRIM_DONE] || now[at + WAS_FUZZED] || now[at + DETERMINISTIC_DONE] > 1;
    }
  }
  free(flags->before_dry_run);
  flags->before_dry_run = NULL;
  if (risen == 1) flags->calibrations = offset;
  return risen == 1;
}

static bool flag_counts(const struct plugin *plugin, size_t offset, uint32_t wanted) {
  uint32_t count = 0;
  for (uint32_t id = 0; id < plugin->afl.counters->queued; id++) {
    uint8_t flag = bytes_of(plugin, id)[offset];
    if (flag > 1) return false;
    count += flag;
  }
  return count == wanted;
}

/* The dry run takes each entry that it disables off the count of those to be fuzzed.
 * Should several flags be set that often, `disabled` is the last. */
void learn_disabled_flag(struct plugin *plugin) {
  struct entry_flags *flags = &plugin->flags;
  const struct afl_counters *counters = plugin->afl.counters;
  uint32_t disabled = counters->queued - counters->unfuzzed;
  size_t usual = flags->calibrations + USUALLY_DISABLED;
  if (flag_counts(plugin, usual, disabled)) {
    flags->disabled = usual;
    return;
  }
  for (size_t at = flags->calibrations + DETERMINISTIC_DONE + 1; disabled && at <= flags->calibrations + LAST_FLAG; at++)
    if (flag_counts(plugin, at, disabled)) flags->disabled = at;
}

void check_neighbouring_flags(struct plugin *plugin, uint32_t fuzzed) {
  const uint8_t *calibrations = bytes_of(plugin, fuzzed) + plugin->flags.calibrations;
  if (!*calibrations && calibrations[WAS_FUZZED] != 1) plugin->flags.neighbours_doubted = true;
}

unsigned calibrations_of(const struct plugin *plugin, const struct afl_entry *entry) {
  return ((const uint8_t *)entry)[plugin->flags.calibrations];
}

bool may_be_variable(const struct plugin *plugin, const struct afl_entry *entry) {
  return plugin->flags.neighbours_doubted || ((const uint8_t *)entry)[plugin->flags.calibrations + VARIABLE];
}

bool is_disabled(const struct plugin *plugin, uint32_t id) {
  return plugin->flags.disabled && bytes_of(plugin, id)[plugin->flags.disabled];
}

static uint32_t host_queued(void *fuzzer) {
  const struct plugin *plugin = fuzzer;
  return plugin->steers ? plugin->afl.counters->queued : plugin->watch.announced;
}

static bool host_can_fuzz(void *fuzzer, uint32_t id) {
  const struct plugin *plugin = fuzzer;
  return !is_disabled(plugin, id) && calibrations_of(plugin, plugin->afl.queue->entries[id]) < CALIBRATION_CHANCES;
}

static uint8_t *host_done_flag(void *fuzzer, uint32_t id, enum dss_stage stage) {
  const struct plugin *plugin = fuzzer;
  if (plugin->flags.neighbours_doubted) return NULL;
  uint8_t *calibrations = bytes_of(plugin, id) + plugin->flags.calibrations;
  if (stage == DSS_TRIMMING) return calibrations + TRIM_DONE;
  return calibrations + (stage == DSS_COLORIZATION ? CMPLOG_DONE : DETERMINISTIC_DONE);
}

static struct dss_map host_map(void *fuzzer) {
  const struct process *process = &((const struct plugin *)fuzzer)->process;
  return (struct dss_map){process->segment, process->first_edge, process->map_size, .raw = true};
}

static struct dss_bytes host_token(void *fuzzer, uint32_t index) {
  const struct afl_dictionary *dictionary = ((const struct plugin *)fuzzer)->afl.dictionary;
  if (!dictionary || index >= dictionary->count) return (struct dss_bytes){0};
  return (struct dss_bytes){dictionary->tokens[index].data, dictionary->tokens[index].size};
}

const struct dss_host *plugin_host(void) {
  static const struct dss_host host = {host_queued, host_can_fuzz, host_done_flag, host_map, host_token};
  return &host;
}
