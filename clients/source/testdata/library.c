#include <stdio.h>

int in_library(int letter) {
	if (letter == 'l')
		puts("library"); // l
	return letter > 'x' ? getchar() : letter & 1 ? 7 : 0;
}
