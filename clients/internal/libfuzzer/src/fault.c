/* Tells the fuzzer where a crash has happened. Two faults in one stretch of straight code have the
 * same coverage, so by that alone only the first would be saved. */
#include "driver.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

/* The fault and its caller, since the first may be a helper. More would tell apart each way
 * through a recursion. */
enum { FRAMES_OF_A_SITE = 2, DEEPEST_SEARCH = 64 };

struct search {
  int seen, taken;
  uint64_t hash;
};

/* Passes over the frames of libc and of the sanitizer, which have no counters. */
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *argument) {
  struct search *search = argument;
  uintptr_t module = counters_module_of(_Unwind_GetRegionStart(frame));
  if (module) {
    search->hash = (search->hash + _Unwind_GetIP(frame) - module) * 0x9e3779b97f4a7c15;
    fuzzer.mailbox->fault_site = (uint32_t)(search->hash >> 32); /* at once: the next frame may be smashed */
    search->taken++;
  }
  return search->taken < FRAMES_OF_A_SITE && ++search->seen < DEEPEST_SEARCH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void note_site(void) { _Unwind_Backtrace(take_frame, &(struct search){0}); }

static void on_fault(int signal) {
  note_site();
  syscall(SYS_tgkill, syscall(SYS_getpid), syscall(SYS_gettid), signal); /* the handler is gone by now */
}

void fault_watch(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  static const struct sigaction ours = {.sa_handler = on_fault, .sa_flags = SA_RESETHAND | SA_ONSTACK};
  static struct sigaction present;
  for (size_t i = 0; i < COUNT(signals); i++) {
    if (sigaction(signals[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL) sigaction(signals[i], &ours, NULL);
  }
  /* ASan's report takes so long that the fuzzer may abandon the run before it aborts. This hook
   * comes first, and is an empty function unless the harness has its own. */
  enum { RETURN = 0xc3 };
  uint8_t *on_error = find_function("__asan_on_error");
  if (on_error && *on_error == RETURN) redirect(on_error, note_site);
}
