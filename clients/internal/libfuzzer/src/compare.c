/* Logs the comparisons that the compiler and the sanitizers report to libFuzzer, in a table like
 * that of AFL++ 4.04c. Package compare reads it. */
#include "driver.h"

enum { SITES = 1 << 16, INTEGER_SLOTS = 32, BYTES_SLOTS = 8, LONGEST = 31, STRING = 0x80 };
enum { INTEGERS = 1, BYTES = 2 };
enum { EQUALITY = 1, ORDER = 6 };

static struct {
  struct header {
    uint64_t hits : 24, : 24, width : 5, tag : 2, attribute : 4, : 5;
  } headers[SITES];
  union {
    struct {
      uint64_t low[2], high[2];
    } integers[INTEGER_SLOTS];
    struct operand {
      uint8_t data[LONGEST], length;
    } bytes[BYTES_SLOTS][2];
  } rows[SITES];
} *table;

bool compare_logging;

#define CALLER ((uintptr_t)__builtin_return_address(0))

static uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

/* This is compare.SiteOf. */
static size_t site_of(uint64_t address) {
  const uint64_t key = 0xc73ab174c5ecd5a2, prime = 0x9fb21c651e98df25;
  uint64_t h = rotate(address, 32) ^ key;
  h = (h ^ rotate(h, 24) ^ rotate(h, 49)) * prime;
  h = (h ^ ((h >> 35) + 8)) * prime;
  return (h ^ h >> 28) % SITES;
}

/* Returns how often a site has been passed, or -1 if another kind of comparison has taken it. */
static long pass(size_t site, unsigned tag, unsigned width, unsigned attribute) {
  struct header *header = &table->headers[site];
  if (header->hits == 0) *header = (struct header){.width = width - 1, .tag = tag, .attribute = attribute};
  return header->tag == tag && header->width == width - 1 ? (long)header->hits++ : -1;
}

static void log_integers(uintptr_t place, unsigned width, unsigned attribute, uint64_t a, uint64_t b) {
  size_t site = site_of(place);
  long hits = pass(site, INTEGERS, width, attribute);
  if (hits < 0) return;
  table->rows[site].integers[hits % INTEGER_SLOTS].low[0] = a;
  table->rows[site].integers[hits % INTEGER_SLOTS].low[1] = b;
}

/* A hook is not told what the comparison asks, so both questions are logged. Random edits get
 * past a single byte's order. */
static void compared(uintptr_t place, unsigned width, uint64_t a, uint64_t b) {
  if (!compare_logging) return;
  log_integers(place, width, EQUALITY, a, b);
  if (width > 1) log_integers(~place, width, ORDER, a, b);
}

/* A constant comes first here, and second in AFL++'s table. */
static void on_cmp1(uint8_t a, uint8_t b) { compared(CALLER, 1, b, a); }
static void on_cmp2(uint16_t a, uint16_t b) { compared(CALLER, 2, b, a); }
static void on_cmp4(uint32_t a, uint32_t b) { compared(CALLER, 4, b, a); }
static void on_cmp8(uint64_t a, uint64_t b) { compared(CALLER, 8, b, a); }

/* The cases follow their number and their width in bits. */
static void on_switch(uint64_t value, const uint64_t *cases) {
  unsigned width = (unsigned)(cases[1] + 7) / 8;
  for (uint64_t i = 0; compare_logging && i < cases[0]; i++) {
    log_integers(CALLER + ((i + 1) << 48), width, EQUALITY, value, cases[2 + i]);
  }
}

static void log_bytes(void *place, const void *a, size_t a_size, const void *b, size_t b_size, uint8_t flag) {
  if (!compare_logging || a_size == 0 || b_size == 0) return;
  size_t site = site_of((uintptr_t)place);
  long hits = pass(site, BYTES, LONGEST, 0);
  if (hits < 0) return;
  struct operand *slot = table->rows[site].bytes[hits % BYTES_SLOTS];
  copy_bytes(slot[0].data, a, least(a_size, LONGEST));
  copy_bytes(slot[1].data, b, least(b_size, LONGEST));
  slot[0].length = (uint8_t)least(a_size, LONGEST) | flag;
  slot[1].length = (uint8_t)least(b_size, LONGEST) | flag;
}

/* The size of a string with its NUL, as far as it is compared and logged. */
static size_t string_size(const char *text, size_t limit) {
  size_t size = 0;
  while (size < least(limit, LONGEST) && text[size++]) {}
  return size;
}

static void on_memcmp(void *place, const void *a, const void *b, size_t size) { log_bytes(place, a, size, b, size, 0); }

static void on_strncmp(void *place, const char *a, const char *b, size_t limit) {
  size_t a_size = string_size(a, limit), b_size = string_size(b, limit);
  log_bytes(place, a, a_size, b, b_size, a_size == limit && b_size == limit ? 0 : STRING);
}

static void on_strcmp(void *place, const char *a, const char *b) { on_strncmp(place, a, b, SIZE_MAX); }

/* A search succeeds if the haystack begins with the needle. */
static void on_memmem(void *place, const void *haystack, size_t size, const void *needle, size_t needle_size) {
  log_bytes(place, haystack, least(size, needle_size), needle, needle_size, 0);
}

static void on_strstr(void *place, const char *haystack, const char *needle) {
  on_memmem(place, haystack, string_size(haystack, SIZE_MAX) - 1, needle, string_size(needle, SIZE_MAX) - 1);
}

static const struct {
  const char *name;
  void *logger;
} hooks[] = {
    {"__sanitizer_cov_trace_cmp1", on_cmp1},          {"__sanitizer_cov_trace_const_cmp1", on_cmp1},
    {"__sanitizer_cov_trace_cmp2", on_cmp2},          {"__sanitizer_cov_trace_const_cmp2", on_cmp2},
    {"__sanitizer_cov_trace_cmp4", on_cmp4},          {"__sanitizer_cov_trace_const_cmp4", on_cmp4},
    {"__sanitizer_cov_trace_cmp8", on_cmp8},          {"__sanitizer_cov_trace_const_cmp8", on_cmp8},
    {"__sanitizer_cov_trace_switch", on_switch},      {"__sanitizer_cov_trace_pc_indir", NULL},
    {"__sanitizer_weak_hook_memcmp", on_memcmp},      {"__sanitizer_weak_hook_memmem", on_memmem},
    {"__sanitizer_weak_hook_strcmp", on_strcmp},      {"__sanitizer_weak_hook_strcasecmp", on_strcmp},
    {"__sanitizer_weak_hook_strncmp", on_strncmp},    {"__sanitizer_weak_hook_strncasecmp", on_strncmp},
    {"__sanitizer_weak_hook_strstr", on_strstr},      {"__sanitizer_weak_hook_strcasestr", on_strstr},
};

void compare_open(void *fuzzers_table) {
  table = fuzzers_table;
  for (size_t i = 0; i < COUNT(hooks); i++) redirect(find_function(hooks[i].name), table ? hooks[i].logger : NULL);
}
