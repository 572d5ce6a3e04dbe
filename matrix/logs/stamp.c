#include "matrix/logs/stamp.h"

#include "matrix/logs/span.h"

#include <time.h>

enum {
    UNKNOWN_YEAR = 1972,
};

static int two_digits(const char *text) {
    return (text[0] - '0') * 10 + text[1] - '0';
}

/* timegm would take a lock and a third of the time that a line may cost. */
static usec_t midnight(int year, int month, int day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    int past = year - (month <= 2);
    int leap_days = past / 4 - past / 100 + past / 400 - (1969 / 4 - 1969 / 100 + 1969 / 400);
    return ((year - 1970) * 365 + leap_days + before[month - 1] + day - 1) * DAY;
}

static const char *read_fraction(const char *text, usec_t unit, Stamp *stamp) {
    stamp->whole_seconds = unit == SECOND;
    if ((*text != '.' && *text != ',') || !is_digit(text[1]))
        return text;
    stamp->whole_seconds = false;
    for (text++; is_digit(*text); text++)
        stamp->time += (*text - '0') * (unit /= 10);
    return text;
}

/* `clock` has the shape 99:99:99. */
static const char *read_clock(const char *clock, StampKind kind, int year, int month, int day,
                              Stamp *stamp) {
    int hour = two_digits(clock), minute = two_digits(clock + 3), second = two_digits(clock + 6);
    if (year < 1970 || month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 ||
        second > 60)
        return nullptr;
    *stamp = (Stamp){.kind = kind, .time = midnight(year, month, day)};
    stamp->time += hour * HOUR + minute * MINUTE + second * SECOND;
    return read_fraction(clock + 8, SECOND, stamp);
}

static const char *read_zone(const char *text, Stamp *stamp) {
    if (*text == 'Z' || has_shape(text, " UTC")) {
        stamp->kind = STAMP_EXACT;
        return text + (*text == 'Z' ? 1 : 4);
    }
    if ((*text != '+' && *text != '-') || !has_shape(text + 1, "99"))
        return text;
    const char *minutes = text + 3 + (text[3] == ':');
    if (!has_shape(minutes, "99"))
        return text;
    usec_t offset = two_digits(text + 1) * HOUR + two_digits(minutes) * MINUTE;
    stamp->time += *text == '+' ? -offset : offset;
    stamp->kind = STAMP_EXACT;
    return minutes + 2;
}

const char *stamp_read_date(const char *text, Stamp *stamp) {
    if (!has_shape(text, "9999?99?99?99:99:99"))
        return nullptr;
    text = read_clock(text + 11, STAMP_NO_ZONE, two_digits(text) * 100 + two_digits(text + 2),
                      two_digits(text + 5), two_digits(text + 8), stamp);
    return text ? read_zone(text, stamp) : nullptr;
}

const char *stamp_read_klog(const char *text, Stamp *stamp) {
    if (!has_shape(text, "9999 99:99:99"))
        return nullptr;
    return read_clock(text + 5, STAMP_NO_YEAR, UNKNOWN_YEAR, two_digits(text), two_digits(text + 2),
                      stamp);
}

const char *stamp_read_journal(const char *text, Stamp *stamp) {
    text += *text == ' ';
    const char *colon = memchr(text, ':', strnlen(text, 2 * sizeof stamp->date));
    if (!colon || colon - text < (ptrdiff_t)strlen("M 4 12") || !has_shape(colon - 4, "9 99:99:99"))
        return nullptr;
    const char *clock = colon - 2;
    int day = is_digit(clock[-3]) ? two_digits(clock - 3) : clock[-2] - '0';
    const char *rest = read_clock(clock, STAMP_NO_MONTH, UNKNOWN_YEAR, 1, day, stamp);
    size_t size = (size_t)(clock - 1 - text);
    if (rest && size < sizeof stamp->date)
        memcpy(stamp->date, text, size);
    return rest;
}

const char *stamp_read_number(const char *text, Stamp *stamp) {
    usec_t number = 0;
    size_t digits = 0;
    for (; digits < 17 && is_digit(text[digits]); digits++)
        number = number * 10 + text[digits] - '0';
    usec_t unit = digits == 10 ? SECOND : digits == 13 ? MILLISECOND : digits == 16;
    if (!unit)
        return nullptr;
    *stamp = (Stamp){.kind = STAMP_EXACT, .time = number * unit};
    return read_fraction(text + digits, unit, stamp);
}

/* The value nearest to zero that differs from `distance` by whole cycles. */
static usec_t shortest(usec_t distance, usec_t cycle) {
    distance %= cycle;
    return distance > cycle / 2    ? distance - cycle
           : distance < -cycle / 2 ? distance + cycle
                                   : distance;
}

void stamp_improve(Stamp *stamp, const Stamp *other) {
    Stamp lesser = *other;
    if (other->kind > stamp->kind) {
        lesser = *stamp;
        *stamp = *other;
    }
    if (lesser.kind && stamp->whole_seconds && !lesser.whole_seconds) {
        stamp->time += shortest(lesser.time - stamp->time, MINUTE);
        stamp->whole_seconds = false;
    }
}

static struct tm parts_of(const Stamp *stamp) {
    struct tm parts = {};
    gmtime_r(&(time_t){stamp->time / SECOND}, &parts);
    return parts;
}

/* The time as a log of a lesser kind would have given it. */
static usec_t reduced(const Stamp *stamp, StampKind kind) {
    if (stamp->kind == kind || kind >= STAMP_NO_ZONE)
        return stamp->time;
    struct tm parts = parts_of(stamp);
    int month = kind == STAMP_NO_YEAR ? parts.tm_mon + 1 : 1;
    return midnight(UNKNOWN_YEAR, month, parts.tm_mday) + stamp->time % DAY;
}

bool stamp_distance(const Stamp *a, const Stamp *b, usec_t *distance) {
    StampKind kind = a->kind < b->kind ? a->kind : b->kind;
    if (!kind)
        return false;
    *distance = reduced(b, kind) - reduced(a, kind);
    if (kind == STAMP_NO_YEAR)
        *distance = shortest(*distance, 366 * DAY);
    else if (kind == STAMP_NO_MONTH)
        *distance = shortest(*distance, 31 * DAY);
    return true;
}

char *stamp_text(const Stamp *stamp) {
    if (stamp->kind == STAMP_EXACT)
        return xstrdup(time_text(stamp->time).text);
    struct tm parts = parts_of(stamp);
    char date[sizeof stamp->date];
    memcpy(date, stamp->date, sizeof date);
    if (stamp->kind == STAMP_NO_YEAR)
        strftime(date, sizeof date, "%b %d", &parts);
    else if (stamp->kind == STAMP_NO_ZONE)
        strftime(date, sizeof date, "%Y-%m-%d", &parts);
    return text_format("%s%s%02d:%02d:%02d", date, *date ? " " : "", parts.tm_hour, parts.tm_min,
                       parts.tm_sec);
}
