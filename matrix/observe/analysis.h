/* From capture files to a report. */
#pragma once

#include "capture/reader.h"
#include "matrix/observe/groups.h"

#include <signal.h>

typedef struct AnalysisOptions {
    bool unfiltered; /* the user vouches that no capture filter left out a port or a direction */
    const volatile sig_atomic_t *stop; /* NULL, or a flag that ends the reading early */
} AnalysisOptions;

/* Adds the rows, notices and findings of one capture, or of two from both ends. */
int analyze_captures(Reader *const *readers, size_t count, const AnalysisOptions *options,
                     Report *report, Error *error);

/* Adds what the reader of a report must know of a capture as a whole. */
void report_capture(Report *report, const char *name, const TrackerCounts *counts,
                    uint64_t dropped);
