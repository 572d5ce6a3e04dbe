/* Observed connections, grouped by client, server and cause in bounded memory, so that a million
 * read as a few rows. A zeroed Groups is empty. */
#pragma once

#include "capture/tracker.h"
#include "matrix/report/report.h"

typedef struct Groups {
    Map by_key;
    ARRAY(struct Group *) all;
    /* For connections that did not fail, and those that did: */
    size_t named[2];      /* groups with a client of their own */
    uint64_t left_out[2]; /* connections for which there was no room */
} Groups;

/* What the outcome points to, and the voices of its capture, must outlive the groups. */
void groups_add(Groups *groups, const Outcome *outcome, const Voices *voices);
/* Judges each group, and adds the rows, worst first. `origin` names the capture. */
void groups_report(const Groups *groups, const char *origin, Report *report);
void groups_clear(Groups *groups);

/* One capture's tracker, and the groups that its connections end in. It must not move. */
typedef struct Grouping {
    Groups groups;
    Tracker *tracker;
} Grouping;

void grouping_open(Grouping *grouping);
void grouping_clear(Grouping *grouping);
