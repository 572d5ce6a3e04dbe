/* From capture files to a report. */
#pragma once

#include "capture/reader.h"
#include "matrix/observe/groups.h"

/* Adds the rows, notices and findings of one capture, or of two from both ends. With `unfiltered`
 * the user vouches that no capture filter left out a port or a direction. */
int analyze_captures(Reader *const *readers, size_t count, bool unfiltered, Report *report,
                     Error *error);

/* Adds what the reader of a report must know of a capture as a whole. */
void report_capture(Report *report, const char *name, const TrackerCounts *counts,
                    uint64_t dropped);
