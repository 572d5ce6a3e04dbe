/* Which of a log's endpoints may be probed, and how. */
#pragma once

#include "matrix/logs/digest.h"
#include "matrix/report/report.h"
#include "matrix/targets.h"

enum {
    MOST_LOG_TARGETS = 64
};

/* Adds a path for each server that a program failed to reach, and a notice for each left out.
 * It never adds a client of the program, and never repeats a request from the log. */
void digest_plan(const Digest *digest, Targets *targets, Plan *plan);
/* Moves the report on that plan to the end of the log's, whose rows then cite their probes. */
void digest_join(Report *logged, Report *probed);
