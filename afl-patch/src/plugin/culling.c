/* Spaces out AFL's choice of favourites. It is made anew after each round with a find, at a cost of
 * the favourites times the map. Our rounds are short, so on a large target it would take a quarter
 * of the time, and picks do not go by it. We hide the flag that asks for it until it is due. */
#include "plugin.h"

enum {
  FLAG_BEFORE_SKIP_REQUEST = 16,
  PAUSE_PER_CULLING = 100, /* times its length */
  LONGEST_PAUSE = 2 * DSS_SECOND,
};

static uint8_t *culling_flag(const struct plugin *plugin) {
  return plugin->afl.skip_request ? plugin->afl.skip_request - FLAG_BEFORE_SKIP_REQUEST : NULL;
}

void pace_culling(struct plugin *plugin) {
  struct culling *culling = &plugin->culling;
  uint8_t *flag = culling_flag(plugin);
  if (!flag || !(*flag || culling->asked)) return;
  culling->asked = true;
  bool is_due = !dss_steering(&plugin->core) || plugin->core.attempt.charged_until >= culling->due;
  if (culling->flag_confirmed) *flag = is_due;
  culling->allowed = *flag == 1;
}

/* The flag is written only once AFL has been seen to set it in a round, and to clear it before the next. */
void note_culling(struct plugin *plugin) {
  struct culling *culling = &plugin->culling;
  const struct dss_core *core = &plugin->core;
  if (!culling->allowed || *culling_flag(plugin) || !core->attempt.open) return;
  uint64_t now = dss_now();
  uint64_t took = dss_minus(now - core->attempt.charged_until, core->run_micros);
  uint64_t pause = dss_smaller(PAUSE_PER_CULLING * took, LONGEST_PAUSE);
  *culling = (struct culling){.flag_confirmed = true, .due = now + pause};
}
