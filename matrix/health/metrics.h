/* Reads Prometheus's text format as it streams by, in constant memory. */
#pragma once

#include "prober/base/memory.h"

enum {
    /* Longer lines are passed over. */
    METRIC_LINE_LIMIT = 512,
    METRIC_LABEL_LIMIT = 128,
};

/* It lives until the callback returns. */
typedef struct Metric {
    const char *name;
    const char *labels; /* what stands between the braces */
    double value;       /* from 0 to below 2^63; other samples are passed over */
} Metric;

typedef struct MetricsReader {
    void (*take)(void *user, const Metric *metric);
    void *user;
    size_t total;
    size_t size; /* of the line so far, also beyond the limit */
    char line[METRIC_LINE_LIMIT + 1];
} MetricsReader;

/* A line counts once its end has come, so a cut-off number is never taken. */
void metrics_reader_feed(MetricsReader *reader, const char *bytes, size_t size);

typedef struct LabelText {
    char text[METRIC_LABEL_LIMIT];
} LabelText;

/* Empty if there is no such label. Escapes stay as they are. */
LabelText metric_label(const Metric *metric, const char *name);
