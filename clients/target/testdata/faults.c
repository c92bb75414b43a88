// A program with a fault for each word that it may be given. A comment marks the lines that tests name.
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

volatile int sink, zero, four = 4;
void *volatile kept;
char table[16];
char word[64];

#ifdef BUILT_IN
const char *__asan_default_options(void) { return "detect_leaks=0:allocator_may_return_null=0"; }
#endif

static int is(const char *name) { return !strcmp(word, name); }

APART void write_wild(void) { *(volatile int *)0x200000000000 = 1; }
APART void divide(void) { sink = four / zero; }
APART void check(void) { assert(zero); }
void (*volatile callback)(void);
APART void call_null(void) { callback(); sink++; }
APART int recurse(int depth) { volatile char pad[200] = {0}; return recurse(depth + 1) + pad[zero]; }
APART void *in_thread(void *unused) { write_wild(); return unused; }
APART void overflow_heap(void) { char *p = kept = malloc(4); ((volatile char *)p)[four + 2] = 1; }
APART void overflow_global(void) { sink = ((volatile char *)table)[four * 4]; }
APART void overflow_stack(void) { char name[8]; kept = name; memset(kept, 0, four * 3); }
APART void release(void) { free(kept); sink++; }
APART void use_freed(void) { kept = malloc(8); release(); sink = *(volatile int *)kept; }
APART void lend(void) { int local; kept = &local; }
APART void use_returned(void) { lend(); sink = *(volatile int *)kept; }
APART void overflow_int(void) { sink = 0x7fffffff; sink = sink + four; }

// Each block is lost several times, since a stale pointer may hide the last one.
APART void *allocate(size_t size) { void *p = malloc(size); sink++; return p; }
APART void leak_large(void) { for (int i = 0; i < 4; i++) kept = allocate(4000); kept = 0; }
APART void leak_small(void) { for (int i = 0; i < 4; i++) kept = allocate(8); kept = 0; }

APART void lose_one(void) { kept = malloc(5); kept = 0; }

// This is how interpreters measure their stack.
char *stack_base;
APART int is_too_deep(void) { char here; kept = &here; return labs(stack_base - &here) > 1 << 20; }

APART void step(void) { for (int i = 0; i < 100000; i++) sink++; }
APART void spin(void) {
  while (!zero) { // the loop
    step();
    sink += time(0);
  }
}
APART void wait_for_ever(void) { pause(); sink++; }
APART void grow(void) {
  for (int i = 0; i < 2000; i++) memset(kept = allocate(1 << 20), 1, 1 << 20);
}

// Ends the process once a debugger is at work on its main thread.
static void *end_when_stopped(void *unused) {
  char text[256];
  for (int seen = 0; seen < 20;) {
    int fd = open("/proc/self/stat", O_RDONLY);
    text[read(fd, text, sizeof text - 1)] = 0;
    close(fd);
    seen += strstr(text, ") t ") != 0;
  }
  _exit(0);
}

static void give_up(int signal) { abort(); }
static void leave(int signal) { _exit(1); }
static void raise_again(int number) { signal(number, SIG_DFL); raise(number); }
static sigjmp_buf back;
static void recover(int signal) { siglongjmp(back, 1); }
APART void probe(void) {
  signal(SIGILL, recover);
  if (!sigsetjmp(back, 1)) __builtin_trap();
}

APART void use_plug_in(void) {
  void *library = dlopen(getenv("PLUG_IN"), RTLD_NOW);
  ((void (*)(void))dlsym(library, "leak_in_library"))();
  dlclose(library);
}

APART void leave_daemon(void) {
  if (fork()) { sleep(1000); }
  setsid();
  FILE *list = fopen(getenv("PIDS"), "w");
  fprintf(list, "%d\n", getpid());
  fclose(list);
  sleep(1000);
}

APART void act(void) {
  if (is("wild")) write_wild();
  if (is("divide")) divide();
  if (is("assert")) check();
  if (is("null call")) call_null();
  if (is("recurse")) sink = recurse(0);
  if (is("thread")) { pthread_t t; pthread_create(&t, 0, in_thread, 0); pthread_join(t, 0); }
  if (is("handler aborts")) { signal(SIGSEGV, give_up); write_wild(); }
  if (is("handler exits")) { signal(SIGFPE, leave); divide(); }
  if (is("handler raises")) { signal(SIGSEGV, raise_again); write_wild(); }
  if (is("recovers")) { probe(); check(); }
  if (is("only recovers")) { probe(); exit(1); }
  if (is("heap")) overflow_heap();
  if (is("global")) overflow_global();
  if (is("stack")) overflow_stack();
  if (is("freed")) use_freed();
  if (is("returned")) use_returned();
  if (is("int")) overflow_int();
  if (is("shallow") && !is_too_deep()) overflow_heap();
  if (is("leak")) leak_small();
  if (is("leaks")) { leak_large(); leak_small(); }
  if (is("lost once")) lose_one();
  if (is("in use")) { char *volatile held = malloc(5); exit(0); }
  if (is("plug-in")) use_plug_in();
  if (is("huge")) kept = malloc((size_t)1 << 50);
  if (is("unchecked")) { *(volatile char *)(kept = malloc(400 << 20)) = 1; free(kept); }
  if (is("spin")) spin();
  if (is("ends meanwhile")) { pthread_t t; pthread_create(&t, 0, end_when_stopped, 0); while (!zero) sink++; }
  if (is("wait")) wait_for_ever();
  if (is("grow")) grow();
  if (is("daemon")) leave_daemon();
  if (is("kill parent")) { kill(getppid(), SIGKILL); sleep(1000); }
  if (is("term parent")) kill(getppid(), SIGTERM);
  if (is("secret")) { fprintf(stderr, "bad key %s\n", getenv("KEY")); if (getenv("KEY")) abort(); }
  if (is("reject")) exit(1);
  if (is("quit")) exit(0);
  static int armed;
  if (is("arm")) armed = 1;
  if (is("fire") && armed) write_wild();
}

#ifdef HARNESS
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  snprintf(word, sizeof word, "%.*s", (int)size, data);
  if (is("past")) sink = ((volatile const char *)data)[size + 1];
  act();
  return 0;
}
#else
int main(int argc, char **argv) {
  stack_base = __builtin_frame_address(0);
  if (getenv("BROKEN")) return 2;
  int fd = argc > 1 ? open(argv[1], O_RDONLY) : 0;
  if (getenv("MAPPED")) strncpy(word, mmap(0, 4096, PROT_READ, MAP_PRIVATE, fd, 0), sizeof word - 1);
  else if (read(fd, word, sizeof word - 1) < 0) return 2;
  if (lseek(fd, 0, SEEK_END) > 1 << 20) overflow_heap();
  act();
  return 0;
}
#endif
