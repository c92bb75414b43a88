/* Opens a dictionary of the Compact C Type Format with libctf (binutils-source), and dumps it as
 * `objdump --ctf` does. */
#include "harness.h"
#include "pool.h"

#include <ctf-api.h>

/* Only linking opens a file, for which the real one needs BFD. */
ctf_archive_t *ctf_open(const char *path, const char *target, int *error) {
  (void)path, (void)target, (void)error;
  abort();
}

/* libctf queues the messages of failed opens in a global list, which must not outlive the pool. */
static void drop_messages(const uint8_t *data, size_t size) {
  (void)data, (void)size;
  for (ctf_next_t *next = NULL; ctf_errwarning_next(NULL, &next, NULL, NULL);) continue;
}

static void dump(const uint8_t *data, size_t size) {
  ctf_sect_t section = {.cts_name = ".ctf", .cts_data = data, .cts_size = size, .cts_entsize = 1};
  int error;
  ctf_dict_t *dictionary = ctf_bufopen(&section, NULL, NULL, &error);
  if (!dictionary) return;
  ctf_lookup_by_name(dictionary, "struct node *");
  ctf_lookup_variable(dictionary, "head");
  for (ctf_sect_names_t part = CTF_SECT_HEADER; part <= CTF_SECT_STR; part++) {
    ctf_dump_state_t *state = NULL;
    for (char *line; (line = ctf_dump(dictionary, &state, part, NULL, NULL));) pool_free(line);
  }
  ctf_dict_close(dictionary);
}

static void run_one(const uint8_t *data, size_t size) {
  pool_run(dump, data, size);
  pool_run(drop_messages, data, size);
  pool_empty();
}
