/* The socket and the ring: one connection's means of transport. Nothing here
 * blocks. */
#include "dss_private.h"

enum { DSS_RING_DATA = 4096 };

int dss_link_connect(struct dss_link *link, const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path) return ENAMETOOLONG;
  strcpy(address.sun_path, path);
  int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return errno;

  struct ucred peer;
  socklen_t size = sizeof peer;
  int error = 0;
  if (connect(fd, (struct sockaddr *)&address, sizeof address) || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
    error = errno;
  else if (peer.uid != geteuid())
    error = EPERM;
  if (error) close(fd);
  else link->socket = fd;
  return error;
}

void dss_link_close(struct dss_link *link) {
  if (link->ring) munmap(link->ring, DSS_RING_DATA + link->capacity);
  if (link->socket >= 0) close(link->socket);
  *link = (struct dss_link){.socket = -1};
}

bool dss_link_send(const struct dss_link *link, const struct dss_packet *packet) {
  return send(link->socket, packet->bytes, packet->size, MSG_NOSIGNAL) >= 0;
}

enum dss_receipt dss_link_receive(const struct dss_link *link, struct dss_packet *packet, int *fd) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  struct iovec buffer = {packet->bytes, sizeof packet->bytes};
  struct msghdr header = {.msg_iov = &buffer, .msg_iovlen = 1, .msg_control = control};
  header.msg_controllen = CMSG_LEN(sizeof(int)); /* the kernel closes any further descriptors */
  ssize_t size = recvmsg(link->socket, &header, MSG_CMSG_CLOEXEC);
  *fd = -1;
  /* A reset is reported once, ahead of the packets that are still queued. */
  if (size < 0) return errno == EAGAIN || errno == EINTR || errno == ECONNRESET ? DSS_NOTHING_YET : DSS_HUNG_UP;

  struct cmsghdr *carried = CMSG_FIRSTHDR(&header);
  if (carried && carried->cmsg_level == SOL_SOCKET && carried->cmsg_type == SCM_RIGHTS &&
      carried->cmsg_len >= CMSG_LEN(sizeof(int)))
    memcpy(fd, CMSG_DATA(carried), sizeof(int));
  packet->size = header.msg_flags & MSG_TRUNC ? 0 : (size_t)size;
  return size == 0 && *fd < 0 ? DSS_HUNG_UP : DSS_RECEIVED;
}

bool dss_map_sealed(int fd, int sharing, struct dss_bytes *file) {
  struct stat info;
  int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &info) != 0) return false;
  void *data = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, sharing, fd, 0);
  if (data == MAP_FAILED) return false;
  *file = (struct dss_bytes){data, (size_t)info.st_size};
  return true;
}

bool dss_link_map_ring(struct dss_link *link, int fd) {
  struct dss_bytes file;
  if (!dss_map_sealed(fd, MAP_SHARED, &file)) return false;
  struct dss_ring_header *ring = (void *)file.data;
  uint64_t capacity = file.size - DSS_RING_DATA;
  if (file.size <= DSS_RING_DATA || memcmp(ring->magic, "dssring1", 8) != 0 || ring->capacity != capacity ||
      (capacity & (capacity - 1))) {
    munmap(file.data, file.size);
    return false;
  }
  link->ring = ring;
  link->capacity = capacity;
  return true;
}

ssize_t dss_link_write(struct dss_link *link, const uint8_t *bytes, size_t size) {
  /* Acquire: the daemon has copied these bytes out before we overwrite them. */
  uint64_t used = link->written - __atomic_load_n(&link->ring->read, __ATOMIC_ACQUIRE);
  if (used > link->capacity) return -1;
  if (size > link->capacity - used) size = (size_t)(link->capacity - used);

  uint8_t *data = (uint8_t *)link->ring + DSS_RING_DATA;
  size_t start = (size_t)(link->written & (link->capacity - 1));
  size_t before_wrap = size < link->capacity - start ? size : (size_t)(link->capacity - start);
  memcpy(data + start, bytes, before_wrap);
  memcpy(data, bytes + before_wrap, size - before_wrap);
  link->written += size;
  /* Release: the daemon reads the bytes as soon as it sees the cursor. */
  __atomic_store_n(&link->ring->written, link->written, __ATOMIC_RELEASE);
  return (ssize_t)size;
}
