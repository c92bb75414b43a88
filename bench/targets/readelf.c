/* Runs `readelf -a -w` (binutils-source) on the input, in memory and without
 * output. readelf keeps its state in globals and may exit, so every build forks. */
#define _GNU_SOURCE
#ifndef FORKING
#define FORKING
#endif
#include "harness.h"

#include <errno.h>
#include <sys/stat.h>

/* readelf's long loops print as they go, so this bounds its time too. */
#define MAX_OUTPUT (1 << 18)

int readelf_main(int argc, char **argv);

/* The only file there is, and only until it is opened: an archive or a debug
 * link can name any path, its own included. See readelf.include/config.h. */
static FILE *input;
static size_t input_size;

int input_stat(const char *path, struct stat *status) {
  (void)path;
  *status = (struct stat){.st_mode = S_IFREG, .st_size = (off_t)input_size};
  if (input) return 0;
  errno = ENOENT;
  return -1;
}

FILE *input_open(const char *path) {
  (void)path;
  FILE *file = input;
  input = NULL;
  if (!file) errno = ENOENT;
  return file;
}

char *input_realpath(const char *path) { return strdup(path); }

static ssize_t discard(void *cookie, const char *text, size_t size) {
  (void)cookie, (void)text;
  static size_t written;
  written += size;
  if (written > MAX_OUTPUT) _exit(0);
  return (ssize_t)size;
}

static void run_one(const uint8_t *data, size_t size) {
  input = fmemopen((void *)data, size, "rb");
  input_size = size;
  stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = discard});
  if (!input || !stdout) return;
  readelf_main(4, (char *[]){"readelf", "-a", "-w", "input", NULL});
}
