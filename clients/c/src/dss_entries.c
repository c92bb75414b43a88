/* What the client remembers of each entry, so that it can tell any daemon
 * everything again. Inputs stay in their queue files. Part of dsssched.c. */

enum {
  DSS_MAX_INPUT = 16 << 20,
  DSS_MAX_EDGES = 16 << 20,
  DSS_MAX_TRACE = 1 << 20,
  DSS_MAX_ENTRIES = 4 << 20,
  DSS_RECORD_HEADER = 64,
};

/* One allocation: this, the path, and the trace as gaps between its words, seven
 * bits to a byte. */
struct dss_seed {
  uint8_t origin[DSS_DIGEST];
  uint32_t size, micros, words;
  bool resumed, trimmed;
  char path[];
};

struct dss_slot {
  struct dss_seed *seed; /* NULL if never published, or retracted */
  bool unsent;           /* the daemon has yet to learn the present condition */
};

struct dss_entries {
  struct dss_slot *slots;
  uint32_t capacity;
  uint32_t unsent, first_unsent; /* no slot before first_unsent is unsent */
  struct dss_warning left_out;
};

static struct dss_seed *dss_seed_of(const struct dss_entries *entries, uint64_t number) {
  return number < entries->capacity ? entries->slots[number].seed : NULL;
}

static void dss_mark_unsent(struct dss_entries *entries, uint32_t number) {
  if (entries->slots[number].unsent) return;
  entries->slots[number].unsent = true;
  if (!entries->unsent++ || number < entries->first_unsent) entries->first_unsent = number;
}

/* Entry numbers are valid for one connection. */
static void dss_mark_all_unsent(struct dss_entries *entries) {
  for (uint32_t number = 0; number < entries->capacity; number++)
    if (entries->slots[number].seed) dss_mark_unsent(entries, number);
}

static void dss_forget(struct dss_entries *entries, uint32_t number) {
  if (!dss_seed_of(entries, number)) return;
  free(entries->slots[number].seed);
  entries->slots[number].seed = NULL;
  dss_mark_unsent(entries, number);
}

