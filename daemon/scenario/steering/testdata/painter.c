/* A target that writes its own coverage, so that a test knows all that it can yield.
 *
 * A "member" is 16 copies of a four-byte tag: a family from 'A', a number from 'a', then
 * "#%". Members of one family share most of their edges, and those of two share none.
 * Every other input has one trace, so fuzzing a corpus of members finds nothing.
 *
 * The environment adds behaviour:
 *
 *   PAINTER_PAUSE=N    every run sleeps for N microseconds
 *   PAINTER_SLOW=N     members of family 'H' sleep for N more
 *   PAINTER_WIDE=1     every run hits 20,000 more edges
 *   PAINTER_FERTILE=1  each of the first four bytes chooses an edge, so finds keep coming
 *   PAINTER_FRAGILE=1  an input that starts with a byte above 127 aborts
 *   PAINTER_LOG=FILE   an input with pieces of exactly two members appends their families */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  TAG = 4,
  MEMBER = 16 * TAG,
  FAMILIES = 8,
  NUMBERS = 26,
  FAMILY_EDGES = 40,
  WIDE_EDGES = 20000,
  /* Where each kind of edge starts, past those of the compiler. */
  FAMILY_START = 1000,
  NUMBER_START = 1500,
  LENGTH_EDGE = 1900,
  FERTILE_START = 2000,
  WIDE_START = 4000,
};

/* AFL's runtime sizes the map by the guards that it finds. */
__attribute__((section("__sancov_guards"), used)) uint32_t spare_guards[WIDE_START + WIDE_EDGES];
extern uint8_t *__afl_area_ptr;

static int setting(const char *name) {
  const char *value = getenv(name);
  return value ? atoi(value) : 0;
}

static int is_tag(const uint8_t *at) {
  return at[0] >= 'A' && at[0] < 'A' + FAMILIES && at[1] >= 'a' && at[1] < 'a' + NUMBERS && at[2] == '#' && at[3] == '%';
}

/* A piece is three tags in a row, which a stray mutation of one tag does not make. */
static void log_mixture(int log, const uint8_t *data, size_t size) {
  const uint8_t *first = NULL;
  const uint8_t *second = NULL;
  for (const uint8_t *at = data; at + 3 * TAG <= data + size; at++) {
    if (!is_tag(at) || memcmp(at, at + TAG, 2 * TAG)) continue;
    if (!first || !memcmp(at, first, TAG)) first = at;
    else if (!second || !memcmp(at, second, TAG)) second = at;
    else return;
  }
  if (second && write(log, (uint8_t[]){first[0], second[0], '\n'}, 3) != 3) abort();
}

void paint(const uint8_t *data, size_t size) {
  static int log = -1;
  if (log < 0 && getenv("PAINTER_LOG")) log = open(getenv("PAINTER_LOG"), O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (log >= 0) log_mixture(log, data, size);
  if (setting("PAINTER_FRAGILE") && size && data[0] > 127) abort();

  int pause = setting("PAINTER_PAUSE");
  if (size == MEMBER && is_tag(data) && !memcmp(data, data + TAG, MEMBER - TAG)) {
    memset(__afl_area_ptr + FAMILY_START + (data[0] - 'A') * FAMILY_EDGES, 1, FAMILY_EDGES);
    __afl_area_ptr[NUMBER_START + data[1] - 'a'] = 1;
    if (data[0] == 'H') pause += setting("PAINTER_SLOW");
  }
  if (setting("PAINTER_WIDE")) memset(__afl_area_ptr + WIDE_START, 1, WIDE_EDGES);
  if (setting("PAINTER_FERTILE")) {
    for (size_t i = 0; i < 4 && i < size; i++) __afl_area_ptr[FERTILE_START + 16 * i + data[i] / 16] = 1;
    __afl_area_ptr[LENGTH_EDGE] = size == 3000; /* so that trimming leaves a long seed long */
  }
  if (pause) usleep((useconds_t)pause);
}
