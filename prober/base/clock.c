#include "prober/base/clock.h"

#include "prober/base/text.h"

#include <errno.h>
#include <time.h>

static usec_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

usec_t clock_monotonic(void) {
    return clock_read(CLOCK_MONOTONIC);
}

usec_t clock_wall(void) {
    return clock_read(CLOCK_REALTIME);
}

struct timeval duration_timeval(usec_t duration) {
    if (duration < 0)
        duration = 0;
    return (struct timeval){.tv_sec = duration / SECOND, .tv_usec = duration % SECOND};
}

/* Consumes a unit at `*text`. Returns its length in time, or 0. */
static usec_t take_unit(const char **text) {
    static const struct {
        const char *name;
        usec_t length;
    } units[] = {{"us", 1}, {"ms", MILLISECOND}, {"s", SECOND}, {"m", MINUTE}, {"h", HOUR}};
    FOREACH_STATIC (unit, units) {
        const char *rest = text_after(*text, unit->name);
        if (rest) {
            *text = rest;
            return unit->length;
        }
    }
    return 0;
}

int duration_parse(const char *text, usec_t *duration) {
    double total = 0;
    const char *at = text;
    do {
        char *end;
        double amount = strtod(at, &end);
        if (end == at || end != at + strspn(at, "0123456789."))
            return -EINVAL;
        bool bare = at == text && !*end;
        at = end;
        usec_t unit = bare ? SECOND : take_unit(&at);
        total += amount * (double)unit;
        if (!unit || total > (double)(3650 * DAY))
            return -EINVAL;
    } while (*at);
    *duration = (usec_t)(total + 0.5);
    return 0;
}

TimeText duration_text(usec_t duration) {
    static const struct {
        usec_t below, unit;
        int decimals;
        const char *name;
    } scales[] = {
        {100, MILLISECOND, 2, "ms"},      {10 * MILLISECOND, MILLISECOND, 1, "ms"},
        {SECOND, MILLISECOND, 0, "ms"},   {2 * MINUTE, SECOND, 1, "s"},
        {2 * HOUR, MINUTE, 0, "minutes"}, {2 * DAY, HOUR, 0, "hours"},
        {INT64_MAX, DAY, 0, "days"},
    };
    size_t i = 0;
    while (i + 1 < COUNT_OF(scales) && duration >= scales[i].below)
        i++;
    TimeText result;
    snprintf(result.text, sizeof result.text, "%.*f %s", scales[i].decimals,
             (double)duration / (double)scales[i].unit, scales[i].name);
    return result;
}

TimeText time_text(usec_t wall) {
    TimeText result = {"unknown"};
    time_t seconds = wall / SECOND;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}
