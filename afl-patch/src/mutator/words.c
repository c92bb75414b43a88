/* Keywords, tags and the names of built-in functions are out of chance's reach. Where a
 * program looks them up by hash, they are out of CmpLog's too. But it has to spell them. */
#include "mutator.h"

#include <elf.h>

enum { DSS_SHORTEST_WORD = 2, DSS_MOST_WORDS = 1 << 16 };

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

static struct dss_bytes dss_constants_of(struct dss_bytes program) {
  static const char wanted[] = ".rodata";
  Elf64_Ehdr file;
  if (program.size < sizeof file) return (struct dss_bytes){0};
  memcpy(&file, program.data, sizeof file);
  if (memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64) return (struct dss_bytes){0};

  struct dss_bytes headers = dss_part_of(program, file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr));
  uint64_t names = dss_section_header(headers, file.e_shstrndx).sh_offset;
  for (size_t i = 0; i < file.e_shnum; i++) {
    Elf64_Shdr section = dss_section_header(headers, i);
    struct dss_bytes name = dss_part_of(program, names + section.sh_name, sizeof wanted);
    if (name.size && memcmp(name.data, wanted, sizeof wanted) == 0) return dss_part_of(program, section.sh_offset, section.sh_size);
  }
  return (struct dss_bytes){0};
}

static bool dss_is_word(const uint8_t *text, size_t size) {
  if (size < DSS_SHORTEST_WORD || size > DSS_LONGEST_WORD) return false;
  for (size_t i = 0; i < size; i++)
    if (text[i] <= ' ' || text[i] > '~') return false;
  /* These belong to the fork server. */
  return !memmem(text, size, "AFL", 3) && !memmem(text, size, "afl", 3);
}

void dss_add_constants(struct dss_words *words, struct dss_bytes program) {
  struct dss_bytes constants = dss_constants_of(program);
  for (size_t at = 0; at < constants.size && words->count < DSS_MOST_WORDS;) {
    size_t size = strnlen((const char *)constants.data + at, constants.size - at);
    if (dss_is_word(constants.data + at, size)) dss_add_word(words, (struct dss_bytes){constants.data + at, size});
    at += size + 1;
  }
}
