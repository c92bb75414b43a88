/* Checks the mutator against obvious versions, and that it reaches what it is for. It
 * prints what failed, or "ok". */
#include "../src/plugin/plugin.c"

#include "check.h"

#define TEXT(literal) ((struct dss_bytes){(uint8_t *)(literal), sizeof(literal) - 1})

/* The buffer has its exact size, so that ASan sees a step outside it. */
static struct dss_bytes random_bytes(size_t size, const char *alphabet) {
  struct dss_bytes bytes = {malloc(size), size};
  for (size_t i = 0; i < size; i++) bytes.data[i] = alphabet ? (uint8_t)alphabet[below(strlen(alphabet))] : (uint8_t)below(256);
  return bytes;
}

static struct dss_mutator *mutator_knowing(const char *word) {
  struct dss_words words = {calloc(1, sizeof *words.list), word != NULL};
  if (word) strcpy(words.list[0], word);
  return dss_new_mutator(1, words);
}

/* The input is entry 0, and its partner entry 1. */
static void set_input(struct dss_mutator *m, struct dss_bytes input, const struct dss_bytes *partner) {
  dss_set_input(m, &(struct dss_neighbourhood){1 + !!partner, {0, 1}, {input, partner ? *partner : input}});
}

static bool equal(struct dss_bytes a, struct dss_bytes b) { return a.size == b.size && memcmp(a.data, b.data, a.size) == 0; }

static void check_mutants_stay_in_bounds(const char *word) {
  struct dss_mutator *m = mutator_knowing(word);
  for (int trial = 0; trial < 2000; trial++) {
    const char *alphabet = trial % 2 ? "ab19 ([{}])," : NULL;
    struct dss_bytes input = random_bytes(1 + below(trial % 3 ? 90 : 3), alphabet);
    struct dss_bytes donor = random_bytes(1 + below(trial % 5 ? 90 : 3), alphabet);
    size_t max_size = input.size + below(trial % 7 ? 50 : 2);
    set_input(m, input, below(2) ? &donor : NULL);
    m->mutant[max_size] = 0xa5;
    for (int step = 0; step < 30; step++) {
      struct dss_bytes mutant = dss_mutate(m, donor, max_size);
      CHECK(mutant.size >= 1 && mutant.size <= max_size && m->mutant[max_size] == 0xa5);
      if (!below(20)) dss_note_find(m, (uint32_t)below(100), below(2));
    }
    free(input.data);
    free(donor.data);
  }
  CHECK(m->lesson_count == DSS_MOST_LESSONS);
  dss_free_mutator(m);
}

/* Returns how many of 3,000 single edits give the wanted bytes. */
static int count_results(struct dss_mutator *m, dss_edit *edit, struct dss_bytes input, struct dss_bytes donor, struct dss_bytes wanted) {
  int count = 0;
  set_input(m, input, NULL);
  for (int trial = 0; trial < 3000; trial++) {
    dss_mutate(m, donor, DSS_AFL_MAX_INPUT);
    memcpy(m->mutant, input.data, input.size);
    m->size = input.size;
    m->last_place = SIZE_MAX;
    m->recipe.mask = DSS_NO_MASK;
    edit(m);
    count += equal(dss_mutant(m), wanted);
  }
  return count;
}

static void check_edits(void) {
  struct dss_mutator *m = mutator_knowing("needle");
  const struct dss_bytes call = TEXT("print(one, 22); end");
  for (int edit = 0; edit < DSS_EDITS; edit++) CHECK(count_results(m, dss_edits[edit].apply, call, TEXT("x = g[3](y);"), call) < 1500);

  CHECK(count_results(m, dss_nudge_integer, TEXT("\x01\xff"), call, TEXT("\x02\x01")));
  CHECK(count_results(m, dss_set_integer, TEXT("\x01\x02\x03\x04"), call, TEXT("\xff\xff\xff\x7f")));
  CHECK(count_results(m, dss_replace_number, call, call, TEXT("print(one, -1); end")));
  CHECK(count_results(m, dss_substitute_word, call, call, TEXT("print(needle, 22); end")) > 300);
  CHECK(count_results(m, dss_write_word, call, call, TEXT("print(one, 22); needle end")));
  CHECK(count_results(m, dss_graft_word, call, TEXT("= other ="), TEXT("other(one, 22); end")) > 300);
  CHECK(count_results(m, dss_graft_phrase, call, TEXT("{a, [b]}"), TEXT("print({a, [b]}, 22); end")));
  CHECK(count_results(m, dss_delete_phrase, call, call, TEXT("print; end")));
  CHECK(!count_results(m, dss_delete_phrase, call, call, TEXT("printone, 22); end")));
  CHECK(count_results(m, dss_enclose_phrase, call, call, TEXT("print([one], 22); end")));
  CHECK(count_results(m, dss_graft_tail, TEXT("AAAAbbbb"), TEXT("ccccDDDD"), TEXT("AAAADDDD")));
  CHECK(count_results(m, dss_graft_in_context, TEXT("AA key=1;ZZ"), TEXT("key=value;..."), TEXT("AA key=value;ZZ")) > 300);
  CHECK(count_results(m, dss_graft_tail_in_context, TEXT("AA key=1;ZZ"), TEXT("key=value"), TEXT("AA key=value")) > 300);
  dss_free_mutator(m);
}

