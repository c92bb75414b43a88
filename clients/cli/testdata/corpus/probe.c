/* A target that prints how it is being run. An input that begins with a aborts, with e exits with
 * status 42, and with s takes 100 ms. Each x takes one edge once more. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile int sink;
static pid_t first;

/* This runs before the fork server starts. */
__attribute__((constructor(101))) static void start(void) {
  first = getpid();
  dprintf(1, "started\n");
  for (char **setting = environ; *setting; setting++) dprintf(1, "variable %s\n", *setting);
}

int main(int argc, char **argv) {
  char data[16] = {0};
  struct rlimit space, core;
  if (argc < 2 || read(open(argv[1], O_RDONLY), data, sizeof data - 1) < 0) data[0] = 0;
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_CORE, &core);
  dprintf(1, "file %s\nforked %d\nbatch %d\nspace %lu\ncore %lu\n", argv[1], getpid() != first,
          sched_getscheduler(0) == SCHED_BATCH, (unsigned long)space.rlim_cur, (unsigned long)core.rlim_cur);
  if (*data == 'a') abort();
  if (*data == 'e') return 42;
  if (*data == 's') usleep(100000);
  for (const char *x = data; (x = strchr(x, 'x')); x++) sink++;
  return 0;
}
