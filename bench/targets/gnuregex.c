/* Compiles a regular expression with the old GNU matcher in libiberty (binutils-source), and
 * searches a short text. The first byte chooses the syntax. */
#define _GNU_SOURCE
#include "harness.h"

#include <xregex.h>

/* The matcher backtracks, so a longer pattern or text would mostly buy hangs. */
#define MAX_PATTERN 128
static const char text[] = "ab a_1\nB";

static const reg_syntax_t syntaxes[] = {
    RE_SYNTAX_POSIX_EXTENDED, RE_SYNTAX_POSIX_BASIC, RE_SYNTAX_EMACS, RE_SYNTAX_GNU_AWK,
    RE_SYNTAX_AWK,            RE_SYNTAX_GREP,        RE_SYNTAX_EGREP, RE_SYNTAX_POSIX_EGREP,
};

static void run_one(const uint8_t *data, size_t size) {
  if (size < 1 || size > MAX_PATTERN) return;
  re_set_syntax(syntaxes[data[0] % (sizeof syntaxes / sizeof *syntaxes)]);
  struct re_pattern_buffer pattern = {.fastmap = malloc(256)};
  struct re_registers groups = {0};
  const int length = sizeof text - 1;
  if (!re_compile_pattern((const char *)data + 1, size - 1, &pattern))
    re_search(&pattern, text, length, 0, length, &groups);
  free(groups.start);
  free(groups.end);
  regfree(&pattern);
}
