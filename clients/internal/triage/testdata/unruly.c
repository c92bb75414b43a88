/* A target that behaves badly, as the first byte of its input says. Each process that it
 * leaves running appends its id to the file that $PIDS names. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *volatile block;

static void enrol(void) {
  FILE *pids = fopen(getenv("PIDS"), "a");
  fprintf(pids, "%d\n", getpid());
  fclose(pids);
}

/* Returns once a child has enrolled. A daemon also leaves the session and closes its pipes. */
static void leave_child(int daemonise) {
  int ready[2];
  char byte;
  if (pipe(ready)) exit(1);
  if (fork() == 0) {
    if (daemonise) {
      setsid();
      close(2);
    }
    enrol();
    close(ready[1]);
    for (;;) pause();
  }
  close(ready[1]);
  if (read(ready[0], &byte, 1)) exit(1);
}

__attribute__((noinline)) static void *in_thread(void *unused) {
  *block = 1;
  return unused;
}

__attribute__((noinline)) static void on_third_run(void) {
  char path[4096];
  for (int run = 1; run < 3; run++) {
    snprintf(path, sizeof path, "%s.%d", getenv("PIDS"), run);
    if (mkdir(path, 0700) == 0) return;
  }
  abort();
}

int main(int argc, char **argv) {
  FILE *input = argc > 1 ? fopen(argv[1], "r+") : stdin;
  pthread_t thread;
  switch (fgetc(input)) {
  case 'h':
    enrol();
    for (;;) pause();
  case 'p':
    enrol();
    for (;;) {
      fputs("and so on, and so on, and so on, and so on, and so on, and so on\n", stderr);
      puts("and so forth");
    }
  case 'f':
    leave_child(0);
    leave_child(1);
    break;
  case 'k':
    raise(SIGKILL);
    break;
  case 'm':
    for (int i = 0; i < 1024; i++) memset(block = malloc(1 << 20), 1, 1 << 20);
    for (;;) pause();
  case 'w':
    rewind(input);
    fputs("overwritten", input);
    remove(argv[1]);
    break;
  case 'q':
    fputs("==1==ERROR: AddressSanitizer: heap-buffer-overflow\n    #0 0x1 in f f.c:1\n", stderr);
    return 1;
  case 't':
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    break;
  case '3':
    on_third_run();
    break;
  case 'x':
    return 42;
  }
  return 0;
}
