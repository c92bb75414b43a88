// Exceptions whose origin is no longer on the stack when the program ends.
extern "C" int getchar();

struct Failure {};
volatile int sink;

__attribute__((noinline)) void types(int k) { if (k == 't') throw Failure(); }
__attribute__((noinline)) void scopes(int k) { if (k == 's') throw Failure(); }
__attribute__((noinline)) void names(int k) { if (k == 'n') throw Failure(); }
__attribute__((noinline)) void promises(int k) noexcept { names(k); }

int main() {
  int k = getchar();
  try { types('t'); } catch (Failure) { sink = 1; }
  promises(k);
  try { types(k); scopes(k); } catch (...) { sink = 2; throw; }
}
