#include "matrix/health/ledger.h"

void ledger_add(Ledger *sum, const Ledger *more) {
    for (Counter i = 0; i < COUNTER_COUNT; i++)
        sum->counts[i] += more->counts[i];
}

static uint64_t excess(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

Ledger ledger_since(const Ledger *now, const Ledger *before) {
    Ledger change;
    for (Counter i = 0; i < COUNTER_COUNT; i++)
        change.counts[i] = excess(now->counts[i], before->counts[i]);
    return change;
}

static usec_t bucket_end(unsigned bucket) {
    return MILLISECOND << bucket;
}

/* Interpolated as by Prometheus's histogram_quantile, so that it matches the user's dashboards. */
static usec_t percentile_99(const uint64_t *buckets) {
    double rank = 0.99 * (double)buckets[DISK_BUCKETS - 1], below = 0;
    for (unsigned i = 0; i + 1 < DISK_BUCKETS; i++) {
        double within = (double)buckets[i];
        usec_t start = i ? bucket_end(i - 1) : 0;
        if (within >= rank && within > below)
            return start +
                   (usec_t)((double)(bucket_end(i) - start) * (rank - below) / (within - below));
        below = within;
    }
    return bucket_end(DISK_BUCKETS - 2);
}

/* The limit lies inside a bucket. That one counts only if the mean is above the limit too. */
static uint64_t count_above(const uint64_t *buckets, usec_t limit, bool straddlers) {
    unsigned bucket = 0;
    while (bucket_end(bucket) < limit)
        bucket++;
    return excess(buckets[DISK_BUCKETS - 1], buckets[bucket - straddlers]);
}

static DiskFigure disk_figure(const uint64_t *buckets, usec_t limit) {
    uint64_t count = buckets[DISK_BUCKETS - 1], sum = buckets[DISK_BUCKETS];
    if (!count)
        return (DiskFigure){};
    return (DiskFigure){.count = count,
                        .slow = count_above(buckets, limit, sum / count > (uint64_t)limit),
                        .stalls = count_above(buckets, DISK_STALL, false),
                        .p99 = percentile_99(buckets)};
}

Period ledger_period(const Ledger *ledger, usec_t length) {
    const uint64_t *counts = ledger->counts;
    uint64_t trips = counts[COUNTER_ROUND_TRIPS];
    /* A member that is cut off raises its term alone, and one that comes back finds a leader
     * anew. Only an election moves both. */
    uint64_t terms = counts[COUNTER_TERMS], changes = counts[COUNTER_LEADER_CHANGES];
    return (Period){
        .known = true,
        .length = length,
        .fsync = disk_figure(counts + COUNTER_FSYNC, SLOW_FSYNC),
        .commit = disk_figure(counts + COUNTER_COMMIT, SLOW_COMMIT),
        .round_trip = trips ? (usec_t)(counts[COUNTER_ROUND_TRIP_SUM] / trips) : 0,
        .elections = terms < changes ? terms : changes,
        .disconnects = counts[COUNTER_DISCONNECTS],
        .restarts = counts[COUNTER_RESTARTS],
        .lossy = counts[COUNTER_LOSSY],
        .unresponsive = counts[COUNTER_UNRESPONSIVE],
    };
}
