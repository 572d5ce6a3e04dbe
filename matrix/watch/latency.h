/* The distribution of any number of durations in a fixed size. A zeroed Latency is empty. */
#pragma once

#include "prober/base/clock.h"

enum {
    LATENCY_STEPS = 16,   /* for each doubling, so a percentile is off by at most 1 in 32 */
    LATENCY_OCTAVES = 24, /* which reach to 134 s */
};

typedef struct Latency {
    uint32_t buckets[LATENCY_STEPS * LATENCY_OCTAVES];
    uint64_t count;
} Latency;

void latency_add(Latency *latency, usec_t duration);
/* 0 if it is empty. */
usec_t latency_percentile(const Latency *latency, unsigned percent);
