/* What hooks.c needs of a patched fuzzer. classic.c and aflpp.c supply
 * it, since only they see the fuzzer's own variables. */
#ifndef DSS_HOOKS_PRIVATE_H
#define DSS_HOOKS_PRIVATE_H

#include "../core/core.h"
#include "hooks.h"

struct dss_patched_host {
  struct dss_host core;
  /* Runs and judges an input. Returns false if the fuzzer is stopping. An import is
   * filed as AFL's sync would, under the peer name "dsssched". */
  bool (*run)(void *fuzzer, struct dss_bytes input, bool is_import);
};

/* Where the fuzzer keeps its place in a stage. */
struct dss_stage_fields {
  uint8_t **name, **short_name;
  uint32_t *step, *steps;
  uint8_t *skip_request;
};

struct dss_hooks {
  struct dss_core core;
  const struct dss_patched_host *host;
  struct dss_stage_fields stage;
  size_t max_size;
  bool tried_to_start;
  bool judged;       /* the coming execution is a step that dss_hook_skips has seen */
  bool ran_own_stage;
  uint32_t cursor; /* AFL's own choice for this round */
};

/* The inserted lines pass no state of ours, so there is one for the process. */
DSS_PRIVATE struct dss_hooks *dss_hooks(void);

/* Call this once, with `host`, `stage` and `max_size` set. */
DSS_PRIVATE void dss_start_hooks(struct dss_hooks *hooks, void *fuzzer, struct dss_fuzzer_names names);
DSS_PRIVATE void dss_publish_classified(struct dss_hooks *hooks, struct dss_facts facts, const uint8_t *map, size_t size);
/* Returns the entry to fuzz. */
DSS_PRIVATE uint32_t dss_begin_round(struct dss_hooks *hooks, uint32_t candidate);
DSS_PRIVATE void dss_end_round(struct dss_hooks *hooks, bool skipped, bool stopping);

#endif
