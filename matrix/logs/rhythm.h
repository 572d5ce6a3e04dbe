/* Whether events come at a steady period, as health checks do, judged in constant memory.
 * Several checkers may interleave: the test is that each event recurs one period later, more
 * surely than chance would have it. */
#pragma once

#include "matrix/logs/stamp.h"

#include <stddef.h>

enum {
    RHYTHM_WINDOW = 256
};

/* A zeroed Rhythm has seen nothing. */
typedef struct Rhythm {
    usec_t times[RHYTHM_WINDOW]; /* the latest, as a ring */
    uint64_t count;
    uint64_t judged, steady; /* events in the full windows, and in those that had a period */
    usec_t period;           /* the last that was found */
    bool whole_seconds;
} Rhythm;

void rhythm_add(Rhythm *rhythm, const Stamp *stamp);
/* The period that nine in ten of `lines` keep, or 0. Lines that were not added keep none. */
usec_t rhythm_period(const Rhythm *rhythm, uint64_t lines);
