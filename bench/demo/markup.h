/* A small markup language, rendered to HTML. It is the target of `make demo`, and has four bugs on purpose.
 *
 *   .title TEXT     a heading          .columns N    divides the page
 *   .link "URL"     a link             .index        the title's initial
 *   |a|b|           a table's row, with MARKUP_TABLES
 */
#ifndef MARKUP_H
#define MARKUP_H

#include <stdio.h>

enum { MARKUP_TABLES = 1 };

/* markup_render writes text as HTML. It cuts text into lines in place. */
void markup_render(char *text, int options, FILE *html);

#endif
