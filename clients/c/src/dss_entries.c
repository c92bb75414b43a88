/* What the client remembers of each entry, so that it can tell any daemon
 * everything again. Inputs stay in their queue files, but short ones that are asked
 * for are copied: opening a file takes as long as a run of a quick target. */
#include "dss_private.h"

enum { DSS_RECORD_HEADER = 64, DSS_RECORD_ORIGIN = 32 };
enum { DSS_LONGEST_COPY = 16 << 10, DSS_MOST_COPIED = 32 << 20 };
enum { DSS_SEED_RECORD = 1, DSS_RETRACTION_RECORD = 2 };
enum { DSS_RESUMED_FLAG = 1 << 16, DSS_IMPORTED_FLAG = 2 << 16, DSS_STEADY_FLAG = 4 << 16 }; /* in one word with the kind */

struct dss_seed *dss_seed_of(const struct dss_entries *entries, uint64_t number) {
  return number < entries->capacity ? entries->slots[number].seed : NULL;
}

struct dss_bytes dss_duplicate(struct dss_bytes bytes) {
  uint8_t *data = malloc(bytes.size);
  return data ? (struct dss_bytes){memcpy(data, bytes.data, bytes.size), bytes.size} : (struct dss_bytes){0};
}

struct dss_bytes dss_copy_input(struct dss_entries *entries, uint32_t number) {
  struct dss_bytes input = {0};
  if (!dss_seed_of(entries, number)) return input;
  struct dss_slot *slot = &entries->slots[number];
  if (slot->copy.size) return dss_duplicate(slot->copy);
  dss_read_file(slot->seed->path, DSS_MAX_INPUT, 0, &input);
  if (input.size && input.size <= DSS_LONGEST_COPY && entries->copied < DSS_MOST_COPIED) {
    slot->copy = dss_duplicate(input);
    entries->copied += slot->copy.size;
  }
  return input;
}

/* This follows every change of an entry, so the copy goes here. */
void dss_mark_unsent(struct dss_entries *entries, uint32_t number) {
  entries->copied -= entries->slots[number].copy.size;
  free(entries->slots[number].copy.data);
  entries->slots[number].copy = (struct dss_bytes){0};
  if (entries->slots[number].unsent) return;
  entries->slots[number].unsent = true;
  if (!entries->unsent || number < entries->first_unsent) entries->first_unsent = number;
  entries->unsent++;
}

/* Entry numbers are valid for one connection. */
void dss_mark_all_unsent(struct dss_entries *entries) {
  for (uint32_t number = 0; number < entries->capacity; number++)
    if (entries->slots[number].seed) dss_mark_unsent(entries, number);
}

void dss_forget(struct dss_entries *entries, uint32_t number) {
  if (!dss_seed_of(entries, number)) return;
  free(entries->slots[number].seed);
  entries->slots[number].seed = NULL;
  entries->published--;
  dss_mark_unsent(entries, number);
}

void dss_free_entries(struct dss_entries *entries) {
  for (uint32_t number = 0; number < entries->capacity; number++) {
    free(entries->slots[number].seed);
    free(entries->slots[number].copy.data);
  }
  free(entries->slots);
}

static bool dss_make_slot(struct dss_entries *entries, uint32_t number) {
  if (number < entries->capacity) return true;
  uint32_t capacity = number + number / 2 + 256;
  struct dss_slot *slots = realloc(entries->slots, capacity * sizeof *slots);
  if (!slots) return false;
  memset(slots + entries->capacity, 0, (capacity - entries->capacity) * sizeof *slots);
  entries->slots = slots;
  entries->capacity = capacity;
  return true;
}

static void dss_leave_out(struct dss_entries *entries, const char *path, const char *problem) {
  dss_warn(&entries->left_out, "%s is left to the fuzzer's own order: %s", path, problem);
}

static void dss_drop_unreadable(struct dss_entries *entries, uint32_t number, int error) {
  dss_leave_out(entries, entries->slots[number].seed->path, error == EFBIG ? "it is larger than 16 MiB" : strerror(error));
  dss_forget(entries, number);
}

static bool dss_may_pass(int error) { return error == ENOMEM || error == EMFILE || error == ENFILE; }

