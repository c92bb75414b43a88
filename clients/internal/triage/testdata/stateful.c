/* A harness whose bug takes two inputs in one process: "open" and then "use". */
#include <stddef.h>
#include <string.h>

static int opened;
static int *volatile handle;

static void use_handle(void) {
#ifdef BUGGY
  *handle = 1;
#endif
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size == 4 && !memcmp(data, "open", 4)) opened = 1;
  if (size == 3 && !memcmp(data, "use", 3) && opened) use_handle();
  return 0;
}
