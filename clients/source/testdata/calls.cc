// Calls of each kind whose frames the tests look up. A comment marks each line that they name.
#include <cstdio>
#include <cstdlib>

namespace shapes {

struct Box {
	int sides[4];
	__attribute__((always_inline)) int side(int i) const { // side begins
		return puts("side") + sides[i & 3];                // in side
	}
};

template <typename T> __attribute__((noinline)) T measure(const Box &box, T i) {
	return box.side(i) * 3; // calls side
}

static __attribute__((noinline)) int hidden(int n) { return printf("%d", n) + 1; }

namespace {
int corner(int n) { return printf("%x", n); }
} // namespace

} // namespace shapes

extern "C" {

__attribute__((noinline)) void die(const char *why) {
	puts(why);
	abort();
}

__attribute__((noinline)) void *xmalloc(size_t size) {
	void *block = malloc(size);
	if (!block) die("no memory");
	return block;
}

__attribute__((noinline)) int fill(shapes::Box *box) { return box->sides[0] = rand(); }

__attribute__((noinline)) int count() {
	auto twice = [](int n) { return shapes::corner(n) * 2; };
	return twice(rand()) + 1;
}

int unused(int n) { return printf("%d", n) * 5; }
}

int main(int argc, char **) {
	auto *box = static_cast<shapes::Box *>(xmalloc(sizeof(shapes::Box)));
	return fill(box) + shapes::measure(*box, argc) + shapes::hidden(argc) + count();
}
