/* The tiny target with a map of over 200,000 edges, of which a run reaches a few hundred, far apart.
 * Every fuzzer soon has all that can be reached, and then differs only in what the map costs it. */
#include "../targets/harness.h"

static volatile unsigned sink, never;

#define TEN(x) x x x x x x x x x x
#define BRANCHES TEN(TEN(if (never) sink = 0;))
#define FUNCTION(name) static void name(void) { if (never) { BRANCHES BRANCHES BRANCHES BRANCHES BRANCHES } }
#define CALL(name) name();

#define TEN_NAMES(use, n) use(n##0) use(n##1) use(n##2) use(n##3) use(n##4) \
                          use(n##5) use(n##6) use(n##7) use(n##8) use(n##9)
#define FIFTY_NAMES(use, n) TEN_NAMES(use, n##0) TEN_NAMES(use, n##1) TEN_NAMES(use, n##2) \
                            TEN_NAMES(use, n##3) TEN_NAMES(use, n##4)
#define EACH_NAME(use) FIFTY_NAMES(use, a) FIFTY_NAMES(use, b) FIFTY_NAMES(use, c) FIFTY_NAMES(use, d)

EACH_NAME(FUNCTION)

static void run_one(const uint8_t *data, size_t size) {
  EACH_NAME(CALL)
  for (size_t i = 0; i < size && i < 4 && data[i] == "wide"[i]; i++) sink++;
}
