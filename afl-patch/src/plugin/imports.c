/* Has AFL run an input that the daemon offers, and file it as its sync would. The
 * offer is the output of our own stage, or takes the place of an input of havoc. */
#include "plugin.h"

size_t begin_import(struct plugin *plugin, size_t max_size) {
  struct imports *imports = &plugin->imports;
  struct afl_counters *counters = plugin->afl.counters;
  imports->offer = dss_begin_import(&plugin->core, dss_smaller(max_size, DSS_MAX_INPUT));
  if (!imports->offer.size) return 0;
  memcpy(plugin->output, imports->offer.data, imports->offer.size);
  imports->depth = counters->depth;
  imports->queued = counters->queued;
  counters->depth = 0;
  plugin->afl.stage->peer = "dsssched";
  return imports->offer.size;
}

void end_import(struct plugin *plugin) {
  if (!plugin->core.importing) return;
  struct afl_counters *counters = plugin->afl.counters;
  dss_end_import(&plugin->core);
  counters->depth = plugin->imports.depth;
  plugin->afl.stage->peer = NULL;
  /* AFL has counted it as a find of its own. */
  if (counters->queued == plugin->imports.queued || !counters->discovered) return;
  counters->discovered--;
  counters->imported++;
}
