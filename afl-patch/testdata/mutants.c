/* Checks that the mutator makes the golden mutants, which come on standard input, and what it
 * takes for a program's words. It prints what failed, or "ok". What the edits are good for is
 * tested on the Go mutator, which makes the same mutants. */
#include "../src/core/core.c"

#include "check.h"

#define TEXT(literal) ((struct dss_bytes){(uint8_t *)(literal), sizeof(literal) - 1})

/* The buffer has its exact size, so that ASan sees a step outside it. */
static struct dss_bytes from_hex(const char *hex) {
  struct dss_bytes bytes = {malloc(strlen(hex) / 2), strlen(hex) / 2};
  for (size_t i = 0; i < bytes.size; i++) CHECK(sscanf(hex + 2 * i, "%2hhx", &bytes.data[i]) == 1);
  return bytes;
}

static uint32_t checksum_of_rounds(struct dss_mutator *m, const struct dss_neighbourhood *queue, size_t rounds,
                                   size_t longest) {
  uint32_t checksum = 2166136261;
  if (longest < DSS_AFL_MAX_INPUT) m->mutant[longest] = 0xa5;
  for (size_t round = 0; round < rounds; round++) {
    struct dss_neighbourhood near = {0};
    for (size_t entry = round % queue->count; entry < queue->count; entry++) {
      near.entries[near.count] = (uint32_t)entry;
      near.inputs[near.count++] = queue->inputs[entry];
    }
    dss_set_input(m, &near);
    for (size_t step = 0; step < 50; step++) {
      dss_draw_donor(m, step % 4 > 0);
      struct dss_bytes mutant = dss_mutate(m, queue->inputs[step % queue->count], longest);
      for (size_t i = 0; i < mutant.size; i++) checksum = (checksum ^ mutant.data[i]) * 16777619;
      uint32_t sum = checksum >> 8;
      dss_note_run(m, sum % 60000);
      if (sum % 11 == 0) dss_note_find(m, sum % 100, sum % 3 == 0);
    }
  }
  CHECK(longest == DSS_AFL_MAX_INPUT || m->mutant[longest] == 0xa5);
  return checksum;
}

enum { EDGES = 203 };

struct run {
  uint32_t checksum;
  uint8_t counts[EDGES];
  struct dss_map map;
  uint64_t micros;
};

static void pretend_to_run(struct run *run, struct dss_bytes input) {
  memset(run->counts, 0, EDGES);
  for (size_t i = 0; i < input.size; i++) run->checksum = (run->checksum ^ input.data[i]) * 16777619;
  for (size_t i = 1; i < input.size; i++) run->counts[(input.data[i - 1] * 31 + input.data[i]) % EDGES]++;
  uint32_t sum = run->checksum >> 8;
  run->map = (struct dss_map){.bytes = sum % 101 ? run->counts : NULL, .size = EDGES, .raw = true};
  run->micros = sum % 101 == 0 ? 0 : sum % 101 == 1 ? 20 * DSS_MS : sum % 500;
}

static uint32_t checksum_of_exploration(const struct dss_mutator *m, const struct dss_neighbourhood *queue,
                                        size_t mutants, size_t longest) {
  struct run run = {.checksum = 2166136261};
  struct dss_explorer *x = dss_new_explorer(m, 1, EDGES, queue->count * DSS_PART_SHARE, 0);
  for (size_t i = 0; dss_needs_seed(x); i++) {
    pretend_to_run(&run, queue->inputs[i % queue->count]);
    dss_add_seed(x, queue->inputs[i % queue->count], run.map, run.micros);
  }
  while (mutants--) {
    dss_advance_explorer(x);
    pretend_to_run(&run, dss_explorers_mutant(x, longest));
    dss_judge_mutant(x, run.map, run.micros);
  }
  dss_free_explorer(x);
  return run.checksum;
}

static void check_classes(void) {
  for (unsigned hits = 1; hits < 256; hits++) {
    dss_lanes classes = dss_classes_of_counts((dss_lanes){0, (uint8_t)hits});
    CHECK(classes[1] == 1u << dss_class_of_count(hits) && !classes[0]);
  }
}

/* Returns a fresh mutator in the old one's place. */
static struct dss_mutator *restart(struct dss_mutator *old, uint32_t checksum) {
  static uint8_t buffer[DSS_LONGEST_NOTES];
  struct dss_bytes notes = dss_write_notes(old, buffer);
  CHECK(dss_checksum(notes) == checksum);
  struct dss_mutator *m = dss_new_mutator(1);
  m->constants = old->constants;
  m->tokens = old->tokens;
  old->constants.words = old->tokens = (struct dss_words){0};
  dss_free_mutator(old);

