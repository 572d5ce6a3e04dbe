/* Asks the etcd members and slow apiservers that a sweep reaches about themselves, and adds the
 * answers to the evidence. It only reads, and only from hosts that the plan has a path to. */
#pragma once

#include "matrix/plan.h"
#include "prober/inspector.h"

#include <event2/event.h>
#include <jansson.h>

/* What lasts from one sweep to the next, so that a watch judges change and not totals. It has a
 * fixed upper size. */
typedef struct HealthHistory HealthHistory;

HealthHistory *health_history_new(void);
void health_history_free(HealthHistory *history);
DEFINE_AUTO(HealthHistory, health_history_free)

typedef struct Health Health;

/* Called from the event loop when an enquiry has ended. */
typedef void HealthProgress(void *user);

/* For one sweep. `plan` and `history`, which may be null, outlive it. */
Health *health_new(struct event_base *base, const Plan *plan, HealthHistory *history,
                   HealthProgress *progress, void *user);
void health_free(Health *health);

/* A path got an HTTP answer from a server that it does not distrust. */
void health_answered(Health *health, const Path *path, const Attempt *attempt);
/* Asks what the answers so far make possible. `settled` says that no path will answer any more. */
void health_pursue(Health *health, bool settled);
/* Whether an enquiry is under way. Each ends by itself within seconds. */
bool health_busy(const Health *health);
/* Ends what is under way, and attaches the facts to the probes' evidence. Call it once. */
void health_finish(Health *health, const Probes *probes);

/* An etcd member's figures, as further members of its row's JSON object; or null. */
json_t *health_details(const Evidence *evidence);
