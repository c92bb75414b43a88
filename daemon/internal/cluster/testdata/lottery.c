/* A target whose every run costs the same, and whose finds come at a steady rate
 * and seldom twice: one input in ODDS reaches one of 1,024 edges, by its hash. An
 * input of exactly 1 MiB has an edge of its own. */
#include <stdint.h>
#include <unistd.h>

static volatile unsigned sink;

enum { ODDS = 10000, PRIZES = 1024 };

#define EACH4(f, name) f(name##0) f(name##1) f(name##2) f(name##3)
#define EACH16(f, name) EACH4(f, name##0) EACH4(f, name##1) EACH4(f, name##2) EACH4(f, name##3)
#define EACH64(f, name) EACH16(f, name##0) EACH16(f, name##1) EACH16(f, name##2) EACH16(f, name##3)
#define EACH256(f, name) EACH64(f, name##0) EACH64(f, name##1) EACH64(f, name##2) EACH64(f, name##3)
#define EACH_PRIZE(f) EACH256(f, prize0) EACH256(f, prize1) EACH256(f, prize2) EACH256(f, prize3)
#define DEFINE(name) static void name(void) {}
#define LIST(name) name,

EACH_PRIZE(DEFINE)
static void (*volatile prizes[PRIZES])(void) = {EACH_PRIZE(LIST)};

static void run(const unsigned char *data, size_t size) {
  uint64_t hash;
  if (size < sizeof hash) return;
  if (size == 1 << 20) {
    sink++;
    return;
  }
  __builtin_memcpy(&hash, data, sizeof hash);
  hash *= 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
  uint64_t ticket = (hash >> 16) % (PRIZES * ODDS);
  if (ticket < PRIZES) prizes[ticket]();
}

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  __AFL_INIT();
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(10000)) run(data, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}
