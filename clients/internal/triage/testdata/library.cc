// C++ in a shared library, behind a libFuzzer-style harness. The first byte chooses a bug.
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace codec {
void decode(const uint8_t *data, size_t size);
}

#ifdef HARNESS

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 0) codec::decode(data, size);
  return 0;
}

#else

namespace codec {

volatile int sink;
const uint8_t *volatile nowhere;

namespace {

template <class T> struct Table {
  __attribute__((noinline)) static void look_up(size_t index) {
    std::vector<T> cells(2);
    sink = cells.at(index);
  }
};

__attribute__((always_inline)) inline int word(const uint8_t *p) { return p[0] << 8 | p[1]; }

__attribute__((noinline)) void header() {
  sink = word(nowhere);
}

__attribute__((noinline)) void trailer() {
  sink = word(nowhere + 8);
}

__attribute__((noinline)) void refuse() { throw std::runtime_error("<b>bold</b> `tick` | \x1b[2J ``` [link](x) {0}"); }

}  // namespace

void decode(const uint8_t *data, size_t size) {
  if (data[0] == 'c') Table<char>::look_up(size + 2);
  if (data[0] == 'i') Table<int>::look_up(size + 2);
  if (data[0] == 'h') header();
  if (data[0] == 't') trailer();
  if (data[0] == 'r') refuse();
  sink = 0;
}

}  // namespace codec

#endif
