/* Prometheus's text format, and the series of paths. */
#pragma once

#include "matrix/report/report.h"

/* What is exported of one path. Its counts go on from round to round. */
typedef struct Series {
    char *labels;
    const Row *row;
    uint64_t probes, failures, retransmissions;
} Series;

typedef ARRAY(Series) Scoreboard;

/* Counts a new report, and forgets the paths that it lacks. The report stays as it is until the
 * next call. */
void scoreboard_enter(Scoreboard *scoreboard, const Report *report);
void scoreboard_clear(Scoreboard *scoreboard);
/* A path that both scoreboards have is taken from the first. */
void metrics_print_paths(FILE *out, const Scoreboard *first, const Scoreboard *second);

/* Adds name="value" to a list of labels, unless the value is null or empty. */
void labels_add(Buffer *labels, const char *name, const char *value);
/* Opens a family; a name that ends in _total is a counter's. The prefix whyconn_ is added. */
void metric_describe(FILE *out, const char *name, const char *help);
/* `labels` may be null. */
void metric_print(FILE *out, const char *name, const char *labels, double value);
