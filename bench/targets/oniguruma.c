/* Compiles a regular expression with Oniguruma (librust-onig-sys-dev) and searches
 * with it. Three bytes choose the syntax, the encoding and the options; then come
 * the pattern, a newline and the subject. */
#include "harness.h"

#include <oniguruma.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HEADER 3
#define MAX_TEXT 256
/* Oniguruma may read a whole character where only its first byte is left. */
#define PADDING 8

static OnigSyntaxType *const syntaxes[] = {
    ONIG_SYNTAX_ONIGURUMA, ONIG_SYNTAX_RUBY,  ONIG_SYNTAX_PERL_NG, ONIG_SYNTAX_PYTHON,
    ONIG_SYNTAX_JAVA,      ONIG_SYNTAX_EMACS, ONIG_SYNTAX_GREP,    ONIG_SYNTAX_POSIX_EXTENDED,
};
static OnigEncoding encodings[] = {
    ONIG_ENCODING_UTF8,   ONIG_ENCODING_ASCII, ONIG_ENCODING_ISO_8859_1, ONIG_ENCODING_UTF16_LE,
    ONIG_ENCODING_EUC_JP, ONIG_ENCODING_SJIS,  ONIG_ENCODING_BIG5,       ONIG_ENCODING_GB18030,
};

/* Before the fork server starts, so that the first input runs like any other. */
__attribute__((constructor)) static void initialize(void) {
  onig_initialize(encodings, COUNT(encodings));
  onig_set_parse_depth_limit(16);
  onig_set_retry_limit_in_match(2000);
  onig_set_retry_limit_in_search(5000);
  onig_set_subexp_call_limit_in_search(500);
  onig_set_match_stack_limit_size(10000);
}

/* Copies the start of a text, and returns its end if it is valid in the encoding,
 * as Oniguruma requires. The buffer is zeroed. */
static const OnigUChar *take(OnigUChar *buffer, const uint8_t *start, const uint8_t *end, OnigEncoding encoding) {
  size_t size = end - start < MAX_TEXT ? (size_t)(end - start) : MAX_TEXT;
  size -= size % (size_t)ONIGENC_MBC_MINLEN(encoding);
  memcpy(buffer, start, size);
  return onigenc_is_valid_mbc_string(encoding, buffer, buffer + size) ? buffer + size : NULL;
}

static void run_one(const uint8_t *data, size_t size) {
  if (size < HEADER) return;
  OnigSyntaxType *syntax = syntaxes[data[0] % COUNT(syntaxes)];
  OnigEncoding encoding = encodings[data[1] % COUNT(encodings)];
  /* The low eight options, from IGNORECASE to DONT_CAPTURE_GROUP, all apply to compiling. */
  OnigOptionType options = data[2];

  const uint8_t *end = data + size, *newline = memchr(data + HEADER, '\n', size - HEADER);
  OnigUChar pattern[MAX_TEXT + PADDING] = {0}, subject[MAX_TEXT + PADDING] = {0};
  const OnigUChar *pattern_end = take(pattern, data + HEADER, newline ? newline : end, encoding);
  const OnigUChar *subject_end = take(subject, newline ? newline + 1 : end, end, encoding);
  if (!pattern_end || !subject_end) return;

  OnigRegex regex;
  OnigErrorInfo error;
  int status = onig_new(&regex, pattern, pattern_end, options, encoding, syntax, &error);
  if (status != ONIG_NORMAL) {
    OnigUChar message[ONIG_MAX_ERROR_MESSAGE_LEN];
    onig_error_code_to_str(message, status, &error);
    return;
  }
  OnigRegion region;
  onig_region_init(&region);
  onig_search(regex, subject, subject_end, subject, subject_end, &region, ONIG_OPTION_NONE);
  /* A range that ends before its start searches backwards. */
  onig_search(regex, subject, subject_end, subject_end, subject, &region, ONIG_OPTION_NONE);
  onig_region_free(&region, 0);
  onig_free(regex);
}
