// Bugs whose cause is on no stack: one function does wrong and returns, and another pays for it.
// The first byte of the input chooses the bug. A comment marks each line that a test looks for.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;

static size_t measure(const char *text) {
  size_t size = 0;
  for (; *text; text++) {
    if (*text == '<' || *text == '>')
      size += 4;
    else if (*text == '&') // part: escape
      size += 4;           // cause: escape
    else
      size++;
  }
  return size;
}

static char *append(char *out, const char *piece) {
  while (*piece)
    *out++ = *piece++; // fault: escape
  return out;
}

static void escape(const char *text) {
  static const char *const entities[256] = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;"};
  char *buffer = malloc(measure(text)), *out = buffer;
  for (; *text; text++) {
    const char *pieces[] = {entities[(unsigned char)*text], (char[]){*text, 0}};
    out = append(out, pieces[!pieces[0]]);
  }
  free(buffer);
}

struct field {
  const char *name;
};

static int parse_fields(const char *text, struct field *fields) {
  int count = 0;
  for (; *text && count < 8; text++) {
    if (*text >= 'a' && *text <= 'z')
      fields[count++].name = text;
    else if (*text == '_') // part: unnamed
      count++;             // cause: unnamed
    else if (*text == '`')
      abort(); // another bug, close by
  }
  return count;
}

static void print_fields(const char *text) {
  struct field fields[8] = {0};
  for (int i = 0, count = parse_fields(text, fields); i < count; i++)
    sink = fields[i].name[0];
}

static int count_levels(const char *text) {
  int depth = 0;
  for (; *text; text++) {
    if (*text == '(') // part: depth
      depth++;        // cause: depth
  }
  return depth;
}

static void indent(const char *text) {
  int *margins = calloc(4, sizeof *margins);
  sink = margins[count_levels(text)];
  free(margins);
}

static int consume(char *copy) {
  if (*copy == '#') // part: leak
    return -1;      // cause: leak
  free(copy);
  return 0;
}

// A stale copy of its address can hide one block from LeakSanitizer, so there are several.
static void pass_on(const char *text) {
  for (int i = 0; i < 4; i++)
    sink = consume(strdup(text));
}

static void divide(const char *text) {
  for (int i = 1; i < text[1]; i++)
    sink = i;
  sink = 1000 / (text[0] - 'q'); // fault: value
}

static int read_width(const char *text) {
  int width = text[0] & 127;
  return width > 120 ? 120 : width; // cause: width
}

static void pad(const char *text) {
  char *line = calloc(100, 1);
  sink = line[read_width(text)];
  free(line);
}

int main(void) {
  static char input[256];
  static void (*const bugs[256])(const char *) = {
      ['E'] = escape, ['F'] = print_fields, ['I'] = indent, ['L'] = pass_on, ['P'] = pad, ['V'] = divide};
  if (read(0, input, sizeof input - 1) > 0 && bugs[(unsigned char)input[0]])
    bugs[(unsigned char)input[0]](input + 1);
  return 0;
}
