/* Undoes a fault of AFL++ 4.30 to 5.02. It checks the CmpLog build after the target, and from then
 * on takes that build's path for the target's. So it would fuzz the slower build, and we would
 * publish that one's edges as the target's.
 *
 * No callback comes between the check and the start of the fork server, but the fork does. The
 * CmpLog build has a fork server of its own, which does not use this path. */
#include "plugin.h"

#include <pthread.h>

enum { FORK_SERVER_POINTERS = 16 }; /* at the start of the state; the path is among them */

static const struct process *kept_process;
static const char **target_path;

/* Under QEMU and its like, the path has rightly become that of the emulator. */
static void put_target_back(void) {
  bool is_cmplog = *target_path && strcmp(dss_base_name(*target_path), dss_base_name(kept_process->cmplog)) == 0;
  if (is_cmplog) *target_path = kept_process->target;
}

void keep_target(const struct process *process, void *state) {
  struct probe probe;
  if (!process->cmplog[0] || !open_probe(&probe)) return;
  const char **pointers = state;
  size_t size = strlen(process->target) + 1;
  for (size_t i = 0; i < FORK_SERVER_POINTERS && !target_path; i++) {
    char text[PATH_MAX];
    if (peek(&probe, pointers[i], text, size) && memcmp(text, process->target, size) == 0) target_path = pointers + i;
  }
  close_probe(&probe);
  kept_process = process;
  if (target_path) pthread_atfork(NULL, NULL, put_target_back);
}
