/* The time of a log line, with how much of it the log really gives. */
#pragma once

#include "prober/base/clock.h"

/* From least to most known. */
typedef enum StampKind {
    STAMP_NONE,
    STAMP_NO_MONTH, /* the journal's, whose month is a word of some language */
    STAMP_NO_YEAR,  /* klog's */
    STAMP_NO_ZONE,
    STAMP_EXACT,
} StampKind;

typedef struct Stamp {
    StampKind kind;
    bool whole_seconds;
    usec_t time; /* as if UTC; an unknown month is January and an unknown year 1972, a leap year */
    char date[32]; /* STAMP_NO_MONTH: as written */
} Stamp;

/* Each reads a time at `text` and returns what follows it, or null with `stamp` untouched. */

/* "2027-01-04T12:00:00.5+01:00", with "/" or a space as separators too and any zone or none. */
const char *stamp_read_date(const char *text, Stamp *stamp);
/* "0104 12:00:00.500000" */
const char *stamp_read_klog(const char *text, Stamp *stamp);
/* "Jan 04 12:00:00", "janv. 04 12:00:00", " 1月 04 12:00:00" */
const char *stamp_read_journal(const char *text, Stamp *stamp);
/* Seconds, milliseconds or microseconds since 1970, told apart by their size. */
const char *stamp_read_number(const char *text, Stamp *stamp);

/* Combines two times of one line into the better known and finer one. */
void stamp_improve(Stamp *stamp, const Stamp *other);
/* How much later `b` is than `a`, by the parts that both have; false if either has no time. */
bool stamp_distance(const Stamp *a, const Stamp *b, usec_t *distance);
/* Only what the log gave: "Jan 04 12:00:00" for klog. The caller frees it. */
char *stamp_text(const Stamp *stamp);