/* Returns NULL, or why the entry cannot be scheduled. */
static const char *dss_store_seed(struct dss_entries *entries, const struct dss_facts *facts, const struct dss_trace *trace) {
  if (facts->number >= DSS_MAX_ENTRIES) return "the queue has more than 4 Mi entries";
  if (trace->problem) return trace->problem;
  size_t path_size = strlen(facts->path) + 1;
  if (!dss_make_slot(entries, facts->number)) return strerror(ENOMEM);
  struct dss_seed *seed = malloc(sizeof *seed + path_size + trace->size);
  if (!seed) return strerror(ENOMEM);

  /* An entry that is published again keeps its origin and its lineage. */
  const struct dss_seed *earlier = dss_seed_of(entries, facts->number);
  *seed = earlier ? *earlier : (struct dss_seed){.parent = facts->parent, .imported = facts->imported};
  seed->micros = facts->micros;
  seed->resumed = facts->resumed;
  seed->steady = facts->steady;
  seed->words = trace->words;
  memcpy(seed->path, facts->path, path_size);
  if (trace->size) memcpy(seed->path + path_size, trace->packed, trace->size);

  dss_forget(entries, facts->number);
  entries->slots[facts->number].seed = seed;
  entries->published++;
  dss_mark_unsent(entries, facts->number);
  return NULL;
}

void dss_remember(struct dss_entries *entries, const struct dss_facts *facts, const struct dss_trace *trace) {
  const char *problem = dss_store_seed(entries, facts, trace);
  if (problem) dss_leave_out(entries, facts->path, problem);
}

void dss_fix_origin(struct dss_entries *entries, uint32_t number) {
  struct dss_seed *seed = dss_seed_of(entries, number);
  if (!seed || seed->has_origin) return;
  struct dss_bytes input;
  int error = dss_read_file(seed->path, DSS_MAX_INPUT, 0, &input);
  if (error) {
    if (!dss_may_pass(error)) dss_drop_unreadable(entries, number, error);
    return;
  }
  dss_sha256(input.data, input.size, seed->origin);
  seed->has_origin = true;
  seed->size = (uint32_t)input.size;
  free(input.data);
}

/* Returns 0 or an errno. */
static int dss_seed_record(struct dss_seed *seed, uint32_t number, struct dss_bytes *record) {
  const char *name = dss_base_name(seed->path);
  size_t name_size = strlen(name);
  size_t before_input = DSS_RECORD_HEADER + 4 * (size_t)seed->words + name_size;
  int error = dss_read_file(seed->path, DSS_MAX_INPUT, before_input, record);
  if (error) return error;
  seed->trimmed |= seed->has_origin && record->size != seed->size;
  seed->size = (uint32_t)record->size;
  record->size += before_input;

  uint32_t kind_and_flags = DSS_SEED_RECORD;
  if (seed->resumed) kind_and_flags |= DSS_RESUMED_FLAG;
  if (seed->imported) kind_and_flags |= DSS_IMPORTED_FLAG;
  if (seed->steady) kind_and_flags |= DSS_STEADY_FLAG;
  const uint32_t fields[] = {(uint32_t)record->size, kind_and_flags,      number,     seed->micros,
                             seed->words,            (uint32_t)name_size, seed->size, seed->parent};
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) dss_store_le32(record->data + 4 * i, fields[i]);
  memset(record->data + DSS_RECORD_ORIGIN, 0, DSS_DIGEST);
  if (seed->trimmed) memcpy(record->data + DSS_RECORD_ORIGIN, seed->origin, DSS_DIGEST);
  dss_unpack_trace((const uint8_t *)name + name_size + 1, seed->words, record->data + DSS_RECORD_HEADER);
  memcpy(record->data + before_input - name_size, name, name_size);
  return 0;
}

static int dss_retraction_record(uint32_t number, struct dss_bytes *record) {
  record->data = calloc(1, DSS_RECORD_HEADER);
  if (!record->data) return ENOMEM;
  record->size = DSS_RECORD_HEADER;
  dss_store_le32(record->data, DSS_RECORD_HEADER);
  dss_store_le32(record->data + 4, DSS_RETRACTION_RECORD);
  dss_store_le32(record->data + 8, number);
  return 0;
}

bool dss_next_record(struct dss_entries *entries, struct dss_bytes *record) {
  if (!entries->unsent) return false;
  while (!entries->slots[entries->first_unsent].unsent) entries->first_unsent++;
  uint32_t number = entries->first_unsent;
  struct dss_seed *seed = entries->slots[number].seed;

  int error = seed ? dss_seed_record(seed, number, record) : dss_retraction_record(number, record);
  if (dss_may_pass(error)) return false;
  if (error) {
    dss_drop_unreadable(entries, number, error);
    if (dss_retraction_record(number, record)) return false;
  }
  entries->slots[number].unsent = false;
  entries->unsent--;
  return true;
}
