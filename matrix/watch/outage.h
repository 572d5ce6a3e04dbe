/* A time in which one path failed. */
#pragma once

#include "matrix/report/report.h"
#include "prober/node.h"

typedef struct Outage {
    Row row;       /* of a round in it, with the best verdict */
    usec_t wall;   /* when the first round that failed began */
    usec_t length; /* up to the first answer; while it lasts, up to the last round that failed */
    bool began_earlier; /* the path was never seen to work before */
    bool ended;
    bool abandoned; /* it ended only in that the path is no longer probed */
} Outage;

/* How long a leader may fail to renew its lease before it gives up and exits. */
typedef struct RenewDeadline {
    usec_t length; /* 0 if nothing on this node holds elections */
    char *source;
} RenewDeadline;

/* The shortest among the node's components, or Kubernetes' default where it has none of them. */
RenewDeadline renew_deadline_of(const Node *node);
/* Whether a leader that renews over this path has lost its lease. */
bool outage_exceeds(const Outage *outage, const RenewDeadline *deadline);

json_t *outage_json(const Outage *outage, const RenewDeadline *deadline);
/* "2027-01-04T12:00:00.250Z" */
json_t *moment_json(usec_t wall);
