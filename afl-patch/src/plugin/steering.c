/* Puts the turn's entry in the place of AFL's candidate, ahead of its lottery. An
 * entry that loses the lottery is followed by another candidate, and we point again. */
#include "plugin.h"

static void point_at(const struct layout *afl, uint32_t id) {
  afl->queue->current = afl->queue->entries[id];
  afl->counters->current = id;
}

static void redirect(struct plugin *plugin, uint32_t id) {
  struct afl_counters *counters = plugin->afl.counters;
  point_at(&plugin->afl, id);

  /* While favourites are pending the lottery takes a hundred attempts, and AFL++
   * 4.09 to 4.20 gives new entries no energy. */
  plugin->steering.hidden_favourites = counters->pending_favourites;
  counters->pending_favourites = 0;

  /* Walking in order, AFL would count a cycle, and sync, for each lottery that
   * the last entry loses. */
  if (!plugin->process.sequential) return;
  uint32_t next = id + 1;
  while (next < counters->queued && is_disabled(plugin, next)) next++;
  plugin->steering.parked = next == counters->queued;
  counters->current -= plugin->steering.parked;
}

void reveal_favourites(struct plugin *plugin) {
  if (!plugin->steering.hidden_favourites) return;
  /* AFL may have taken one off meanwhile. Any other value is a fresh count. */
  uint32_t *pending = &plugin->afl.counters->pending_favourites;
  if (*pending == 0 || *pending == UINT32_MAX) *pending += plugin->steering.hidden_favourites;
  plugin->steering.hidden_favourites = 0;
}

void finish_redirect(struct plugin *plugin) {
  reveal_favourites(plugin);
  if (plugin->steering.parked) plugin->afl.counters->current = plugin->core.turn.round.entry;
  plugin->steering.parked = false;
}

/* Between picks, AFL's walk goes on from its own place. */
void steer(struct plugin *plugin) {
  struct steering *steering = &plugin->steering;
  bool resumes = steering->interrupted && plugin_host()->can_fuzz(plugin, steering->resume_at);
  uint32_t candidate = resumes ? steering->resume_at : plugin->afl.counters->current;
  uint32_t id = dss_begin_attempt(&plugin->core, candidate);
  steering->parked = false;
  steering->interrupted = plugin->process.sequential && dss_steering(&plugin->core);
  steering->resume_at = candidate;
  if (dss_steering(&plugin->core)) redirect(plugin, id);
  else if (resumes) point_at(&plugin->afl, id);
}
