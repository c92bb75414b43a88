#include <stdint.h>
#include <string.h>

void parse(const char *text);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	char text[64] = {0};
	memcpy(text, data, size < 63 ? size : 63);
	parse(text);
	return 0;
}
