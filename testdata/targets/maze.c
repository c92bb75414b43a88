/* A target for tests, whose behaviour the start of its input selects:
 *
 *   FUZ!   aborts: the planted crash, found a byte at a time
 *   #hang  never ends
 *   #heap  overflows a heap block, which only a sanitizer notices
 *   #grab  aborts unless it can reserve 256 MiB
 *   #kill  kills the fork server
 *   #gone  removes the input file
 *   open-sesame-7f3a91  raises SIGSEGV: out of reach without a dictionary
 *
 * It reads the file that its argument names, or standard input. Build with
 * -DPERSISTENT for shared-memory input, -DDEFERRED for a late fork server,
 * -DNOISY for edges that flip at random, and -DSPELLED to have the last word among
 * the constants. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static volatile int sink;

/* Variables, because our mutators try the strings among a program's constants. */
char hang[] = "#hang", heap[] = "#heap", grab[] = "#grab", slay[] = "#kill", gone[] = "#gone";
#ifdef SPELLED
const
#endif
char sesame[] = "open-sesame-7f3a91";

/* Compares without branching, so that the word gives no coverage to climb. */
static int starts_with(const unsigned char *data, size_t size, const char *word) {
  volatile unsigned difference = 0;
  if (size < strlen(word)) return 0;
  for (size_t i = 0; word[i]; i++) difference |= data[i] ^ (unsigned char)word[i];
  return difference == 0;
}

#ifdef NOISY
#define FLIP(n) if (noise[n] < (n) * 4 + 1) sink++;
#define FLIP4(n) FLIP(n) FLIP(n + 1) FLIP(n + 2) FLIP(n + 3)
#define FLIP16(n) FLIP4(n) FLIP4(n + 4) FLIP4(n + 8) FLIP4(n + 12)
#define RARE(n) if (noise[n] == 7) sink++;
#define RARE4(n) RARE(n) RARE(n + 1) RARE(n + 2) RARE(n + 3)
#define RARE16(n) RARE4(n) RARE4(n + 4) RARE4(n + 8) RARE4(n + 12)
static void flip_edges(void) {
  unsigned char noise[128];
  if (getrandom(noise, sizeof noise, 0) < 0) abort();
  FLIP16(0) FLIP16(16) FLIP16(32)
  RARE16(48) RARE16(64) RARE16(80) RARE16(96) RARE16(112)
}
#else
static void flip_edges(void) {}
#endif

static void run(const unsigned char *data, size_t size, const char *path) {
  flip_edges();
  if (size >= 4 && data[0] == 'F') {
    sink++;
    if (data[1] == 'U') {
      sink++;
      if (data[2] == 'Z') {
        sink++;
        if (data[3] == '!') abort();
      }
    }
  }
  if (starts_with(data, size, sesame)) raise(SIGSEGV);
  if (starts_with(data, size, hang))
    for (;;) pause();
  if (starts_with(data, size, grab)) {
    void *volatile block = malloc(256 << 20);
    if (!block) abort();
    free(block);
  }
  if (starts_with(data, size, slay)) kill(getppid(), SIGKILL);
  if (starts_with(data, size, gone) && path) unlink(path);
  if (starts_with(data, size, heap)) {
    volatile char *block = malloc(size);
    block[size] = 1;
    free((void *)block);
  }
  for (const unsigned char *x = data; (x = memchr(x, 'x', size - (size_t)(x - data))); x++) sink++;
}

#ifdef PERSISTENT
#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(void) {
  __AFL_INIT();
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000)) run(data, __AFL_FUZZ_TESTCASE_LEN, NULL);
  return 0;
}
#else
int main(int argc, char **argv) {
  static unsigned char data[1 << 20];
#ifdef DEFERRED
  __AFL_INIT();
#endif
  ssize_t size = read(argc > 1 ? open(argv[1], O_RDONLY) : 0, data, sizeof data);
  if (size < 0) return 1;
  run(data, (size_t)size, argv[1]);
  return 0;
}
#endif
