/* Compiles JavaScript with Duktape (duktape-dev). The program is not run, since
 * a mutated loop seldom ends. */
#include "harness.h"

#include <duktape.h>

static void run_one(const uint8_t *data, size_t size) {
  duk_context *context = duk_create_heap_default();
  if (!context) return;
  duk_pcompile_lstring(context, 0, (const char *)data, size);
  duk_destroy_heap(context);
}
