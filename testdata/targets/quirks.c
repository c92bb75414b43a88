/* A target for tests of how targets are run. Its input is a word, and perhaps an operand:
 *
 *   exit N       exits with status N
 *   leak         leaks memory                 huge     asks for 16 TiB
 *   heap         overflows a heap block       signed   overflows an int
 *   uninit       branches on memory that was never written
 *   print NAME   prints that variable         path     prints its first argument
 *   parent       prints whether its parent is a fork server
 *   helper FILE  leaves a daemon behind, and writes its process id to FILE
 *   polite FILE  hangs until SIGTERM, and then creates FILE
 *   deaf         hangs, and ignores SIGTERM
 *   abort        aborts, by one of two paths as the operand is x or not
 *   linger       does the same after a tenth of a second
 *
 * Any other input takes a path that its first letter, x, y or z, selects.
 * It reads the file that its first argument names, or standard input. A second
 * argument changes what every input does:
 *
 *   cfg      returns at once unless the file's name ends in .cfg
 *   noisy    also takes 8 edges at random
 *   jittery  goes round a loop a random number of times, for input z only */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;
static void *volatile block;
static const char *farewell;

static void leave_daemon(const char *file) {
  pid_t child = fork();
  if (child) {
    waitpid(child, NULL, 0); /* so the file is written before the run ends */
    return;
  }
  setsid();
  pid_t daemon = fork();
  if (daemon) {
    FILE *out = fopen(file, "w");
    fprintf(out, "%d\n", daemon);
    _exit(fclose(out));
  }
  for (int fd = 0; fd < 256; fd++) close(fd);
  execle("/bin/sleep", "sleep", "600", (char *)NULL, (char *[]){NULL});
}

static void say_farewell(int signal) {
  (void)signal;
  _exit(creat(farewell, 0600) < 0);
}

static int parent_is_fork_server(void) {
  char path[64];
  struct stat mine, parents;
  snprintf(path, sizeof path, "/proc/%d/exe", getppid());
  return !stat("/proc/self/exe", &mine) && !stat(path, &parents) && mine.st_ino == parents.st_ino;
}

static void misbehave(const char *word, const char *operand) {
  if (!strcmp(word, "leak"))
    for (int i = 0; i < 9; i++) block = malloc(40);
  if (!strcmp(word, "huge")) free(block = malloc(1UL << 44));
  if (!strcmp(word, "heap")) ((volatile char *)(block = malloc(4)))[4 + sink] = 1;
  if (!strcmp(word, "signed")) sink = (sink | 0x7fffffff) + (int)strlen(word);
  if (!strcmp(word, "uninit") && *(volatile char *)(block = malloc(1))) puts("set");
  block = NULL;
  if (!strcmp(word, "helper")) leave_daemon(operand);
  if (!strcmp(word, "polite") || !strcmp(word, "deaf")) {
    farewell = operand;
    signal(SIGTERM, *word == 'p' ? say_farewell : SIG_IGN);
    for (;;) pause();
  }
  if (!strcmp(word, "abort") || !strcmp(word, "linger")) {
    if (*operand == 'x') sink++;
    if (*word == 'l') usleep(100000);
    abort();
  }
}

#define FLIP(bit) if (noise >> (bit) & 1) sink++;

static void be_random(const char *mode, char letter) {
  unsigned noise = 0;
  if (getentropy(&noise, sizeof noise)) abort();
  if (!strcmp(mode, "noisy")) { FLIP(0) FLIP(1) FLIP(2) FLIP(3) FLIP(4) FLIP(5) FLIP(6) FLIP(7) }
  if (!strcmp(mode, "jittery") && letter == 'z')
    for (sink = 4 << noise % 6; sink > 0;) sink--;
}

int main(int argc, char **argv) {
  static char word[4096];
  const char *mode = argc > 2 ? argv[2] : "";
  const char *dot = argc > 1 ? strrchr(argv[1], '.') : NULL;
  if (!strcmp(mode, "cfg") && (!dot || strcmp(dot, ".cfg"))) return 1;
  if (read(argc > 1 ? open(argv[1], O_RDONLY) : 0, word, sizeof word - 2) < 0) return 1;
  size_t length = strcspn(word, " ");
  const char *operand = word + length + 1;
  word[length] = 0;

  if (!strcmp(word, "exit")) return atoi(operand);
  if (!strcmp(word, "print")) puts(getenv(operand) ? getenv(operand) : "unset");
  if (!strcmp(word, "path")) puts(argv[1]);
  if (!strcmp(word, "parent")) puts(parent_is_fork_server() ? "fork server" : "other");
  misbehave(word, operand);
  be_random(mode, *word);
  if (*word == 'x') sink++;
  if (*word == 'y') sink--;
  return 0;
}