  /* No damaged notes may change what follows. */
  for (int trial = 0; trial < 50; trial++) {
    struct dss_bytes cut = {NULL, 1 + below(trial % 2 ? 20 : notes.size - 1)};
    cut.data = memcpy(malloc(cut.size), notes.data, cut.size);
    dss_resume_notes(m, cut);
    notes.data[cut.size] ^= 0x80;
    dss_borrow_notes(m, notes);
    notes.data[cut.size] ^= 0x80;
    free(cut.data);
  }
  dss_resume_notes(m, notes);
  dss_borrow_notes(m, notes);
  dss_forget_peers(m);
  dss_borrow_notes(m, notes);
  dss_borrow_notes(m, notes);
  return m;
}

static void check_golden_mutants(void) {
  struct dss_mutator *m = NULL;
  struct dss_neighbourhood queue = {0};
  size_t longest = 0, rounds, checked = 0;
  uint32_t checksum;
  for (char line[256], kind[8], hex[256]; fgets(line, sizeof line, stdin);) {
    if (sscanf(line, "new %zu", &longest) == 1) {
      dss_free_mutator(m);
      m = dss_new_mutator(1);
      while (queue.count) free(queue.inputs[--queue.count].data);
    } else if (sscanf(line, "rounds %zu %" SCNx32 " %s", &rounds, &checksum, hex) == 3) {
      struct dss_bytes last = from_hex(hex);
      CHECK(checksum_of_rounds(m, &queue, rounds, longest) == checksum && !memcmp(m->mutant, last.data, last.size));
      free(last.data);
      checked++;
    } else if (sscanf(line, "explore %zu %" SCNx32, &rounds, &checksum) == 2) {
      CHECK(checksum_of_exploration(m, &queue, rounds, longest) == checksum);
    } else if (sscanf(line, "restart %" SCNx32, &checksum) == 1) {
      m = restart(m, checksum);
    } else if (sscanf(line, "code %s", hex) == 1) {
      struct dss_bytes code = from_hex(hex);
      dss_read_numbers(&m->constants, code);
      free(code.data);
    } else if (sscanf(line, "input %s", hex) == 1) {
      queue.inputs[queue.count++] = from_hex(hex);
    } else if (sscanf(line, "%7[a-z] %s", kind, hex) == 2) {
      struct dss_bytes word = from_hex(hex);
      dss_add_word(strcmp(kind, "token") ? &m->constants.words : &m->tokens, word);
      free(word.data);
    }
  }
  CHECK(checked);
  dss_free_mutator(m);
  while (queue.count) free(queue.inputs[--queue.count].data);
}

static bool has_word(struct dss_words words, const char *word) {
  for (size_t i = 0; i < words.count; i++)
    if (strcmp((char *)words.list[i].data, word) == 0) return true;
  return false;
}

/* This program is its own example, whole and damaged. */
static void check_words(void) {
  struct dss_bytes program;
  CHECK(dss_read_file("/proc/self/exe", SIZE_MAX, 0, &program) == 0);
  static struct dss_constants constants;
  struct dss_words *words = &constants.words;
  dss_read_constants(&constants, program);
  CHECK(has_word(*words, "a-keyword") && !has_word(*words, "two words"));
  CHECK(!has_word(*words, "AFL_CUSTOM_MUTATOR_ONLY"));
  dss_free_words(words);

  Elf64_Ehdr *header = (Elf64_Ehdr *)program.data;
  const size_t section_headers = header->e_shoff;
  for (int trial = 0; trial < 200; trial++) {
    size_t at = trial % 2 ? below(sizeof *header) : section_headers + below(program.size - section_headers);
    uint8_t *byte = program.data + at;
    uint8_t was = *byte;
    *byte = 0xff;
    dss_read_constants(&constants, program);
    for (size_t i = 0; i < words->count; i++) CHECK(dss_is_word(words->list[i].data, words->list[i].size));
    dss_free_words(words);
    *byte = was;
  }
  const struct dss_bytes others[] = {TEXT("#!/bin/sh\nexec ./target \"$@\"\n"), {program.data, section_headers}};
  for (int i = 0; i < 2; i++) {
    dss_read_constants(&constants, others[i]);
    CHECK(words->count == 0);
    dss_free_words(words);
  }
  free(program.data);
}

int main(void) {
  check_golden_mutants();
  check_classes();
  check_words();
  puts("ok");
}
