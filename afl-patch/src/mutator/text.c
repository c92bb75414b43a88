/* The edits that keep words whole and brackets in pairs, so that more mutants get past a
 * parser. A lexeme is a word or any other single byte, and a phrase is a few lexemes. */
#include "mutator.h"

enum {
  DSS_LONGEST_LEXEME = 64,
  DSS_LONGEST_PHRASE = 256, /* but for its last lexeme */
  DSS_FARTHEST_WORD = 8,
};

struct dss_span {
  size_t at, size;
};

bool dss_is_word_byte(uint8_t byte) {
  uint8_t lower = byte | 0x20;
  return byte == '_' || (byte >= '0' && byte <= '9') || (lower >= 'a' && lower <= 'z');
}

static bool dss_is_inside_word(struct dss_bytes text, size_t at) {
  return at && at < text.size && dss_is_word_byte(text.data[at - 1]) && dss_is_word_byte(text.data[at]);
}

static size_t dss_lexeme_start(struct dss_bytes text, size_t at) {
  size_t start = at;
  while (at - start < DSS_LONGEST_LEXEME && dss_is_inside_word(text, start)) start--;
  return start;
}

static size_t dss_lexeme_end(struct dss_bytes text, size_t start) {
  size_t end = start + 1;
  while (end - start < DSS_LONGEST_LEXEME && dss_is_inside_word(text, end)) end++;
  return end;
}

/* Returns the word at or soon after an offset, or else some other lexeme there. */
static struct dss_span dss_word_near(struct dss_bytes text, size_t at) {
  size_t last = dss_smaller(at + DSS_FARTHEST_WORD, text.size - 1);
  while (at < last && !dss_is_word_byte(text.data[at])) at++;
  size_t start = dss_lexeme_start(text, at);
  return (struct dss_span){start, dss_lexeme_end(text, start) - start};
}

/* What stands between two brackets counts as one lexeme with them. */
static struct dss_span dss_phrase_at(struct dss_mutator *m, struct dss_bytes text, size_t at) {
  size_t start = dss_lexeme_start(text, at);
  size_t end = start;
  size_t lexemes = 1 + dss_below(m, (size_t)1 << dss_below(m, 4));
  size_t depth = 0;
  while (lexemes && end < text.size && end - start < DSS_LONGEST_PHRASE) {
    uint8_t byte = text.data[end];
    bool closes = byte == ')' || byte == ']' || byte == '}';
    if (closes && !depth && end > start) break;
    depth = closes ? dss_minus(depth, 1) : depth + (byte == '(' || byte == '[' || byte == '{');
    end = dss_lexeme_end(text, end);
    lexemes -= !depth;
  }
  return (struct dss_span){start, end - start};
}

static struct dss_span dss_place_phrase(struct dss_mutator *m) {
  return dss_phrase_at(m, dss_mutant(m), dss_place(m, m->size));
}

static void dss_write_phrase_of(struct dss_mutator *m, struct dss_bytes source) {
  struct dss_span phrase = dss_phrase_at(m, source, dss_below(m, source.size));
  memcpy(m->block, source.data + phrase.at, phrase.size);
  struct dss_span old = {0};
  if (dss_one_in(m, 2)) old = dss_place_phrase(m);
  else old.at = dss_lexeme_start(dss_mutant(m), dss_place(m, m->size + 1));
  dss_replace(m, old.at, old.size, (struct dss_bytes){m->block, phrase.size});
}

void dss_graft_phrase(struct dss_mutator *m) { dss_write_phrase_of(m, m->donor); }

void dss_copy_own_phrase(struct dss_mutator *m) { dss_write_phrase_of(m, dss_mutant(m)); }

void dss_delete_phrase(struct dss_mutator *m) {
  struct dss_span phrase = dss_place_phrase(m);
  dss_open_gap(m, phrase.at, phrase.size, 0);
}

void dss_enclose_phrase(struct dss_mutator *m) {
  static const char pairs[][3] = {"()", "[]", "{}", "<>", "\"\"", "''"};
  memcpy(m->block, pairs[dss_below(m, sizeof pairs / sizeof *pairs)], 2);
  struct dss_span phrase = dss_place_phrase(m);
  dss_replace(m, phrase.at + phrase.size, 0, (struct dss_bytes){m->block + 1, 1});
  dss_replace(m, phrase.at, 0, (struct dss_bytes){m->block, 1});
}

static void dss_replace_word(struct dss_mutator *m, struct dss_bytes word) {
  struct dss_span old = dss_word_near(dss_mutant(m), dss_place(m, m->size));
  dss_replace(m, old.at, old.size, word);
}

void dss_graft_word(struct dss_mutator *m) {
  struct dss_span word = dss_word_near(m->donor, dss_below(m, m->donor.size));
  dss_replace_word(m, (struct dss_bytes){m->donor.data + word.at, word.size});
}

static struct dss_bytes dss_any_word(struct dss_mutator *m, const struct dss_words *words) {
  return words->list[dss_below(m, words->count)];
}

void dss_substitute_word(struct dss_mutator *m) {
  if (m->constants.words.count) dss_replace_word(m, dss_any_word(m, &m->constants.words));
  else dss_graft_word(m);
}

/* A space usually keeps the word from running into the ones beside it. */
static void dss_insert_word_in_text(struct dss_mutator *m, struct dss_bytes word) {
  size_t at = dss_lexeme_start(dss_mutant(m), dss_place(m, m->size + 1));
  struct dss_bytes spaced = {m->block, 0};
  if (at && dss_is_word_byte(m->mutant[at - 1]) && !dss_one_in(m, 4)) spaced.data[spaced.size++] = ' ';
  memcpy(spaced.data + spaced.size, word.data, word.size);
  spaced.size += word.size;
  if (at < m->size && dss_is_word_byte(m->mutant[at]) && !dss_one_in(m, 4)) spaced.data[spaced.size++] = ' ';
  dss_replace(m, at, 0, spaced);
}

void dss_write_word(struct dss_mutator *m) {
  if (!m->constants.words.count) {
    dss_graft_block(m);
    return;
  }
  struct dss_bytes word = dss_any_word(m, &m->constants.words);
  word.size += !m->is_text && dss_one_in(m, 2); /* a binary format may end it as C does */
  if (m->is_text && dss_one_in(m, 2)) dss_insert_word_in_text(m, word);
  else if (!m->is_text && dss_one_in(m, 4)) dss_insert(m, word);
  else dss_overwrite(m, word);
}

void dss_write_token(struct dss_mutator *m) {
  struct dss_bytes token = dss_any_word(m, &m->tokens);
  if (dss_one_in(m, 2)) dss_insert(m, token);
  else dss_overwrite(m, token);
}
