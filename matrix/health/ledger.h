/* A member's counters, which can be subtracted and added, and the figures that they give. */
#pragma once

#include "prober/service.h"

enum {
    /* etcd's disk histograms end at 1 ms, 2 ms ... 8.192 s and infinity. */
    DISK_BUCKETS = 15
};

typedef enum Counter {
    /* Cumulative buckets, as in the metrics, and then the sum of all times in microseconds. */
    COUNTER_FSYNC,
    COUNTER_COMMIT = COUNTER_FSYNC + DISK_BUCKETS + 1,
    COUNTER_ROUND_TRIPS = COUNTER_COMMIT + DISK_BUCKETS + 1,
    COUNTER_ROUND_TRIP_SUM,
    COUNTER_DISCONNECTS,
    COUNTER_LEADER_CHANGES, /* without the first leader of a process's life */
    COUNTER_TERMS,
    COUNTER_RESTARTS,
    COUNTER_LOSSY,
    COUNTER_UNRESPONSIVE,
    COUNTER_COUNT,
} Counter;

typedef struct Ledger {
    uint64_t counts[COUNTER_COUNT];
} Ledger;

void ledger_add(Ledger *sum, const Ledger *more);
/* A counter that fell gives zero. */
Ledger ledger_since(const Ledger *now, const Ledger *before);
Period ledger_period(const Ledger *ledger, usec_t length);
