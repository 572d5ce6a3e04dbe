/* The output formats: each is a function of one report. */
#pragma once

#include "matrix/report/grid.h"
#include "matrix/report/report.h"

typedef enum Format {
    FORMAT_TABLE,
    FORMAT_WIDE,
    FORMAT_JSON,
    FORMAT_HTML,
} Format;

typedef struct Style {
    Format format;
    bool colour;
    unsigned width; /* of the terminal; 0 to wrap nothing */
} Style;

/* Whether the output is one document, which nothing else may be printed into. */
static inline bool style_is_document(const Style *style) {
    return style->format == FORMAT_JSON || style->format == FORMAT_HTML;
}

void render(FILE *out, const Report *report, const Style *style);

/* The parts, for commands that print as they go. */
void render_heading(FILE *out, const Report *report);
void render_table(FILE *out, const Report *report, const Style *style);
void render_finding(FILE *out, const Report *report, const Finding *finding, const Style *style);
void render_findings(FILE *out, const Report *report, const Style *style);
void render_notices(FILE *out, const Report *report, const Style *style);

void render_json(FILE *out, const Report *report);
void render_html(FILE *out, const Report *report);

/* Words and signs that the formats share. The caller frees the strings. */
typedef struct Mark {
    const char *sign;
    Tint tint;
} Mark;

Mark status_mark(Status status);
Mark stage_mark(const Row *row, Stage stage);
char *report_heading(const Report *report);
/* "node-apiserver 192.0.2.2:6443"; with `sourced`, "from worker-1" follows. */
char *row_title(const Row *row, bool sourced);
char *row_destination(const Row *row);
char *row_result(const Row *row);
/* The finding's other rows, a line each. */
Lines finding_consequences(const Report *report, const Finding *finding, size_t most);

/* Prints the value on one line, and releases it. */
void json_print(FILE *out, json_t *value);
json_t *row_json(const Row *row);
json_t *milliseconds_json(usec_t duration);
/* A JSON string of any text, escaped as for a terminal; null for null. */
json_t *text_json(const char *text);
json_t *lines_json(const Lines *lines);
