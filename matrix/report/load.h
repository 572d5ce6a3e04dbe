/* A report from its JSON: the inverse of render_json. Members that it does not know are kept in
 * the `details` of the report or the row. A cause from a later release becomes `unknown`, and a
 * kind of path `custom`. */
#pragma once

#include "matrix/report/report.h"
#include "matrix/report/scan.h"

/* Fills the empty `report`, and leaves it empty on error. Errors begin with `name`. */
int report_load(const char *json, size_t size, const char *name, Report *report, Error *error);
/* The same for the next of several reports in one text. A problem is left in `scan`. */
void report_scan(Scan *scan, Report *report);
