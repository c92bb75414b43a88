/* A harness whose three faults lie in code without a branch, and so have the same coverage. */
#include <stddef.h>
#include <stdint.h>

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 3) return 0;
  sink = data[3 * (data[0] == 'x')];
  sink = data[3 * (data[1] == 'x')];
  sink = *(volatile int *)((uintptr_t)&sink * (data[2] != 'x'));
  return 0;
}

#ifdef ENDLESS_REPORT
/* ASan calls this with each piece of its report. The first is only a rule. */
void __sanitizer_on_print(const char *text) {
  static int pieces;
  if (++pieces > 1)
    for (;;) sink = *text;
}
#endif
