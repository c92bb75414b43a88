/* Takes each entry's trace while AFL calibrates it, which it does for initial,
 * resumed, found and synced entries alike. Part of plugin.c.
 *
 * Calibration runs an input at least three times and classifies the map after
 * each run, except for an extra first run under CmpLog. So before the third run
 * the map is a classified trace. It counts once the calibration has succeeded. */

static struct {
  const struct afl_entry *entry; /* the one being calibrated, or NULL */
  unsigned runs;
  uint64_t second_run_at;
  uint32_t micros;
  uint8_t *map;
  uint32_t seen;     /* no entry from this one on has been watched */
  uint32_t at_start; /* entries before this one belong to the dry run */
} watch;

static void watch_entry(const struct afl_entry *entry) {
  watch.entry = entry;
  watch.runs = 0;
}

static void publish_if_calibrated(void) {
  const struct afl_entry *entry = watch.entry;
  if (!entry || entry->calibrations) return;
  watch.entry = NULL;
  if (watch.runs < 3 || !watch.map) return;
  sketch_entry(entry->id, watch.map, fuzzer.map_size);
  dss_publish(dss_client, &(struct dss_entry){.number = entry->id, .path = entry->path, .map = watch.map,
                                              .map_size = fuzzer.map_size, .micros = watch.micros,
                                              .resumed = fuzzer.resumed && entry->id < watch.at_start});
}

/* The dry run goes in order and passes over disabled entries; any later entry is
 * calibrated as soon as it is added. */
static void watch_new_entry(void) {
  uint32_t queued = afl.counters->queued;
  if (queued > watch.at_start) watch.seen = queued - 1;
  while (watch.seen < queued && afl.queue->entries[watch.seen]->disabled) watch.seen++;
  if (watch.seen < queued && (queued > watch.at_start || afl.queue->entries[watch.seen]->calibrations))
    watch_entry(afl.queue->entries[watch.seen++]);
}

/* Call this before each execution. Returns false if there is no map to read. */
static bool watch_execution(void) {
  publish_if_calibrated();
  if (watch.seen < afl.counters->queued) watch_new_entry();
  if (!watch.entry || watch.runs == 3) return true;

  if (++watch.runs == 2) watch.second_run_at = dss_now();
  if (watch.runs < 3) return true;
  watch.micros = (uint32_t)(dss_now() - watch.second_run_at);
  if (!attach_map()) return false;
  if (!watch.map) watch.map = malloc(fuzzer.map_size);
  if (watch.map) memcpy(watch.map, fuzzer.map, fuzzer.map_size);
  return true;
}
