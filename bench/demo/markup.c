#include "markup.h"

#include <stdlib.h>
#include <string.h>

struct page {
  FILE *html;
  int options;
  int columns;
  char *title;
};

static const char *const entities[256] = {
    ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;", ['\t'] = "&#9;", ['&'] = "&amp;"};

static size_t escaped_length(const char *text) {
  size_t length = 0;
  for (; *text; text++) {
    if (*text == '<' || *text == '>' || *text == '\t')
      length += 4;
    else if (*text == '"')
      length += 6;
    else if (*text == '\'')
      length += 5;
    else if (*text == '&')
      length += 4;
    else
      length += 1;
  }
  return length;
}

static char *append(char *end, char c) {
  char plain[] = {c, 0};
  const char *entity = entities[(unsigned char)c];
  const char *piece = entity ? entity : plain;
  memcpy(end, piece, strlen(piece) + 1);
  return end + strlen(piece);
}

static char *escape(const char *text) {
  char *escaped = calloc(escaped_length(text) + 1, 1);
  for (char *end = escaped; *text; text++)
    end = append(end, *text);
  return escaped;
}

static void set_title(struct page *page, const char *title) {
  free(page->title);
  page->title = escape(title);
  fprintf(page->html, "<h1>%s</h1>\n", page->title);
}

static void write_index(struct page *page) {
  fprintf(page->html, "<nav>Filed under %c</nav>\n", page->title[0]);
}

static void set_columns(struct page *page, const char *number) {
  int columns = atoi(number);
  if (columns > 4)
    page->columns = 4;
  else if (columns > 0)
    page->columns = columns;
  else
    page->columns = 0;
}

static void write_link(struct page *page, const char *quoted) {
  if (*quoted != '"')
    return;
  char *url = strdup(quoted + 1);
  char *quote = strchr(url, '"');
  if (!quote)
    return;
  *quote = 0;
  fprintf(page->html, "<a href=\"%s\">link</a>\n", url);
  free(url);
}

static void write_paragraph(struct page *page, const char *text) {
  int width = 100 / page->columns;
  char *escaped = escape(text);
  fprintf(page->html, "<p style=\"width: %d%%\">%s</p>\n", width, escaped);
  free(escaped);
}

static void write_row(struct page *page, char *cells) {
  fputs("<tr>", page->html);
  for (char *cell; (cell = strsep(&cells, "|"));) {
    cell += strspn(cell, " ");
    if (!*cell)
      continue;
    const char *tag = "td";
    if (*cell == '*') {
      tag = "th";
      cell++;
    }
    char *escaped = escape(cell);
    fprintf(page->html, "<%s>%s</%s>", tag, escaped, tag);
    free(escaped);
  }
  fputs("</tr>\n", page->html);
}

static void write_line(struct page *page, char *line) {
  if ((page->options & MARKUP_TABLES) && *line == '|')
    write_row(page, line + 1);
  else if (!strncmp(line, ".title ", 7))
    set_title(page, line + 7);
  else if (!strncmp(line, ".columns ", 9))
    set_columns(page, line + 9);
  else if (!strncmp(line, ".link ", 6))
    write_link(page, line + 6);
  else if (!strcmp(line, ".index"))
    write_index(page);
  else
    write_paragraph(page, line);
}

void markup_render(char *text, int options, FILE *html) {
  struct page page = {html, options, 1, NULL};
  for (char *line; (line = strsep(&text, "\n"));)
    write_line(&page, line);
  free(page.title);
}
