/* Telling a timer's connections from people's and programs'. */
#pragma once

#include "prober/base/clock.h"

#include <stddef.h>

enum {
    PERIOD_SAMPLE = 48,
};

/* Sorts one or more times, and returns the middle one. */
usec_t sort_for_median(usec_t *times, size_t count);

/* The steady period of up to PERIOD_SAMPLE times, in any order; or 0. Several checkers may share
 * an address. */
usec_t steady_period(const usec_t *times, size_t count);
