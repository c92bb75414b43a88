/* What a program looks for in its input.
 *
 * Keywords, tags and the names of built-in functions are out of chance's reach. Where a
 * program looks them up by hash, they are out of CmpLog's too. But it has to spell them. */
#include "mutator.h"

#include <elf.h>

enum { DSS_LONGEST_COMPARISON = 15 }; /* an instruction, and the start of the next */

bool dss_add_word(struct dss_words *words, struct dss_bytes word) {
  if (!word.size) return false;
  if (words->count == words->capacity) {
    size_t capacity = 2 * words->capacity + 16;
    struct dss_bytes *list = realloc(words->list, capacity * sizeof *list);
    if (!list) return false;
    words->list = list;
    words->capacity = capacity;
  }
  uint8_t *copy = calloc(word.size + 1, 1);
  if (copy) words->list[words->count++] = (struct dss_bytes){memcpy(copy, word.data, word.size), word.size};
  return copy != NULL;
}

void dss_free_words(struct dss_words *words) {
  for (size_t i = 0; i < words->count; i++) free(words->list[i].data);
  free(words->list);
  *words = (struct dss_words){0};
}

/* Returns nothing if the part does not lie within the whole. */
static struct dss_bytes dss_part_of(struct dss_bytes whole, uint64_t offset, uint64_t size) {
  if (offset > whole.size || size > whole.size - offset || !size) return (struct dss_bytes){0};
  return (struct dss_bytes){whole.data + offset, (size_t)size};
}

static Elf64_Shdr dss_section_header(struct dss_bytes headers, size_t index) {
  Elf64_Shdr header = {0};
  struct dss_bytes bytes = dss_part_of(headers, index * sizeof header, sizeof header);
  if (bytes.size) memcpy(&header, bytes.data, sizeof header);
  return header;
}

static struct dss_bytes dss_section_named(struct dss_bytes program, const char *wanted) {
  Elf64_Ehdr file;
  if (program.size < sizeof file) return (struct dss_bytes){0};
  memcpy(&file, program.data, sizeof file);
  if (memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64) return (struct dss_bytes){0};

  struct dss_bytes headers = dss_part_of(program, file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr));
  uint64_t names = dss_section_header(headers, file.e_shstrndx).sh_offset;
  for (size_t i = 0; i < file.e_shnum; i++) {
    Elf64_Shdr section = dss_section_header(headers, i);
    struct dss_bytes name = dss_part_of(program, names + section.sh_name, strlen(wanted) + 1);
    if (name.size && memcmp(name.data, wanted, name.size) == 0)
      return dss_part_of(program, section.sh_offset, section.sh_size);
  }
  return (struct dss_bytes){0};
}

bool dss_is_visible(uint8_t byte) { return byte > ' ' && byte <= '~'; }

static bool dss_is_word(const uint8_t *text, size_t size) {
  if (size < DSS_SHORTEST_WORD || size > DSS_LONGEST_WORD) return false;
  for (size_t i = 0; i < size; i++)
    if (!dss_is_visible(text[i])) return false;
  /* These belong to the fork server. */
  return !memmem(text, size, "AFL", 3) && !memmem(text, size, "afl", 3);
}

static void dss_add_strings(struct dss_words *words, struct dss_bytes data) {
  for (size_t at = 0; at < data.size && words->count < DSS_MOST_CONSTANTS;) {
    size_t size = strnlen((const char *)data.data + at, data.size - at);
    if (dss_is_word(data.data + at, size)) dss_add_word(words, (struct dss_bytes){data.data + at, size});
    at += size + 1;
  }
}

/* Returns the offset of the constant in an x86 CMP with one of 32 bits, or 0. */
static size_t dss_immediate_of_compare(const uint8_t *code) {
  if (code[0] == 0x3d) return 1; /* with EAX */
  if (code[0] != 0x81 || (code[1] >> 3 & 7) != 7) return 0;
  unsigned mode = code[1] >> 6;
  unsigned base = code[1] & 7;
  size_t at = mode != 3 && base == 4 ? 3 : 2; /* with an index byte, or without */
  if (mode == 1) return at + 1;
  return mode == 2 || (mode == 0 && base == 5) ? at + 4 : at;
}

/* Whether an instruction is a conditional jump, SETcc or CMOVcc. */
static bool dss_reads_flags(const uint8_t *code) {
  if (code[0] >> 4 == 4) code++; /* REX */
  unsigned family = code[1] >> 4;
  return code[0] >> 4 == 7 || (code[0] == 0x0f && (family == 8 || family == 9 || family == 4));
}

/* This leaves out the limits and round sizes, which the blind edits reach. */
static bool dss_is_magic(uint32_t number) { return number >> 16 && number >> 16 != 0xffff && number & 0xffff; }

int dss_order_numbers(const void *a, const void *b) {
  const uint32_t *left = a, *right = b;
  return (*left > *right) - (*left < *right);
}

/* Trying every offset is far quicker than decoding. A false match costs a few mutants. */
static void dss_read_numbers(struct dss_constants *constants, struct dss_bytes code) {
  uint32_t *numbers = constants->numbers;
  size_t count = 0;
  for (size_t at = 0; at + DSS_LONGEST_COMPARISON <= code.size && count < DSS_MOST_CONSTANTS; at++) {
    size_t immediate = dss_immediate_of_compare(code.data + at);
    if (!immediate || !dss_reads_flags(code.data + at + immediate + 4)) continue;
    uint32_t number = dss_load_le32(code.data + at + immediate);
    if (dss_is_magic(number)) numbers[count++] = number;
  }
  qsort(numbers, count, sizeof *numbers, dss_order_numbers);
  constants->number_count = 0;
  for (size_t i = 0; i < count; i++)
    if (!i || numbers[i] != numbers[i - 1]) numbers[constants->number_count++] = numbers[i];
}

void dss_read_constants(struct dss_constants *constants, struct dss_bytes program) {
  dss_add_strings(&constants->words, dss_section_named(program, ".rodata"));
  struct dss_bytes code = dss_section_named(program, ".text");
  if (code.size && ((const Elf64_Ehdr *)program.data)->e_machine == EM_X86_64) dss_read_numbers(constants, code);
}
