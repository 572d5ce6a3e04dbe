/* From live traffic to a report. */
#pragma once

#include "capture/scope.h"
#include "matrix/report/report.h"

#include <signal.h>

typedef struct LiveOptions {
    const char *interface; /* null for all */
    const Scope *scope;
    usec_t duration; /* 0 for no limit */
    const volatile sig_atomic_t *stop;

    const char *file; /* null, or where to keep the packets */
    unsigned files;
    size_t file_size;
    bool payload; /* keep them whole */

    /* Once it listens, with no privilege left. */
    void (*listening)(const char *what);
    /* A finding has appeared. More packets may yet revise it. */
    void (*found)(const Row *root);
} LiveOptions;

/* Watches until it is stopped. Drops this process's privileges. If it fails after it began to
 * listen, the report still holds what was seen, and has a `role`. */
int live_capture(const LiveOptions *options, Report *report, Error *error);
