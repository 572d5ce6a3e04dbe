#include "matrix/watch/latency.h"

#include "prober/base/memory.h"

void latency_add(Latency *latency, usec_t duration) {
    size_t octave = 0, last = COUNT_OF(latency->buckets) - 1;
    uint64_t steps = duration > 0 ? (uint64_t)duration : 0;
    for (; steps / 2 >= LATENCY_STEPS; steps /= 2)
        octave++;
    size_t bucket = octave * LATENCY_STEPS + steps;
    latency->buckets[bucket < last ? bucket : last]++;
    latency->count++;
}

static usec_t middle_of(size_t bucket) {
    size_t octave = bucket < LATENCY_STEPS ? 0 : bucket / LATENCY_STEPS - 1;
    usec_t width = (usec_t)1 << octave;
    return (usec_t)(bucket - octave * LATENCY_STEPS) * width + width / 2;
}

usec_t latency_percentile(const Latency *latency, unsigned percent) {
    uint64_t rank = (latency->count * percent + 99) / 100, seen = 0;
    for (size_t bucket = 0; bucket < COUNT_OF(latency->buckets); bucket++)
        if ((seen += latency->buckets[bucket]) >= rank)
            return middle_of(bucket);
    return 0;
}
