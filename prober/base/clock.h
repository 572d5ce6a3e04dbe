/* Time, always in microseconds. Deadlines and durations use the monotonic clock. */
#pragma once

#include <stdint.h>
#include <sys/time.h>

typedef int64_t usec_t;

constexpr usec_t MILLISECOND = 1000;
constexpr usec_t SECOND = 1000 * MILLISECOND;
constexpr usec_t MINUTE = 60 * SECOND;
constexpr usec_t HOUR = 60 * MINUTE;
constexpr usec_t DAY = 24 * HOUR;

usec_t clock_monotonic(void);
/* Since 1970. */
usec_t clock_wall(void);

/* Negative durations become zero. */
struct timeval duration_timeval(usec_t duration);
/* Go's form ("250ms", "1m30s", "1.5h") or plain seconds. Returns 0 or -EINVAL. */
int duration_parse(const char *text, usec_t *duration);

/* Returned by value, so that `duration_text(d).text` can be an argument. It lives until the end
 * of that statement. */
typedef struct TimeText {
    char text[40];
} TimeText;

/* "0.4 ms", "2.4 s", "3 days" */
TimeText duration_text(usec_t duration);
/* "2027-01-04T12:00:00Z" */
TimeText time_text(usec_t wall);
