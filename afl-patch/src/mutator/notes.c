/* A mutator's notes hold what it has learnt on the whole target, for its next start and for other
 * fuzzers. They hold nothing that it has from those, so no evidence counts twice.
 *
 * After the magic come, in little-endian order: the FNV-1a of the rest; for each choice of all odds
 * its microseconds and its thousandths of a reward, in 32 bits each; and the lessons. */
#include "mutator.h"

static const char dss_notes_magic[] = "dssnote1"; /* changes with the meaning of any choice */

enum {
  DSS_NOTES_MAGIC = sizeof dss_notes_magic - 1,
  DSS_NOTES_HEADER = DSS_NOTES_MAGIC + 4,
  DSS_TALLY_SIZE = 8,
  DSS_ALL_ODDS = 2 * DSS_PARTS,
};

_Static_assert(sizeof(struct dss_lesson) == DSS_LESSON_CONTEXT + 2 + DSS_LONGEST_LESSON, "a lesson is copied whole");

static struct dss_odds *dss_nth_odds(struct dss_mutator *m, int n) { return &m->habits[n / DSS_PARTS][n % DSS_PARTS]; }

uint32_t dss_checksum(struct dss_bytes bytes) {
  uint32_t hash = 2166136261;
  for (size_t i = 0; i < bytes.size; i++) hash = (hash ^ bytes.data[i]) * 16777619;
  return hash;
}

static uint32_t dss_checksum_of_body(struct dss_bytes notes) {
  return dss_checksum((struct dss_bytes){notes.data + DSS_NOTES_HEADER, notes.size - DSS_NOTES_HEADER});
}

static uint32_t dss_rounded(double value) { return value < UINT32_MAX ? (uint32_t)(value + 0.5) : UINT32_MAX; }

struct dss_bytes dss_write_notes(struct dss_mutator *m, uint8_t buffer[DSS_LONGEST_NOTES]) {
  uint8_t *end = buffer + DSS_NOTES_HEADER;
  for (int n = 0; n < DSS_ALL_ODDS; n++) {
    const struct dss_odds *odds = dss_nth_odds(m, n);
    for (unsigned i = 0; i < odds->count; i++, end += DSS_TALLY_SIZE) {
      dss_store_le32(end, dss_rounded(odds->choices[i].micros));
      dss_store_le32(end + 4, dss_rounded(1000 * odds->choices[i].reward));
    }
  }
  size_t lessons = m->lessons.count * sizeof *m->lessons.list;
  memcpy(end, m->lessons.list, lessons);
  struct dss_bytes notes = {buffer, (size_t)(end - buffer) + lessons};
  memcpy(buffer, dss_notes_magic, DSS_NOTES_MAGIC);
  dss_store_le32(buffer + DSS_NOTES_MAGIC, dss_checksum_of_body(notes));
  return notes;
}

static bool dss_are_sound_notes(struct dss_mutator *m, struct dss_bytes notes) {
  size_t least = DSS_NOTES_HEADER;
  for (int n = 0; n < DSS_ALL_ODDS; n++) least += dss_nth_odds(m, n)->count * DSS_TALLY_SIZE;
  if (notes.size < least || memcmp(notes.data, dss_notes_magic, DSS_NOTES_MAGIC) != 0) return false;
  return dss_load_le32(notes.data + DSS_NOTES_MAGIC) == dss_checksum_of_body(notes);
}

typedef void dss_merge(struct dss_odds *own, const struct dss_odds *read);

static void dss_read_notes(struct dss_mutator *m, struct dss_bytes notes, dss_merge *merge, struct dss_lessons *into) {
  if (!dss_are_sound_notes(m, notes)) return;
  size_t at = DSS_NOTES_HEADER;
  for (int n = 0; n < DSS_ALL_ODDS; n++) {
    struct dss_odds read = {.count = dss_nth_odds(m, n)->count};
    for (unsigned i = 0; i < read.count; i++, at += DSS_TALLY_SIZE) {
      read.choices[i].micros = dss_load_le32(notes.data + at);
      read.choices[i].reward = dss_load_le32(notes.data + at + 4) / 1000.0;
    }
    merge(dss_nth_odds(m, n), &read);
  }
  for (struct dss_lesson lesson; at + sizeof lesson <= notes.size; at += sizeof lesson) {
    memcpy(&lesson, notes.data + at, sizeof lesson);
    if (lesson.size && lesson.size <= DSS_LONGEST_LESSON) dss_keep_lesson(m, into, lesson);
  }
}

static void dss_add_evidence(struct dss_odds *own, const struct dss_odds *read) {
  for (unsigned i = 0; i < read->count; i++) dss_credit(own, i, read->choices[i].micros, read->choices[i].reward);
}

void dss_resume_notes(struct dss_mutator *m, struct dss_bytes notes) {
  dss_read_notes(m, notes, dss_add_evidence, &m->lessons);
}

void dss_borrow_notes(struct dss_mutator *m, struct dss_bytes notes) {
  dss_read_notes(m, notes, dss_borrow_evidence, &m->borrowed);
}

void dss_forget_peers(struct dss_mutator *m) {
  for (int n = 0; n < DSS_ALL_ODDS; n++) {
    struct dss_odds *odds = dss_nth_odds(m, n);
    for (unsigned i = 0; i < odds->count; i++) odds->choices[i].peers = (struct dss_luck){0};
  }
  m->borrowed.count = 0;
}
