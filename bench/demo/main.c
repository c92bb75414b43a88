#include <stdio.h>

#include "markup.h"

int main(void) {
  static char text[4096];
  text[fread(text, 1, sizeof text - 1, stdin)] = 0;
  markup_render(text, 0, stdout); /* Leaving out MARKUP_TABLES makes the demo's blocker. */
  return 0;
}
