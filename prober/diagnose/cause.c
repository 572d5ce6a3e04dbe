#include "prober/diagnose/cause.h"

#include "prober/base/text.h"

static const CauseInfo causes[CAUSE_COUNT] = {
    [CAUSE_NONE] = {.status = STATUS_OK},
#define CAUSE(name, code, group, status, meaning, remedy)                                          \
    [CAUSE_##name] = {code, GROUP_##group, STATUS_##status, meaning, remedy},
#include "prober/diagnose/causes.def"
#undef CAUSE
};

const CauseInfo *cause_info(Cause cause) {
    return &causes[cause];
}

Cause cause_find(const char *code) {
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (text_equal(causes[cause].code, code))
            return cause;
    return CAUSE_NONE;
}

const char *status_name(Status status) {
    static const char *const names[STATUS_COUNT] = {
        [STATUS_SKIPPED] = "skipped",   [STATUS_OK] = "ok",         [STATUS_UNKNOWN] = "unknown",
        [STATUS_DEGRADED] = "degraded", [STATUS_FAILED] = "failed",
    };
    return names[status];
}
