/* Has AFL run and judge the inputs that the daemon offers, wherever it is in a
 * round. afl-fuzz exports no function to call, so an offer either is the output
 * of our mutation stage, or takes the place of one of AFL's mutated inputs in
 * post-processing. Part of plugin.c. */

/* A systematic stage loses the step that an offer takes, so there offers first
 * wait this long for the stage to end. */
enum { IMPORT_PATIENCE = DSS_SECOND };

struct execution {
  const char *stage;
  uint32_t step;
  const uint8_t *bytes;
};

static struct {
  /* Our copy of the input. AFL pads one that is shorter than -g by reading on. */
  uint8_t buffer[DSS_MAX_INPUT];
  bool is_next; /* our mutation stage has just returned an offer */

  bool labelled;
  uint32_t depth; /* AFL's own, while labelled */

  uint64_t due;
  struct execution last; /* only while offers wait */

  /* When post-processing returns other memory, AFL++ after 4.04 copies it to a
   * scratch buffer and exchanges that with the working one. A systematic stage
   * goes on in the old working buffer, which is noted here until a second
   * exchange, of a copy of its own bytes, has put it back. */
  const uint8_t *displaced;
} imports;

/* Makes AFL file the next input as its sync would. */
static void label_import(void) {
  if (!afl.stage) return;
  imports.labelled = true;
  imports.depth = afl.counters->depth;
  afl.counters->depth = 0;
  afl.stage->peer = "dsssched";
}

static void unlabel_import(void) {
  if (!imports.labelled) return;
  imports.labelled = false;
  afl.counters->depth = imports.depth;
  afl.stage->peer = NULL;
}

/* The next round starts from whichever buffer AFL has, and its first runs may
 * still carry the name of this one's last stage. */
static void end_imports(void) {
  unlabel_import();
  imports.displaced = NULL;
  imports.last.stage = NULL;
}

/* Copies the next offer that AFL can run to the buffer, and returns its size, or 0. */
static size_t take_import(size_t max_size) {
  size_t size;
  for (const uint8_t *input; (input = dss_take(dss_client, &size));)
    if (size && size <= max_size) {
      memcpy(imports.buffer, input, size);
      return size;
    }
  return 0;
}

/* The stages that mutate the working buffer in place and judge every input.
 * Trimming, calibration and CmpLog's colorization compare traces instead. */
static bool is_systematic_stage(const char *stage) {
  static const char *const words[] = {"bitflip", "arith", "interest", "(over)", "inference", "quick eff", "input-to-state"};
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    if (strstr(stage, words[i])) return true;
  return false;
}

/* Call this before an execution, while offers wait. Returns the size of the one
 * to run in place of bytes, or 0. */
static size_t substitute_import(const uint8_t *bytes, bool before_custom_stage) {
  if (!afl.stage || fuzzer.keeps_originals || imports.displaced) return 0;
  struct execution last = imports.last, next = {afl.stage->name, afl.stage->step, bytes};
  imports.last = next;
  /* A stage's first run can be a baseline, and a second run of one step confirms a hang. */
  if (next.stage != last.stage || next.step == last.step) return 0;

  bool is_random = dss_is_random_stage(next.stage);
  if (!is_random) {
    uint64_t now = dss_clock(CLOCK_MONOTONIC_COARSE);
    if (!imports.due) imports.due = now + IMPORT_PATIENCE;
    if (now < imports.due || !before_custom_stage || next.bytes != last.bytes || !is_systematic_stage(next.stage)) return 0;
  }
  size_t size = take_import(AFL_MAX_INPUT);
  if (size && is_random) afl.stage->steps++;
  else if (size) imports.displaced = bytes;
  return size;
}

/* Call this before every execution. Returns true if it is an offer's, and sets
 * what to run. */
static bool run_import(uint8_t **bytes, size_t *size, bool before_custom_stage) {
  unlabel_import();
  if (imports.is_next) {
    imports.is_next = false;
  } else if (*bytes == imports.displaced && *size <= sizeof imports.buffer) {
    *bytes = memcpy(imports.buffer, *bytes, *size);
    imports.displaced = NULL;
    imports.last.stage = NULL;
    return false;
  } else if (!dss_offered(dss_client)) {
    imports.due = 0;
    imports.last.stage = NULL;
    return false;
  } else {
    size_t substituted = substitute_import(*bytes, before_custom_stage);
    if (!substituted) return false;
    *bytes = imports.buffer;
    *size = substituted;
  }
  label_import();
  return true;
}
