/* Reads and prints stabs debugging information, as `objdump -g` does (binutils-source). A line of
 * the input is one symbol: its type as two hexadecimal digits, a space, and its string. */
#define _GNU_SOURCE
#define PACKAGE "binutils"
#include "harness.h"
#include "pool.h"

#include <bfd.h>
#include <budbg.h>
#include <debug.h>

/* These three are all that is needed of BFD and of paths, when there is no object file. */
int filename_cmp(const char *a, const char *b) { return strcmp(a, b); }

bfd_vma bfd_scan_vma(const char *text, const char **end, int base) { return strtoull(text, (char **)end, base); }

void bfd_map_over_sections(bfd *file, void (*visit)(bfd *, asection *, void *), void *data) {
  (void)file, (void)visit, (void)data;
}

static ssize_t discard(void *cookie, const char *text, size_t size) {
  (void)cookie, (void)text;
  return (ssize_t)size;
}

static void print_symbols(const uint8_t *data, size_t size) {
  static const bfd_target format;
  static bfd file = {.xvec = &format};
  void *debug = debug_init();
  void *reader = start_stab(debug, &file, true, NULL, 0);
  bfd_vma address = 0;
  for (const uint8_t *line = data, *end = data + size; end - line > 3;) {
    const uint8_t *stop = memchr(line + 3, '\n', (size_t)(end - line - 3));
    if (!stop) stop = end;
    int type = (int)strtol((char[]){(char)line[0], (char)line[1], 0}, NULL, 16);
    size_t length = (size_t)(stop - line - 3);
    char *string = memcpy(pool_calloc(length + 1, 1), line + 3, length);
    if (!parse_stab(debug, reader, type, 0, address++, string)) return;
    line = stop + (stop < end);
  }
  if (finish_stab(debug, reader)) print_debugging_info(stdout, debug, &file, NULL, NULL, false);
}

static void run_one(const uint8_t *data, size_t size) {
  static FILE *nowhere;
  if (!nowhere) nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){.write = discard});
  FILE *real = stdout;
  stdout = nowhere; /* warnings too: see readelf.include/config.h */
  pool_run(print_symbols, data, size);
  pool_empty();
  stdout = real;
}
