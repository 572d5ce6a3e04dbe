/* The answers of etcd 3.4 to 3.6: its metrics, its status and its member lists. */
#pragma once

#include "matrix/health/ledger.h"
#include "matrix/health/metrics.h"

enum {
    MOST_MEMBERS = 32
};

/* From /metrics. A zeroed one is empty. */
typedef struct EtcdSample {
    uint64_t id; /* 0 if these were not etcd's metrics */
    bool has_leader, is_leader;
    uint64_t database, in_use, quota;
    usec_t started; /* on its own wall clock; 0 if unknown */
    uint64_t connected[MOST_MEMBERS];
    size_t connected_count;
    Ledger ledger;

    usec_t taken;  /* on whyconn's monotonic clock */
    uint64_t term; /* from the status beside it; 0 if unknown */
} EtcdSample;

/* For a MetricsReader whose user is an EtcdSample. */
void etcd_sample_take(void *user, const Metric *metric);

/* From /v3/maintenance/status. */
typedef struct EtcdStatus {
    uint64_t id; /* 0 if the answer was no status */
    uint64_t leader, term, database, in_use, quota;
    char *version;
    Lines alarms;
    uint64_t alarmed;
} EtcdStatus;

EtcdStatus etcd_status_parse(const Buffer *body);
void etcd_status_clear(EtcdStatus *status);

/* From /v3/cluster/member/list, or the peer port's /members. Empty if the answer is neither. */
EtcdMembers etcd_members_parse(const Buffer *body);
/* Adds a member that is known by its ID alone. */
EtcdMember *etcd_members_add(EtcdMembers *members, uint64_t id);
