/* A harness whose first byte chooses what it does. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int initialised;
static void *volatile kept;
static volatile int sink;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  initialised = *argc > 0 && **argv;
  return 0;
}

static void behind_magic(const uint8_t *data, size_t size) {
  uint32_t word;
  uint64_t wide;
  if (size < 24) return;
  memcpy(&word, data, sizeof word);
  memcpy(&wide, data + 4, sizeof wide);
  if (word != 0x7e3a91c4) return;
  if (wide != 0x1badc0de5eedf00d) return;
  if (memcmp(data + 12, "\x93\x07\xe1\x5a\xb8\x2f\xd4\x66", 8) == 0) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!initialised) abort();
  if (size == 0) return 0;
  switch (data[0]) {
  case 'm': behind_magic(data + 1, size - 1); break;
#ifndef MAGIC_ONLY
  case 'a': abort();
  case 'e': exit(0);
  case 'g': kept = memset(malloc(160 << 20), 1, 160 << 20), pause(); break;
  case 'h': for (;;) sink++;
  case 'l': kept = malloc(40), kept = NULL; break;
  case 'o': kept = malloc((size_t)3 << 30), free(kept); break;
  case 'p': sink = data[size]; break;
  case 'r': return -1;
  case 'u': kept = memset(malloc(48 << 20), 1, 48 << 20), kept = memset(malloc(48 << 20), 1, 48 << 20); break;
  case 'v': kept = malloc(SIZE_MAX / 2), free(kept); break;
  case 'w': *(uint8_t *)data = 0; break;
#endif
  }
  return 0;
}
