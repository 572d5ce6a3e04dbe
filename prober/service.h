/* What etcd and the apiserver say about themselves, beyond the answer to a path's own request. */
#pragma once

#include "prober/evidence.h"

/* etcd's own guidance, for the 99th percentile. */
constexpr usec_t SLOW_FSYNC = 10 * MILLISECOND;
constexpr usec_t SLOW_COMMIT = 25 * MILLISECOND;
constexpr usec_t LONG_ROUND_TRIP = 50 * MILLISECOND;
/* Half of the default election timeout, at the edge of a histogram bucket. */
constexpr usec_t DISK_STALL = 512 * MILLISECOND;

/* How whyconn's own probe of a port went. */
typedef enum Reach {
    REACH_UNTRIED,
    REACH_WORKS,
    REACH_UNHEALTHY, /* it answered 5xx */
    REACH_REFUSED,
    REACH_STALLED, /* its kernel took what was sent, and the program did not answer */
    REACH_SILENT,  /* packets got lost, or an ICMP error came */
    REACH_OTHER,
} Reach;

typedef struct Port {
    Reach reach;
    Address address;
    bool late; /* it answered after more than a second, with nothing sent again */
    bool lossy;
} Port;

typedef struct DiskFigure {
    uint64_t count;
    uint64_t slow;   /* above SLOW_FSYNC or SLOW_COMMIT */
    uint64_t stalls; /* above DISK_STALL */
    usec_t p99;
} DiskFigure;

/* What happened to a member in a stretch of time. */
typedef struct Period {
    bool known;
    bool since_start; /* of its process; otherwise the stretch was watched */
    usec_t length;    /* 0 if unknown */
    DiskFigure fsync, commit;
    usec_t round_trip; /* the mean to its peers, as etcd measures it; 0 if unknown */
    uint64_t elections, disconnects;
    /* Only a watch sees these. The last two count sweeps. */
    uint64_t restarts, lossy, unresponsive;
} Period;

typedef ARRAY(uint64_t) MemberIds;

typedef struct EtcdMember {
    uint64_t id;
    char *name; /* its ID in hexadecimal if it has none */
    bool learner;
    Lines client_urls, peer_urls;
    Port client, peer;

    Lines unchecked;
    bool heard; /* whether it told the rest itself */
    bool has_leader;
    uint64_t leader, term; /* 0 if unknown */
    char *version;
    uint64_t database, in_use, quota; /* bytes; 0 if unknown */
    Lines alarms;                     /* "NOSPACE" */
    uint64_t alarmed;                 /* the member that raised the first */
    MemberIds connected;              /* the peers with which it has a stream */
    bool links_known;
    /* A watch keeps about the last minute and the last ten. One sweep has them since start. */
    Period recent, lasting;
} EtcdMember;

typedef ARRAY(EtcdMember) EtcdMembers;

typedef struct EtcdCluster {
    unsigned references;
    bool listed; /* if not, members may be missing */
    EtcdMembers members;
} EtcdCluster;

/* Why an apiserver may be slow. */
typedef struct ApiLoad {
    bool pods_known, metrics_known;
    uint64_t pods, failed_pods;
    bool more_failed;
    uint64_t rejected, queued; /* by priority and fairness: since its start, and now */
    Lines numerous;            /* "9000 jobs.batch" */
    Lines unchecked;
} ApiLoad;

typedef struct ServiceFacts {
    /* Paths to etcd. */
    EtcdCluster *etcd;
    const EtcdMember *member; /* one of the cluster's */
    Lines unchecked;

    /* Paths to an apiserver. */
    ApiLoad load;
    Port store; /* the worst of this node's paths to etcd */
} ServiceFacts;

void service_facts_free(ServiceFacts *facts);
void etcd_members_clear(EtcdMembers *members);
void etcd_cluster_unref(EtcdCluster *cluster);
void api_load_clear(ApiLoad *load);
/* Adds what `to` does not know yet. */
void api_load_merge(ApiLoad *to, const ApiLoad *from);

/* Null if there is none. */
EtcdMember *etcd_member(const EtcdMembers *members, uint64_t id);
bool member_connected(const EtcdMember *member, uint64_t peer);
Port port_of(const Evidence *evidence);

static inline bool port_fails(const Port *port) {
    return port->reach > REACH_WORKS;
}