static void check_lessons(void) {
  struct dss_mutator *m = mutator_knowing(NULL);
  const struct dss_bytes find = TEXT("mode=fast;");
  set_input(m, TEXT("mode=0;"), NULL);
  memcpy(m->mutant, find.data, find.size);
  m->size = find.size;
  dss_note_find(m, 1, true);
  CHECK(count_results(m, dss_apply_lesson, TEXT("x; size=7; y"), find, TEXT("x; size=fast; y")) > 1000);
  dss_free_mutator(m);
}

static bool is_shared(struct dss_bytes input, size_t at, const struct dss_bytes *partners, size_t count) {
  for (size_t start = dss_minus(at, DSS_GRAM - 1); start <= at && start + DSS_GRAM <= input.size; start++)
    for (size_t i = 0; i < count; i++)
      if (memmem(partners[i].data, partners[i].size, input.data + start, DSS_GRAM)) return true;
  return false;
}

/* The set may take a gram for shared that is not, and never the other way round. */
static void check_masks(void) {
  struct dss_mask masks[DSS_MASKS] = {0};
  size_t found = 0, wanted = 0;
  for (int trial = 0; trial < 500; trial++) {
    struct dss_bytes input = random_bytes(1 + below(60), "abcd");
    struct dss_bytes partners[3];
    for (int i = 0; i < 3; i++) partners[i] = random_bytes(1 + below(60), "abcd");
    dss_free_masks(masks);
    dss_make_masks(masks, &(struct dss_neighbourhood){4, {0}, {input, partners[0], partners[1], partners[2]}});
    for (int kind = DSS_UNLIKE_NEAREST; kind <= DSS_UNLIKE_ALL; kind++) {
      size_t count = kind == DSS_UNLIKE_ALL ? 3 : 1;
      for (size_t i = 0; i < masks[kind].count; i++) CHECK(!is_shared(input, masks[kind].offsets[i], partners, count));
      found += masks[kind].count;
      for (size_t at = 0; at < input.size; at++) wanted += !is_shared(input, at, partners, count);
    }
    for (int i = 0; i < 3; i++) free(partners[i].data);
    free(input.data);
  }
  CHECK(found >= wanted * 9 / 10 && !masks[DSS_NO_MASK].count);
  dss_free_masks(masks);
}

static void check_edits_follow_the_masks(void) {
  static uint8_t zeros[1000], marked[1000];
  memcpy(marked + 500, "mark", 4);
  const struct dss_bytes partner = {zeros, sizeof zeros};
  struct dss_mutator *m = mutator_knowing(NULL);
  int spoilt[2] = {0};
  for (size_t partners = 0; partners < 2; partners++) {
    set_input(m, (struct dss_bytes){marked, sizeof marked}, partners ? &partner : NULL);
    for (int trial = 0; trial < 1000; trial++) {
      struct dss_bytes mutant = dss_mutate(m, partner, DSS_AFL_MAX_INPUT);
      spoilt[partners] += !memmem(mutant.data, mutant.size, "mark", 4);
    }
  }
  CHECK(spoilt[0] < 250 && spoilt[1] > 400);
  dss_free_mutator(m);
}

