// A parser with a feature that its harness has switched off. A comment names each line that a test asks about.
#include <stdio.h>

volatile int options;

#define STEP(n) __attribute__((noinline)) static void step##n(void) { printf("%d", n); }
STEP(1)
STEP(2)

__attribute__((noinline)) static void row(const char *text) {
	printf("row %s", text); // row
	if (text[1] == '-')
		step1();
	fputs(text, stdout);
}

__attribute__((noinline)) static void table(const char *text) {
	puts("table"); // table
	while (*text == '|')
		row(text++);
	fflush(stdout);
	step2();
	putchar('\n');
}

static inline __attribute__((always_inline)) void heading(const char *text) {
	printf("heading %s", text); // heading
}

__attribute__((noinline)) void parse(const char *text) {
	if (options & 4) // feature
		table(text);
	switch (text[0]) { // switch
	case 'a':
		heading(text); // calls heading
		break;
	case 'b':
		puts("bold"); // b
		fflush(stdout);
		if (text[1] == '!') // nested
			perror("loud"); // loud
		break;
	case 'c':
		putchar(text[2]); // c
		break;
	case 'd':
		fputs(text, stderr); // d
		break;
	case 'e':
		fflush(stdin); // e
		break;
	}
	if (0)
		puts("never"); // gone
}
