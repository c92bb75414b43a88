/* Runs JavaScript with Duktape. The target of that name only compiles it, which
 * reaches a small part of the program. */
#include "../../targets/harness.h"

#include <duktape.h>

static void run_one(const uint8_t *data, size_t size) {
  duk_context *context = duk_create_heap_default();
  if (!context) return;
  duk_peval_lstring(context, (const char *)data, size);
  duk_destroy_heap(context);
}
