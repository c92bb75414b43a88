/* Twelve planted bugs. An input is a row of commands: a route ('!', '#' or '%') and then a
 * capital letter reach a bug, each route through other callers. Every other byte takes some
 * branch of its own, so that one bug is reached by many paths.
 *
 * With -DFIXED the null write is gone. With -DMOVED every line has another number. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef MOVED
#line 1000
#endif

#define BUG __attribute__((noinline)) static void

static unsigned char input[1 << 16];
static size_t size, next;
static volatile int sink, zero, twenty = 20;
static char *volatile block;
static void (*volatile handler)(void);
static char table[16];

/* This one needs a length of more than 8, and as many bytes after it. */
BUG copy_name(void) {
  size_t length = next < size ? input[next++] : 0;
  if (length > 40 || length > size - next) return;
  block = malloc(8);
  memcpy(block, input + next, length);
  free(block);
}

BUG copy_value(void) {
  block = calloc(8, 1);
  memcpy(input + size, block, twenty);
  free(block);
}

BUG use_freed(void) {
  block = malloc(8);
  free(block);
  sink = block[0];
}

BUG fill_local(void) {
  char local[16];
  block = local;
  block[zero + 16] = 1;
  block = NULL;
}

BUG write_null(void) {
#ifndef FIXED
  block = NULL;
  block[4] = 1;
#endif
}

BUG divide(void) { sink = twenty / zero; }

BUG check_state(void) { assert(zero == 1); }

static void parse_term(void);

BUG parse_sum(void) {
  if (!zero) parse_term();
  sink++;
}

BUG parse_term(void) {
  if (!zero) parse_sum();
  sink++;
}

BUG free_twice(void) {
  block = malloc(8);
  free(block);
  free(block);
  sink++;
}

BUG read_table(void) {
  block = table;
  sink = block[twenty];
}

BUG forget_block(void) {
  for (int i = 0; i < 4; i++) block = malloc(24);
  block = NULL;
}

BUG call_handler(void) {
  handler();
  sink++;
}

/* Two more in one function, which tests of ids use. */
BUG twins(int which) {
  block = NULL;
  if (which == 'X') sink = *(volatile int *)block;
  if (which == 'Y') *(volatile short *)block = 2;
}

__attribute__((noinline)) static void dispatch(void) {
  int letter = next < size ? input[next++] : 0;
  switch (letter) {
  case 'A': copy_name(); break;
  case 'B': copy_value(); break;
  case 'C': use_freed(); break;
  case 'D': fill_local(); break;
  case 'E': write_null(); break;
  case 'F': divide(); break;
  case 'G': check_state(); break;
  case 'H': parse_sum(); break;
  case 'h': parse_term(); break;
  case 'I': free_twice(); break;
  case 'J': read_table(); break;
  case 'K': forget_block(); break;
  case 'L': call_handler(); break;
  case 'X':
  case 'Y': twins(letter); break;
  }
  sink++;
}

__attribute__((noinline)) static void nested(int depth) {
  if (depth > 0) nested(depth - 1);
  else dispatch();
  sink++;
}

/* This route has its own calls, so that the bugs' own callers differ too. */
__attribute__((noinline)) static void shortcut(void) {
  int letter = next < size ? input[next] : 0;
  if (letter == 'B') copy_value();
  if (letter == 'E') write_null();
  if (letter == 'F') divide();
  dispatch();
  sink++;
}

int main(int argc, char **argv) {
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
  if (!file) return 2;
  size = fread(input, 1, sizeof input - 64, file);
  while (next < size) {
    int byte = input[next++];
    if (byte == '!') dispatch();
    else if (byte == '#') nested(next % 5);
    else if (byte == '%') shortcut();
    else if (byte < '5') sink += 2;
    else if (byte < 'f') sink ^= 3;
    else if (byte < 'p') sink *= 5;
    else sink -= 7;
  }
  return 0;
}
