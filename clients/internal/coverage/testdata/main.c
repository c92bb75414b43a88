// Reads the file that is named, or standard input.
#include <stdio.h>

void parse(const char *text);

int main(int argc, char **argv) {
	static char text[64];
	if (fread(text, 1, sizeof text - 1, argc > 1 ? fopen(argv[1], "r") : stdin) > 0)
		parse(text);
}
