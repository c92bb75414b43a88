// A library, and with -DPROGRAM a program that prints nothing and exits with the library's version.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef PROGRAM
int version(void);

int main(int argc, char **argv) {
  char path[4096] = "";
  realpath("/proc/self/exe", path);
  strcpy(strrchr(path, '/'), "/../share/rules");
  return fopen(path, "r") ? version() : 99;
}
#else
void *volatile block;

int version(void) { return VERSION; }

void leak_in_library(void) {
  for (int i = 0; i < 4; i++) block = malloc(9);
}
#endif
