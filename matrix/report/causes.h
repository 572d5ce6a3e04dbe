/* The cause table in words, for `whyconn explain CODE` and for docs/causes.md. */
#pragma once

#include "matrix/report/render.h"

void render_cause(FILE *out, Cause cause, const Style *style);
/* All causes, as the Markdown page. */
void render_cause_page(FILE *out);
/* The cause whose code `word` was probably meant to be, or CAUSE_NONE. */
Cause cause_resembling(const char *word);
