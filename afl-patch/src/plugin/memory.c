/* Reads memory that may not be there. */
#include "plugin.h"

#include <sys/syscall.h>

enum { PAGE = 4096 };

bool open_probe(struct probe *probe) { return pipe2(probe->ends, O_CLOEXEC | O_NONBLOCK) == 0; }

void close_probe(const struct probe *probe) {
  close(probe->ends[0]);
  close(probe->ends[1]);
}

bool peek(const struct probe *probe, const void *from, void *to, size_t size) {
  /* Not through libc, where a sanitizer in afl-fuzz would object to the address. */
  long written = syscall(SYS_write, probe->ends[1], from, size);
  /* Read even after a failure, which in some kernels uses up a slot of the pipe. */
  return read(probe->ends[0], to, size) == (ssize_t)size && written == (long)size;
}

bool looks_like_pointer(const void *word) {
  uint64_t address = (uintptr_t)word;
  return address >= PAGE && address >> 48 == 0 && address % sizeof word == 0;
}

void *copy_readable(const void *from, size_t most, size_t *size) {
  struct probe probe;
  *size = 0;
  if (!open_probe(&probe)) return NULL;
  uint8_t *copy = calloc(1, most);
  while (copy && *size < most) {
    const uint8_t *next = (const uint8_t *)from + *size;
    size_t step = dss_smaller(most - *size, PAGE - (uintptr_t)next % PAGE);
    if (!peek(&probe, next, copy + *size, step)) break;
    *size += step;
  }
  close_probe(&probe);
  return copy;
}
