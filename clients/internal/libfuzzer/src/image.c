/* Reads the files of the running process, and changes its code. */
#include "driver.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void fail(const char *what) {
  fprintf(stderr, "dsssched: %s\n", what);
  syscall(SYS_exit_group, 1);
  __builtin_unreachable();
}

struct file {
  const char *bytes; /* NULL if it cannot be read */
  size_t size;
  uintptr_t bias;
  const Elf64_Shdr *sections;
  size_t count;
  const char *names;
};

static bool same_text(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

static struct file open_file(const struct link_map *module) {
  struct file file = {.bias = module->l_addr};
  const char *path = module->l_prev ? module->l_name : "/proc/self/exe";
  int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return file; /* the vDSO has no file */
  file.size = (size_t)lseek(fd, 0, SEEK_END);
  const char *bytes = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (bytes == MAP_FAILED) return file;
  file.bytes = bytes;
  const Elf64_Ehdr *header = (const void *)bytes;
  if (header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) <= file.size && header->e_shstrndx < header->e_shnum) {
    file.sections = (const void *)(bytes + header->e_shoff);
    file.count = header->e_shnum;
    file.names = bytes + file.sections[header->e_shstrndx].sh_offset;
  }
  return file;
}

static void close_file(const struct file *file) {
  if (file->bytes) munmap((void *)file->bytes, file->size);
}

static const Elf64_Shdr *find_header(const struct file *file, const char *name) {
  for (size_t i = 0; i < file->count; i++) {
    if (same_text(file->names + file->sections[i].sh_name, name)) return &file->sections[i];
  }
  return NULL;
}

static struct section find_section(const struct file *file, const char *name) {
  const Elf64_Shdr *header = find_header(file, name);
  return header ? (struct section){(uint8_t *)(file->bias + header->sh_addr), header->sh_size} : (struct section){0};
}

static const struct link_map *program(void) { return dlopen(NULL, RTLD_LAZY); /* glibc's handle is the link map */ }

void *find_function(const char *name) {
  static struct file file;
  if (!file.bytes) file = open_file(program());
  const Elf64_Shdr *table = find_header(&file, ".symtab");
  if (!table) return NULL;
  const Elf64_Sym *symbols = (const void *)(file.bytes + table->sh_offset);
  const char *names = file.bytes + file.sections[table->sh_link].sh_offset;
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
    if (symbols[i].st_shndx != SHN_UNDEF && same_text(names + symbols[i].st_name, name)) {
      return (void *)(file.bias + symbols[i].st_value);
    }
  }
  return dlsym(RTLD_DEFAULT, name);
}

void each_module(void (*visit)(struct section counters, struct section places)) {
  for (const struct link_map *module = program(); module; module = module->l_next) {
    struct file file = open_file(module);
    struct section counters = find_section(&file, "__sancov_cntrs");
    if (counters.size > 0) visit(counters, find_section(&file, "__sancov_pcs"));
    close_file(&file);
  }
}

void overwrite(void *place, const void *bytes, size_t size) {
  int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
  if (syscall(SYS_pwrite64, fd, bytes, size, place) != (long)size) {
    fail("a libFuzzer binary must be allowed to write to /proc/self/mem");
  }
  close(fd);
}

void redirect(void *function, void *replacement) {
  uint8_t jump[JUMP_SIZE] = {0x48, 0xb8, [10] = 0xff, 0xe0}; /* movabs $replacement, %rax; jmp *%rax */
  const uint8_t ret = 0xc3;
  copy_bytes(jump + 2, &replacement, sizeof replacement);
  if (function && replacement) overwrite(function, jump, sizeof jump);
  else if (function) overwrite(function, &ret, sizeof ret);
}
