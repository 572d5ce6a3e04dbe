/* The causes that whyconn names, and the statuses that they give a path. */
#pragma once

/* From best to worst. */
typedef enum Status {
    STATUS_SKIPPED,
    STATUS_OK,
    STATUS_UNKNOWN, /* the observation was incomplete */
    STATUS_DEGRADED,
    STATUS_FAILED,
    STATUS_COUNT,
} Status;

typedef enum Cause {
    CAUSE_NONE,
#define CAUSE(name, ...) CAUSE_##name,
#include "prober/diagnose/causes.def"
#undef CAUSE
    CAUSE_COUNT,
} Cause;

/* Where a cause's evidence comes from. */
typedef enum CauseGroup {
    GROUP_HANDSHAKE,
    GROUP_HOST,
    GROUP_PACKETS,
    GROUP_CONTROL_PLANE,
    GROUP_OTHER,
} CauseGroup;

typedef struct CauseInfo {
    const char *code; /* null for CAUSE_NONE */
    CauseGroup group;
    Status status;
    const char *meaning, *remedy;
} CauseInfo;

const CauseInfo *cause_info(Cause cause);
/* CAUSE_NONE if there is no such code. */
Cause cause_find(const char *code);
const char *status_name(Status status);
