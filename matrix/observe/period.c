#include "matrix/observe/period.h"

#include "prober/base/memory.h"

/* Anything quicker or briefer is a burst or a loop. */
constexpr usec_t SHORTEST_PERIOD = 90 * MILLISECOND;
constexpr usec_t SHORTEST_SPAN = SECOND;

enum {
    MOST_CHECKERS = 4,
    FEWEST_GAPS = 3,
};

static int compare(const void *left, const void *right) {
    usec_t a = *(const usec_t *)left, b = *(const usec_t *)right;
    return (a > b) - (a < b);
}

usec_t sort_for_median(usec_t *times, size_t count) {
    qsort(times, count, sizeof *times, compare);
    return times[count / 2];
}

/* Three gaps in four must be within a sixth of the median. Random gaps even out over a longer
 * stride, so the tolerance narrows with it. */
static usec_t period_at_stride(const usec_t *sorted, size_t count, size_t stride) {
    usec_t gaps[PERIOD_SAMPLE];
    size_t gap_count = count - stride, steady = 0;
    for (size_t i = 0; i < gap_count; i++)
        gaps[i] = sorted[i + stride] - sorted[i];
    usec_t median = sort_for_median(gaps, gap_count);
    for (size_t i = 0; i < gap_count; i++)
        steady += llabs(gaps[i] - median) * 6 * (usec_t)stride <= median;
    return median >= SHORTEST_PERIOD * (usec_t)stride && steady * 4 >= gap_count * 3 ? median : 0;
}

usec_t steady_period(const usec_t *times, size_t count) {
    if (count <= FEWEST_GAPS)
        return 0;
    usec_t sorted[PERIOD_SAMPLE], period = 0;
    qsort(memcpy(sorted, times, count * sizeof *times), count, sizeof *sorted, compare);
    if (sorted[count - 1] - sorted[0] < SHORTEST_SPAN)
        return 0;
    for (size_t stride = 1; !period && stride <= MOST_CHECKERS; stride++)
        if (count >= (FEWEST_GAPS + 1) * stride)
            period = period_at_stride(sorted, count, stride);
    return period;
}
