/* A cursor over JSON text, for a reader that knows what comes next. It builds no tree, which makes
 * thousands of reports several times quicker to read; escapes and unforeseen values go to Jansson.
 *
 * The first problem sticks, and every later call yields nothing, so a reader checks once. */
#pragma once

#include "prober/base/error.h"
#include "prober/base/text.h"

#include <jansson.h>

typedef struct Scan {
    const char *start, *at, *end;
    bool opened;       /* the last token was [ or { */
    char name[64];     /* of the present member; a longer one is cut */
    char problem[200]; /* empty if there is none */
} Scan;

/* `text` is borrowed. Byte order marks are white space, since files get joined with cat. */
Scan scan_begin(const char *text, size_t size);
/* The first byte of the next token, or 0 at the end and after a problem. */
char scan_peek(Scan *scan);
PRINTF_LIKE(2, 3) void scan_reject(Scan *scan, const char *format, ...);
/* 0, or -EINVAL with the problem worded as "NAME:LINE: ...". */
int scan_result(const Scan *scan, const char *name, Error *error);

/* for (scan_open(scan, '{'); scan_member(scan);) read one value;   likewise '[' and scan_item. */
void scan_open(Scan *scan, char bracket);
bool scan_member(Scan *scan);
bool scan_item(Scan *scan);

/* Takes a null, if that is next. */
bool scan_null(Scan *scan);
bool scan_boolean(Scan *scan);
/* From 0 to `most`. */
double scan_number(Scan *scan, double most);
/* The caller frees it. Null for null. */
char *scan_text(Scan *scan);
/* Any value, for the caller to release. */
json_t *scan_value(Scan *scan);
