/* Clocks, files and warnings. */
#include "dss_private.h"

uint64_t dss_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * DSS_SECOND + (uint64_t)now.tv_nsec / 1000;
}

uint64_t dss_now(void) { return dss_clock(CLOCK_MONOTONIC); }

uint64_t dss_smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

uint64_t dss_minus(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

void dss_store_le32(uint8_t *at, uint32_t value) {
  value = htole32(value);
  memcpy(at, &value, sizeof value);
}

uint32_t dss_load_le32(const uint8_t *at) {
  return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

const char *dss_base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

bool dss_map_file(const char *path, struct dss_bytes *file) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return false;
  struct stat info;
  void *data = MAP_FAILED;
  if (fstat(fd, &info) == 0) data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (data == MAP_FAILED) return false;
  *file = (struct dss_bytes){data, (size_t)info.st_size};
  return true;
}

int dss_read_file(const char *path, size_t limit, size_t room, struct dss_bytes *file) {
  *file = (struct dss_bytes){0};
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return errno;
  struct stat info;
  int error = 0;
  if (fstat(fd, &info) != 0) error = errno;
  else if ((uint64_t)info.st_size > limit) error = EFBIG;
  else if (!(file->data = malloc(room + (size_t)info.st_size + 1))) error = ENOMEM;
  while (!error && file->size < (size_t)info.st_size) {
    ssize_t got = read(fd, file->data + room + file->size, (size_t)info.st_size - file->size);
    if (got == 0) break;
    if (got > 0) file->size += (size_t)got;
    else if (errno != EINTR) error = errno;
  }
  close(fd);
  if (error) {
    free(file->data);
    *file = (struct dss_bytes){0};
  }
  return error;
}

void dss_warn(struct dss_warning *kind, const char *format, ...) {
  uint64_t now = dss_now();
  if (now < kind->quiet_until) {
    kind->held_back++;
    return;
  }
  char text[1024];
  char others[48] = "";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  /* File names and the daemon's words must not drive the terminal. */
  for (char *c = text; *c; c++)
    if (*c < ' ' || *c > '~') *c = '?';
  if (kind->held_back) snprintf(others, sizeof others, " (and %" PRIu64 " like it)", kind->held_back);
  fprintf(stderr, "dsssched: %s%s\n", text, others);
  *kind = (struct dss_warning){.quiet_until = now + 60 * DSS_SECOND};
}
