// Reads a letter, and takes the branch that a comment marks with it.
#include <stdio.h>

int in_library(int letter);

static inline __attribute__((always_inline)) void inlined(int letter) {
	if (letter == 'i')
		puts("inlined"); // i
}

int main(void) {
	int letter = getchar();
	if (letter == 'm')
		return !printf("main %d", letter); // m
	fflush(stdout);
	inlined(letter);
	return in_library(letter);
}
