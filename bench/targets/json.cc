// Parses JSON with nlohmann::json (nlohmann-json3-dev) and writes it out again.

// AFL++ 4.04c instruments no function with "__cxx" in its name, which under the
// newer ABI is every one that mentions a string.
#define _GLIBCXX_USE_CXX11_ABI 0
#include "harness.h"

#include <nlohmann/json.hpp>

static void run_one(const uint8_t *data, size_t size) {
  using nlohmann::json;
  const json value = json::parse(data, data + size, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  if (value.is_discarded()) return;
  value.dump(1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
  json::to_cbor(value);
}
