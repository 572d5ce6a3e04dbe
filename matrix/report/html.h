/* The parts of a self-contained page. It has no script and may load nothing; a link opens a panel
 * by CSS alone. */
#pragma once

#include "matrix/report/render.h"

/* Like printf, but each %s is written as text, never as markup; null is empty. The only other
 * conversion is %zu. */
void html_print(FILE *out, const char *format, ...);

/* The head, the heading, the findings and the notices. */
void html_begin(FILE *out, const Report *report);
void html_end(FILE *out);

/* What a link to "#PREFIXNUMBER" opens. */
void html_begin_panel(FILE *out, const char *prefix, size_t number, const char *title);
void html_end_panel(FILE *out);
/* All that is known of one path. */
void html_row(FILE *out, const Row *row);
/* The CSS class of a sign or cell. */
const char *html_class(Tint tint);

/* A whole page about one cause. */
void html_cause(FILE *out, const CauseInfo *info);

extern const char html_style[];
