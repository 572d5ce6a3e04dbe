/* Keeping and consulting a HealthHistory. */
#pragma once

#include "matrix/health/answers.h"
#include "matrix/health/health.h"

/* Notes the member's sample, which may be null, and how its peer port fared. Then sets its periods:
 * to what was watched, or without a history to the totals since its start. */
void health_review(HealthHistory *history, EtcdMember *member, const EtcdSample *sample,
                   usec_t now);

/* The last look at a slow apiserver. */
typedef struct Recollection {
    char *key;
    usec_t time;
    ApiLoad load;
} Recollection;

/* The place of this key's look, until the next call. `due` says whether to look again; it is true
 * once in five minutes. */
Recollection *health_recall(HealthHistory *history, const char *key, usec_t now, bool *due);
