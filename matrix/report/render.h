/* The output formats: each is a function of one report. */
#pragma once

#include "matrix/report/report.h"

typedef enum Format {
    FORMAT_TABLE,
    FORMAT_WIDE,
    FORMAT_JSON,
} Format;

typedef struct Style {
    Format format;
    bool colour;
    unsigned width; /* of the terminal; 0 to wrap nothing */
} Style;

void render(FILE *out, const Report *report, const Style *style);

/* The parts, for commands that print as they go. */
void render_table(FILE *out, const Report *report, const Style *style);
void render_finding(FILE *out, const Report *report, const Finding *finding, const Style *style);
void render_json(FILE *out, const Report *report);
json_t *row_json(const Row *row);
/* A JSON string of any text, escaped as for a terminal; null for NULL. */
json_t *text_json(const char *text);
json_t *lines_json(const Lines *lines);
