/* Where an input holds one of the program's constants, the program probably looks there for its
 * siblings too: the other names of one table, or the other cases of one switch. Those lie close to
 * it among the constants. */
#include "mutator.h"

/* Returns the slot that holds a word, or the empty one in which it belongs. */
static uint32_t *dss_slot_of_word(struct dss_mutator *m, struct dss_bytes word) {
  for (uint32_t hash = dss_checksum(word);; hash++) {
    uint32_t *slot = &m->index.words[hash % DSS_WORD_SLOTS];
    if (!*slot) return slot;
    struct dss_bytes held = m->constants.words.list[*slot - 1];
    if (held.size == word.size && memcmp(held.data, word.data, word.size) == 0) return slot;
  }
}

static void dss_fill_index(struct dss_mutator *m) {
  const struct dss_constants *constants = &m->constants;
  for (uint32_t i = 0; i < constants->words.count; i++) *dss_slot_of_word(m, constants->words.list[i]) = i + 1;
  for (size_t i = 0; i < constants->number_count; i++) {
    m->index.starts[(uint16_t)constants->numbers[i]] = true;
    m->index.starts[(uint16_t)__builtin_bswap32(constants->numbers[i])] = true;
  }
  m->index.filled = true;
}

static void dss_find_words(struct dss_mutator *m, struct dss_bytes input) {
  struct dss_sites *sites = &m->word_sites;
  sites->count = 0;
  for (size_t at = 0; at < input.size && sites->count < DSS_MOST_SITES; at++) {
    size_t start = at;
    while (at < input.size && (m->is_text ? dss_is_word_byte(input.data[at]) : dss_is_visible(input.data[at]))) at++;
    if (at - start < DSS_SHORTEST_WORD) continue;
    uint32_t slot = *dss_slot_of_word(m, (struct dss_bytes){input.data + start, at - start});
    if (slot) sites->list[sites->count++] = (struct dss_site){start, slot - 1, false};
  }
}

static void dss_find_numbers(struct dss_mutator *m, struct dss_bytes input) {
  const uint32_t *numbers = m->constants.numbers;
  struct dss_sites *sites = &m->number_sites;
  sites->count = 0;
  for (size_t at = 0; at + 4 <= input.size && sites->count < DSS_MOST_SITES; at++) {
    uint32_t number = dss_load_le32(input.data + at);
    if (!m->index.starts[(uint16_t)number]) continue;
    for (int big_endian = 0; big_endian < 2; big_endian++, number = __builtin_bswap32(number)) {
      const uint32_t *found = bsearch(&number, numbers, m->constants.number_count, sizeof number, dss_order_numbers);
      if (!found) continue;
      sites->list[sites->count++] = (struct dss_site){at, (size_t)(found - numbers), big_endian};
      break;
    }
  }
}

void dss_find_sites(struct dss_mutator *m) {
  if (!m->index.filled) dss_fill_index(m);
  struct dss_bytes searched = {m->input.data, dss_smaller(m->input.size, DSS_SEARCHED_BYTES)};
  dss_find_words(m, searched);
  dss_find_numbers(m, searched);
}

/* Returns an index below count, usually a close one. */
static size_t dss_sibling(struct dss_mutator *m, size_t index, size_t count) {
  size_t reach = (size_t)2 << dss_below(m, 6);
  size_t first = dss_minus(index, reach);
  return first + dss_below(m, dss_smaller(index + reach + 1, count) - first);
}

void dss_swap_word(struct dss_mutator *m) {
  if (!m->word_sites.count) {
    dss_replace_byte(m);
    return;
  }
  const struct dss_words *words = &m->constants.words;
  struct dss_site site = m->word_sites.list[dss_below(m, m->word_sites.count)];
  struct dss_bytes old = words->list[site.index];
  if (site.at + old.size > m->size || memcmp(m->mutant + site.at, old.data, old.size) != 0) {
    dss_substitute_word(m); /* an earlier edit has moved it */
    return;
  }
  struct dss_bytes word = words->list[dss_sibling(m, site.index, words->count)];
  if (!m->is_text) { /* with its zero byte, and the fields after it stay where they are */
    word.size++;
    old.size = dss_smaller(word.size, m->size - site.at);
  }
  dss_replace(m, site.at, old.size, word);
}

static struct dss_bytes dss_encode_number(struct dss_mutator *m, uint32_t number, bool big_endian) {
  dss_store_field(m->block, big_endian, number);
  return (struct dss_bytes){m->block, 4};
}

/* Writes any number anywhere if the input holds none, and now and then if it does. */
void dss_swap_number(struct dss_mutator *m) {
  const uint32_t *numbers = m->constants.numbers;
  size_t count = m->constants.number_count;
  if (!count) {
    dss_set_integer(m);
  } else if (!m->number_sites.count || dss_one_in(m, 8)) {
    uint32_t number = numbers[dss_below(m, count)];
    dss_overwrite(m, dss_encode_number(m, number, dss_one_in(m, 2)));
  } else {
    struct dss_site site = m->number_sites.list[dss_below(m, m->number_sites.count)];
    size_t at = dss_smaller(site.at, m->size);
    uint32_t number = numbers[dss_sibling(m, site.index, count)];
    dss_replace(m, at, dss_smaller(4, m->size - at), dss_encode_number(m, number, site.big_endian));
    m->last_place = at + 4; /* what follows a new tag has a new meaning */
  }
}
