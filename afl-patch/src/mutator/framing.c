/* In a binary format with offsets, one insertion or deletion spoils all the other edits of its
 * stack. So each stack has a framing, which says what becomes of the edits that would move bytes. */
#include "mutator.h"

enum {
  DSS_FIELD_SIZE = 4,
  DSS_MOST_FIELDS = 1024,
  DSS_LEAST_OFFSET = 16, /* a smaller number is more likely a type or a count */
};

static uint32_t dss_load_field(const uint8_t *bytes, bool big_endian) {
  return big_endian ? __builtin_bswap32(dss_load_le32(bytes)) : dss_load_le32(bytes);
}

void dss_store_field(uint8_t *bytes, bool big_endian, uint32_t value) {
  dss_store_le32(bytes, big_endian ? __builtin_bswap32(value) : value);
}

/* The offset of the lowest byte in a field. */
static size_t dss_low_byte(const struct dss_mutator *m) { return m->big_endian ? DSS_FIELD_SIZE - 1 : 0; }

/* Whether an integer could be an offset or a length within the input. */
static bool dss_is_field(const struct dss_mutator *m, size_t at, bool big_endian) {
  uint32_t value = dss_load_field(m->input.data + at, big_endian);
  return value && value <= m->input.size;
}

void dss_find_fields(struct dss_mutator *m) {
  if (m->is_text) return;
  size_t size = dss_smaller(m->input.size, DSS_SEARCHED_BYTES);
  int lead = 0;
  for (size_t at = 0; at + DSS_FIELD_SIZE <= size; at += DSS_FIELD_SIZE)
    lead += dss_is_field(m, at, true) - dss_is_field(m, at, false);
  m->big_endian = lead > 0;

  struct dss_mask *mask = &m->masks[DSS_ON_FIELDS];
  mask->offsets = malloc(DSS_MOST_FIELDS * sizeof *mask->offsets);
  for (size_t at = 0; mask->offsets && at + DSS_FIELD_SIZE <= size && mask->count < DSS_MOST_FIELDS; at += 2)
    if (dss_is_field(m, at, m->big_endian)) mask->offsets[mask->count++] = (uint32_t)(at + dss_low_byte(m));
}

/* Prepares the fields for a splice. A field that closely follows an offset is taken for the
 * length of what lies there, and any other for an offset. */
static void dss_repair_fields(struct dss_mutator *m, struct dss_splice splice) {
  const struct dss_mask *fields = &m->masks[DSS_ON_FIELDS];
  const size_t last = splice.at + splice.removed;
  uint64_t offset = 0;
  size_t offset_at = 0;
  for (size_t i = 0; i < fields->count; i++) {
    size_t start = fields->offsets[i] - dss_low_byte(m);
    uint64_t value = dss_load_field(m->mutant + start, m->big_endian);
    bool follows = start - offset_at == DSS_FIELD_SIZE || start - offset_at == 2 * DSS_FIELD_SIZE;
    bool grows;
    if (follows && offset >= DSS_LEAST_OFFSET && offset + value <= m->size) {
      grows = offset <= splice.at && last <= offset + value;
      offset = 0;
    } else {
      grows = value >= last && value >= DSS_LEAST_OFFSET;
      offset = value;
      offset_at = start;
    }
    if (grows) dss_store_field(m->mutant + start, m->big_endian, (uint32_t)(value + splice.size - splice.removed));
  }
}

struct dss_splice dss_frame(struct dss_mutator *m, struct dss_splice splice) {
  if (splice.size == splice.removed) return splice;
  if (m->framing == DSS_REPAIRED) {
    dss_repair_fields(m, splice);
    m->framing = DSS_IN_PLACE;
  } else if (m->framing == DSS_IN_PLACE && splice.at + splice.removed < m->size) {
    if (!splice.size) memset(m->mutant + splice.at, 0, splice.removed);
    splice.size = dss_smaller(splice.size, m->size - splice.at);
    splice.removed = splice.size;
  }
  return splice;
}
