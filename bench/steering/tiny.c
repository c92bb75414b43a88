/* A persistent target that does next to nothing, so that a run's cost is the fuzzer's own. */
#include "../targets/harness.h"

static volatile unsigned sink;

static void run_one(const uint8_t *data, size_t size) {
  for (size_t i = 0; i < size && i < 4 && data[i] == "tiny"[i]; i++) sink++;
}
