/* A watch so far, path by path and outage by outage. */
#pragma once

#include "matrix/report/render.h"
#include "matrix/watch/history.h"

/* Fills the empty report with each path's last row and its figures. `latest` is the last round's.
 */
void summary_make(const History *history, const Report *latest, Report *report);

/* The table of paths and that of the last `most_outages` outages. */
void summary_print_tables(FILE *out, const History *history, const Report *summary,
                          size_t most_outages, const Style *style);
/* The causes of the outages and of what is wrong now, in words. */
void summary_print_findings(FILE *out, const History *history, const Report *summary,
                            const Style *style);
