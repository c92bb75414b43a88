// Parses TOML with toml++ (libtomlplusplus-dev) and writes it as TOML, JSON and YAML.

// AFL++ 4.04c instruments no function with "__cxx" in its name, which under the
// newer ABI is every one that mentions a string.
#define _GLIBCXX_USE_CXX11_ABI 0
#include "harness.h"

#define TOML_EXCEPTIONS 0
// Each failed assertion would cost the fuzzer a process, and NDEBUG would turn
// them into assumptions for the optimizer.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <sstream>

// Nothing else limits how deep dotted keys nest, and output grows with the square of that.
constexpr size_t max_text = 4096;

static void run_one(const uint8_t *data, size_t size) {
  const std::string_view text(reinterpret_cast<const char *>(data), std::min(size, max_text));
  const toml::parse_result result = toml::parse(text);
  if (!result) return;
  std::ostringstream out;
  out << toml::toml_formatter(result.table()) << toml::json_formatter(result.table())
      << toml::yaml_formatter(result.table());
}
