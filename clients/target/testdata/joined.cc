// Pairs of faults, whose code an optimiser makes into one.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

volatile int sink;
int *volatile nowhere;

__attribute__((noinline)) void refuse(int k) {
  if (k == 'a') throw std::runtime_error("header"); // first throw
  sink++;
  if (k == 'b') throw std::runtime_error("body"); // second throw
}

__attribute__((noinline)) void store(int k) {
  if (k == 'c') {
    std::puts("header"), *nowhere = 1; // first store
  } else {
    sink++, *nowhere = 1; // second store
  }
  std::printf("%d %d %d", sink, sink, sink);
  std::puts("end");
}

int main() {
  int k = std::getchar();
  refuse(k);
  store(k);
}
