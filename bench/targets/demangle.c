/* Demangles a C++, Rust or D symbol with libiberty (binutils-source), as c++filt does. */
#include "harness.h"

#include <demangle.h>

static void run_one(const uint8_t *data, size_t size) {
  const int options = DMGL_PARAMS | DMGL_ANSI | DMGL_VERBOSE | DMGL_TYPES;
  char *symbol = strndup((const char *)data, size);
  if (!symbol) return;
  free(cplus_demangle(symbol, options | DMGL_AUTO | DMGL_DLANG));
  free(symbol);
}
