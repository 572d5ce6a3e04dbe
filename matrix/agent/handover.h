/* The collector's report, as the listener finds it in the folder that they share. */
#pragma once

#include "matrix/agent/metrics.h"

#include <sys/stat.h>

#define HANDOVER_FILE "%s/report.json"

/* Set `directory`, which may be null, and leave the rest zero. It owns all else. */
typedef struct Handover {
    const char *directory;
    Report report; /* empty unless it is fresh */
    Scoreboard scoreboard;
    char *problem; /* why it is empty */
    struct stat read;
} Handover;

/* Reads the file if it has changed, and drops a report that has grown old. */
void handover_refresh(Handover *handover);
void handover_clear(Handover *handover);
/* Whether the collector probes a path of that kind. */
bool handover_covers(const Handover *handover, PathKind kind);

/* The listener's report and the collector's as one, in JSON. */
void handover_render(FILE *out, const Handover *handover, const Report *own);
