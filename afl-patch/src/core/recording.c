/* A queue of inputs that differ little from one to the next, as those of a
 * systematic stage do. Each is stored as its size, then its edits as length,
 * offset and bytes, and then an edit of length 0. */
#include "core.h"

/* Equal bytes between two differences are stored, up to the size of an edit's header. */
enum { DSS_EDIT_HEADER = 8 };

size_t dss_next_difference(const uint8_t *a, const uint8_t *b, size_t at, size_t size) {
  for (size_t block = 1024; block >= 16; block /= 8)
    while (size - at >= block && memcmp(a + at, b + at, block) == 0) at += block;
  while (at < size && a[at] == b[at]) at++;
  return at;
}

static bool dss_resize(struct dss_bytes *bytes, size_t size) {
  if (bytes->size == size) return true;
  uint8_t *data = realloc(bytes->data, size);
  if (!data) return false;
  if (size > bytes->size) memset(data + bytes->size, 0, size - bytes->size);
  *bytes = (struct dss_bytes){data, size};
  return true;
}

/* An input's edits are never larger than itself and two headers, since a header
 * stands for at least as many equal bytes. */
static bool dss_make_room_to_record(struct dss_recording *recording, size_t input_size) {
  size_t needed = recording->size + input_size + 3 * DSS_EDIT_HEADER;
  if (needed <= recording->capacity) return true;
  size_t capacity = needed + recording->size / 2;
  uint8_t *edits = realloc(recording->edits, capacity);
  if (!edits) return false;
  recording->edits = edits;
  recording->capacity = capacity;
  return true;
}

static void dss_put_word(struct dss_recording *recording, size_t word) {
  dss_store_le32(recording->edits + recording->size, (uint32_t)word);
  recording->size += 4;
}

static size_t dss_take_word(struct dss_recording *recording) {
  recording->played += 4;
  return dss_load_le32(recording->edits + recording->played - 4);
}

static size_t dss_end_of_edit(const uint8_t *a, const uint8_t *b, size_t at, size_t size) {
  size_t end = at + 1;
  for (size_t i = end; i < size && i < end + DSS_EDIT_HEADER; i++)
    if (a[i] != b[i]) end = i + 1;
  return end;
}

bool dss_record(struct dss_recording *recording, struct dss_bytes input, size_t most) {
  if (!input.size) return true;
  if (recording->size > most || !dss_make_room_to_record(recording, input.size)) return false;
  if (!dss_resize(&recording->newest, input.size)) return false;
  uint8_t *newest = recording->newest.data;
  dss_put_word(recording, input.size);
  size_t at = dss_next_difference(newest, input.data, 0, input.size);
  while (at < input.size) {
    size_t length = dss_end_of_edit(newest, input.data, at, input.size) - at;
    dss_put_word(recording, length);
    dss_put_word(recording, at);
    memcpy(recording->edits + recording->size, input.data + at, length);
    memcpy(newest + at, input.data + at, length);
    recording->size += length;
    at = dss_next_difference(newest, input.data, at + length, input.size);
  }
  dss_put_word(recording, 0);
  return true;
}

struct dss_bytes dss_play(struct dss_recording *recording) {
  if (recording->played == recording->size || !dss_resize(&recording->input, dss_take_word(recording))) {
    dss_erase_recording(recording);
    return (struct dss_bytes){0};
  }
  for (size_t length = dss_take_word(recording); length; length = dss_take_word(recording)) {
    size_t at = dss_take_word(recording);
    memcpy(recording->input.data + at, recording->edits + recording->played, length);
    recording->played += length;
  }
  return recording->input;
}

size_t dss_recording_memory(const struct dss_recording *recording) {
  return recording->capacity + 2 * recording->newest.size;
}

void dss_erase_recording(struct dss_recording *recording) {
  free(recording->edits);
  free(recording->newest.data);
  free(recording->input.data);
  *recording = (struct dss_recording){0};
}