/* Returns how many of 1,000 mutants of an entry with one partner flip a single bit at offset 700. */
static int count_repeats_of_find(struct dss_mutator *m, uint32_t entry, uint32_t partner) {
  static uint8_t zeros[1000];
  const struct dss_bytes input = {zeros, sizeof zeros};
  dss_set_input(m, &(struct dss_neighbourhood){2, {entry, partner}, {input, input}});
  int repeats = 0;
  for (int trial = 0; trial < 1000; trial++) {
    dss_mutate(m, input, DSS_AFL_MAX_INPUT);
    repeats += m->recipe.height == 0 && dss_edits[m->recipe.edits[0]].apply == dss_flip_bit && m->mutant[700];
  }
  return repeats;
}

static void check_neighbours_learn_from_a_find_for_a_while(void) {
  struct dss_mutator *m = mutator_knowing(NULL);
  CHECK(count_repeats_of_find(m, 5, 6) < 3);
  memset(m->mutant, 0, 1000);
  m->mutant[700] = 1;
  m->size = 1000;
  m->recipe = (struct dss_recipe){.mask = DSS_AROUND_FINDS};
  for (uint32_t find = 100; find < 104; find++) dss_note_find(m, find, true);

  CHECK(count_repeats_of_find(m, 7, 8) < 3);
  int at_first = count_repeats_of_find(m, 7, 5);
  for (int round = 0; round < 60; round++) count_repeats_of_find(m, 5, 6);
  CHECK(at_first > 30 && count_repeats_of_find(m, 7, 5) < at_first / 2);
  dss_free_mutator(m);
}

/* Lets three choices run for a while, of which only one finds anything, and returns its last share. */
static double share_after(struct dss_odds *odds, unsigned paying, int rounds) {
  for (int round = 0; round < rounds; round++) {
    dss_update_odds(odds, NULL);
    unsigned drawn = dss_draw(odds, &random_state, 3);
    odds->choices[drawn].micros += DSS_SECOND;
    odds->choices[drawn].reward += drawn == paying;
  }
  int draws[4] = {0};
  for (int i = 0; i < 10000; i++) draws[dss_draw(odds, &random_state, 4)]++;
  CHECK(draws[0] && draws[1] && draws[2] && !draws[3]);
  return draws[paying] / 10000.0;
}

static void check_odds_learn_and_forget(void) {
  struct dss_odds odds = {0};
  for (int i = 0; i < 4; i++) dss_add_choice(&odds, i < 3);
  CHECK(share_after(&odds, 1, 1) < 0.4);
  CHECK(share_after(&odds, 1, 100000) > 0.7);
  CHECK(share_after(&odds, 2, 1000) > 0.7);
}

static bool has_word(struct dss_words words, const char *word) {
  for (size_t i = 0; i < words.count; i++)
    if (strcmp(words.list[i], word) == 0) return true;
  return false;
}

/* This program is its own example, whole and damaged. */
static void check_words(void) {
  struct dss_bytes program;
  CHECK(dss_read_file("/proc/self/exe", SIZE_MAX, 0, &program) == 0);
  struct dss_words words = dss_words_of(program);
  CHECK(has_word(words, "a-keyword") && !has_word(words, "two words") && !has_word(words, "AFL_CUSTOM_MUTATOR_ONLY"));
  free(words.list);

  Elf64_Ehdr *header = (Elf64_Ehdr *)program.data;
  const size_t section_headers = header->e_shoff;
  for (int trial = 0; trial < 200; trial++) {
    uint8_t *byte = program.data + (trial % 2 ? below(sizeof *header) : section_headers + below(program.size - section_headers));
    uint8_t was = *byte;
    *byte = 0xff;
    words = dss_words_of(program);
    for (size_t i = 0; i < words.count; i++) CHECK(dss_is_word((uint8_t *)words.list[i], strlen(words.list[i])));
    free(words.list);
    *byte = was;
  }
  const struct dss_bytes others[] = {TEXT("#!/bin/sh\nexec ./target \"$@\"\n"), {program.data, section_headers}};
  for (int i = 0; i < 2; i++) {
    words = dss_words_of(others[i]);
    CHECK(words.count == 0);
    free(words.list);
  }
  free(program.data);
}

int main(void) {
  check_mutants_stay_in_bounds(NULL);
  check_mutants_stay_in_bounds("a_word_of_24_characters_");
  check_edits();
  check_lessons();
  check_masks();
  check_edits_follow_the_masks();
  check_neighbours_learn_from_a_find_for_a_while();
  check_odds_learn_and_forget();
  check_words();
  puts("ok");
}