static void dss_free_entries(struct dss_entries *entries) {
  for (uint32_t number = 0; number < entries->capacity; number++) free(entries->slots[number].seed);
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

/* Returns the first edge from `edge` on that was hit, or size. */
static size_t dss_next_edge(const uint8_t *map, size_t size, size_t edge) {
  for (uint64_t block[4]; edge + sizeof block <= size; edge += sizeof block) {
    memcpy(block, map + edge, sizeof block);
    if (block[0] | block[1] | block[2] | block[3]) break;
  }
  while (edge < size && !map[edge]) edge++;
  return edge;
}

/* Returns the size of the packed trace, and writes it unless packed is NULL. */
static size_t dss_pack_trace(const uint8_t *map, size_t size, uint8_t *packed, uint32_t *words) {
  size_t length = 0;
  uint32_t previous = 0;
  *words = 0;
  for (size_t edge = 1; (edge = dss_next_edge(map, size, edge)) < size; edge++) {
    uint32_t word = (uint32_t)edge << 3 | (uint32_t)(31 - __builtin_clz(map[edge]));
    for (uint32_t gap = word - previous; gap; gap >>= 7, length++)
      if (packed) packed[length] = (uint8_t)(gap & 127) | (gap > 127 ? 128 : 0);
    previous = word;
    ++*words;
  }
  return length;
}

static void dss_unpack_trace(const uint8_t *packed, uint32_t words, uint8_t *out) {
  for (uint32_t word = 0; words; words--, out += 4) {
    int shift = 0;
    do word += (uint32_t)(*packed & 127) << shift, shift += 7;
    while (*packed++ & 128);
    dss_store_le32(out, word);
  }
}

static const char *dss_file_problem(int error) {
  return error == EFBIG ? "it is larger than 16 MiB" : strerror(error);
}

/* Returns NULL, or why the entry cannot be scheduled. */
static const char *dss_remember(struct dss_entries *entries, const struct dss_entry *entry) {
  if (entry->number >= DSS_MAX_ENTRIES) return "the queue has more than 4 Mi entries";
  if (dss_next_edge(entry->map, entry->map_size, DSS_MAX_EDGES) < entry->map_size)
    return "it hits an edge numbered 16 Mi or more";

  /* A target's stray process may still be writing to the map, so the pass that
   * measures and the pass that packs share a copy. */
  size_t map_size = entry->map_size < DSS_MAX_EDGES ? entry->map_size : DSS_MAX_EDGES;
  uint8_t *map = malloc(map_size + 1);
  if (!map) return strerror(ENOMEM);
  if (map_size) memcpy(map, entry->map, map_size);
  uint32_t words;
  size_t path_size = strlen(entry->path) + 1, packed_size = dss_pack_trace(map, map_size, NULL, &words);
  struct dss_seed *seed = calloc(1, sizeof *seed + path_size + packed_size);
  if (seed) dss_pack_trace(map, map_size, (uint8_t *)seed->path + path_size, &seed->words);
  free(map);

  struct dss_bytes input;
  int error = seed && dss_make_slot(entries, entry->number) ? 0 : ENOMEM;
  if (words > DSS_MAX_TRACE || error || (error = dss_read_file(entry->path, DSS_MAX_INPUT, 0, &input))) {
    free(seed);
    return error ? dss_file_problem(error) : "it hits more than 1 Mi edges";
  }
  memcpy(seed->path, entry->path, path_size);
  seed->size = (uint32_t)input.size;
  seed->micros = entry->micros;
  seed->resumed = entry->resumed;
  const struct dss_seed *earlier = dss_seed_of(entries, entry->number);
  if (earlier) {
    memcpy(seed->origin, earlier->origin, DSS_DIGEST);
    seed->trimmed = earlier->trimmed || earlier->size != seed->size;
  } else {
    dss_sha256(input.data, input.size, seed->origin);
  }
  free(input.data);

  dss_forget(entries, entry->number);
  entries->slots[entry->number].seed = seed;
  dss_mark_unsent(entries, entry->number);
  return NULL;
}

static void dss_leave_out(struct dss_entries *entries, const char *path, const char *problem) {
  dss_warn(&entries->left_out, "%s is left to the fuzzer's own order: %s", path, problem);
}

/* Returns 0 or an errno. */
static int dss_seed_record(struct dss_seed *seed, uint32_t number, struct dss_bytes *record) {
  const char *name = dss_base_name(seed->path);
  size_t name_size = strlen(name), before_input = DSS_RECORD_HEADER + 4 * (size_t)seed->words + name_size;
  int error = dss_read_file(seed->path, DSS_MAX_INPUT, before_input, record);
  if (error) return error;
  seed->trimmed |= record->size != seed->size;
  seed->size = (uint32_t)record->size;
  record->size += before_input;

  uint32_t kind_and_flags = 1 | (uint32_t)seed->resumed << 16;
  uint32_t fields[] = {(uint32_t)record->size, kind_and_flags,      number,     seed->micros,
                       seed->words,            (uint32_t)name_size, seed->size, 0};
  for (size_t i = 0; i < 8; i++) dss_store_le32(record->data + 4 * i, fields[i]);
  memset(record->data + 32, 0, DSS_DIGEST);
  if (seed->trimmed) memcpy(record->data + 32, seed->origin, DSS_DIGEST);
  dss_unpack_trace((const uint8_t *)name + name_size + 1, seed->words, record->data + DSS_RECORD_HEADER);
  memcpy(record->data + before_input - name_size, name, name_size);
  return 0;
}

static int dss_retraction_record(uint32_t number, struct dss_bytes *record) {
  if (!(record->data = calloc(1, DSS_RECORD_HEADER))) return ENOMEM;
  record->size = DSS_RECORD_HEADER;
  dss_store_le32(record->data, DSS_RECORD_HEADER);
  dss_store_le32(record->data + 4, 2);
  dss_store_le32(record->data + 8, number);
  return 0;
}

/* Makes the record of the first unsent entry. Returns false if there is none,
 * or none can be made just now. */
static bool dss_next_record(struct dss_entries *entries, struct dss_bytes *record) {
  if (!entries->unsent) return false;
  while (!entries->slots[entries->first_unsent].unsent) entries->first_unsent++;
  uint32_t number = entries->first_unsent;
  struct dss_seed *seed = entries->slots[number].seed;

  int error = seed ? dss_seed_record(seed, number, record) : dss_retraction_record(number, record);
  if (error == ENOMEM || error == EMFILE || error == ENFILE) return false;
  if (error) {
    dss_leave_out(entries, seed->path, dss_file_problem(error));
    dss_forget(entries, number);
    if (dss_retraction_record(number, record)) return false;
  }
  entries->slots[number].unsent = false;
  entries->unsent--;
  return true;
}
