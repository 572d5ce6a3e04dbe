#include "matrix/logs/rhythm.h"

#include "prober/base/memory.h"

#include <math.h>

enum {
    MOST_CHECKERS = 32, /* behind one address */
    LEAST_PERIODS = 4,
    STARTS = 3, /* events tried as a checker's first, in case one is a stray */
};

constexpr usec_t SHORTEST_PERIOD = 200 * MILLISECOND;
constexpr usec_t LONGEST_PERIOD = 5 * MINUTE + 10 * SECOND;
constexpr double MOST_LUCK = 1e-5;

typedef struct Window {
    usec_t times[RHYTHM_WINDOW]; /* ascending */
    size_t count;
    bool whole_seconds;
} Window;

static int compare_times(const void *left, const void *right) {
    usec_t a = *(const usec_t *)left, b = *(const usec_t *)right;
    return (a > b) - (a < b);
}

/* The mean distance at which events recur if that is near `period`, or else 0. */
static usec_t recurrence(const Window *window, usec_t period) {
    const usec_t *times = window->times;
    usec_t span = times[window->count - 1] - times[0];
    usec_t slack = window->whole_seconds ? SECOND / 2 : 20 * MILLISECOND;
    slack += period / 50;
    if (period < SHORTEST_PERIOD || period > LONGEST_PERIOD || !span ||
        span + slack < LEAST_PERIODS * period)
        return 0;
    size_t kept = 0, missed = 0, next = 1;
    usec_t total = 0;
    for (size_t i = 0; i < window->count && times[i] + period - slack <= times[0] + span; i++) {
        while (next < window->count && (next <= i || times[next] < times[i] + period - slack))
            next++;
        if (next < window->count && times[next] <= times[i] + period + slack) {
            total += times[next++] - times[i];
            kept++;
        } else if (++missed * 10 > window->count) {
            return 0;
        }
    }
    /* Among dense events, any period finds a match by luck. */
    double per_period = fmax(1, (double)window->count * (double)period / (double)span);
    double chance = fmin(1, per_period * 2 * (double)slack / (double)period);
    double luck = pow(chance, (double)kept) * pow((double)(kept + missed), (double)missed);
    return kept && kept >= 9 * missed && luck < MOST_LUCK ? total / (usec_t)kept : 0;
}

static usec_t window_period(const Rhythm *rhythm) {
    Window window = {.count = rhythm->count < RHYTHM_WINDOW ? rhythm->count : RHYTHM_WINDOW,
                     .whole_seconds = rhythm->whole_seconds};
    memcpy(window.times, rhythm->times, sizeof window.times);
    qsort(window.times, window.count, sizeof *window.times, compare_times);
    usec_t period = 0;
    for (size_t step = 1; !period && step <= MOST_CHECKERS; step++)
        for (size_t start = 0; !period && start < STARTS && start + step < window.count; start++)
            period = recurrence(&window, window.times[start + step] - window.times[start]);
    return period;
}

void rhythm_add(Rhythm *rhythm, const Stamp *stamp) {
    if (!stamp->kind)
        return;
    rhythm->whole_seconds |= stamp->whole_seconds;
    rhythm->times[rhythm->count++ % RHYTHM_WINDOW] = stamp->time;
    if (rhythm->count % RHYTHM_WINDOW)
        return;
    usec_t period = window_period(rhythm);
    rhythm->judged += RHYTHM_WINDOW;
    if (period) {
        rhythm->steady += RHYTHM_WINDOW;
        rhythm->period = period;
    }
}

usec_t rhythm_period(const Rhythm *rhythm, uint64_t lines) {
    uint64_t rest = rhythm->count - rhythm->judged;
    usec_t latest = rest ? window_period(rhythm) : 0;
    uint64_t steady = rhythm->steady + (latest ? rest : 0);
    if (steady * 10 < lines * 9)
        return 0;
    return latest ? latest : rhythm->period;
}
