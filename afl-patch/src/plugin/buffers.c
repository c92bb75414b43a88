/* Undoes a fault of AFL++ 4.30 to 4.36 that any custom mutator brings out. Each run
 * of a calibration swaps AFL's working buffer with its scratch buffer, although the
 * interrupted stage still points to the first. After an odd number of runs, havoc
 * frees or overwrites the bytes that it is reading.
 *
 * We compare AFL's state before and after one such run. If two neighbouring buffers
 * have changed places, we change them back, then and from then on. */
#include "plugin.h"

enum { SMALLEST_BUFFER = 64 };

void note_buffers(struct plugin *plugin) {
  struct buffers *buffers = &plugin->buffers;
  /* Post-processing that returns other memory needs the swap. */
  if (plugin->others.post_process || !plugin->watch.has_raw_counts) return;
  if (buffers->pair) {
    buffers->working = buffers->pair[0];
    return;
  }
  /* Under AFL_POST_PROCESS_KEEP_ORIGINAL, earlier versions swap in every stage. */
  bool *probed = plugin->core.step.stage == DSS_CALIBRATION ? &buffers->probed_calibration : &buffers->probed_stage;
  if (*probed || !plugin->core.attempt.open) return;
  *probed = true;
  free(buffers->state);
  buffers->state = copy_readable(plugin->state, WHOLE_STATE, &buffers->size);
}

/* AFL keeps a buffer's size, a power of two, in the word ahead of it. The state's own size
 * is unknown, so the search runs on into other memory, which may hold malloc's free lists. */
static bool is_afl_buffer(const size_t *address) {
  struct probe probe;
  size_t size;
  if (!looks_like_pointer(address) || !open_probe(&probe)) return false;
  bool is_readable = peek(&probe, address - 1, &size, sizeof size);
  close_probe(&probe);
  return is_readable && size >= SMALLEST_BUFFER && !(size & (size - 1));
}

static void find_swapped_pair(struct plugin *plugin) {
  struct buffers *buffers = &plugin->buffers;
  size_t size;
  void **before = buffers->state;
  void **after = copy_readable(plugin->state, buffers->size, &size);
  for (size_t i = 0; i + 1 < size / sizeof *after && !buffers->pair; i++) {
    bool swapped = before[i] != after[i] && before[i] == after[i + 1] && before[i + 1] == after[i];
    if (!swapped || !is_afl_buffer(before[i])) continue;
    /* The scratch buffer is allocated at its first use. */
    if (before[i + 1] && !is_afl_buffer(before[i + 1])) continue;
    buffers->pair = (void **)plugin->state + i;
    buffers->working = before[i];
  }
  free(before);
  free(after);
  buffers->state = NULL;
}

void restore_buffers(struct plugin *plugin) {
  struct buffers *buffers = &plugin->buffers;
  if (buffers->state) find_swapped_pair(plugin);
  if (buffers->working && buffers->pair[1] == buffers->working) {
    buffers->pair[1] = buffers->pair[0];
    buffers->pair[0] = buffers->working;
  }
  buffers->working = NULL;
}
