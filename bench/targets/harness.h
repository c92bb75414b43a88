/* The main function of every benchmark target. A target defines run_one.
 *
 * Under afl-clang-fast the result is persistent and takes its input from shared
 * memory. With -DFORKING, or another compiler, it runs one input: the file that
 * its argument names, or standard input. With -DLIBFUZZER it is libFuzzer's. */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#define MAX_INPUT (1 << 20)

static void run_one(const uint8_t *data, size_t size);

#ifdef LIBFUZZER

#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_one(data, size);
  return 0;
}

#else

/* AddressSanitizer sees a read past the input only if the buffer ends there too. */
static void run_input(const uint8_t *data, size_t size) {
#if __has_feature(address_sanitizer)
  uint8_t *copy = (uint8_t *)malloc(size);
  memcpy(copy, data, size);
  run_one(copy, size);
  free(copy);
#else
  run_one(data, size);
#endif
}

static int run_file(const char *path) {
  static uint8_t data[MAX_INPUT];
  FILE *file = path ? fopen(path, "rb") : stdin;
  if (!file) {
    perror(path);
    return 1;
  }
  run_input(data, fread(data, 1, sizeof data, file));
  return 0;
}

#if defined(__AFL_FUZZ_TESTCASE_LEN) && !defined(FORKING)

#pragma clang diagnostic ignored "-Wsign-compare" /* in AFL's macros */
__AFL_FUZZ_INIT()

int main(int argc, char **argv) {
  __AFL_INIT();
  /* A fuzzer that shares its input never writes the file behind "@@". */
  if (argc > 1 && !getenv("__AFL_SHM_FUZZ_ID")) return run_file(argv[1]);
  const uint8_t *data = __AFL_FUZZ_TESTCASE_BUF;
  /* Outside a fuzzer, a newer runtime would stop the process to wait for a second input. */
  unsigned runs = getenv("__AFL_SHM_ID") ? 10000 : 1;
  while (__AFL_LOOP(runs)) run_input(data, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}

#else

int main(int argc, char **argv) { return run_file(argc > 1 ? argv[1] : NULL); }

#endif
#endif
#endif
