/* What the rules about etcd and the apiserver share. */
#pragma once

#include "prober/diagnose/rules.h"
#include "prober/service.h"

/* The first three need the path's member. */
Rule rule_etcd_disk, rule_etcd_elections, rule_etcd_quota, rule_etcd, rule_apiserver;
Remark remark_etcd, remark_apiserver;

/* Null unless the path leads to a known member. */
static inline const EtcdMember *case_member(const Case *c) {
    return c->evidence->service ? c->evidence->service->member : nullptr;
}

/* A member's state is told on its client path, or on its peer path if the node has no other. */
static inline bool speaks_for_member(const Case *c) {
    const EtcdMember *member = case_member(c);
    return member && member->heard &&
           (c->path->service == SERVICE_ETCD || member->client.reach == REACH_UNTRIED);
}

/* These add a line of evidence, if the figures are known. */
void state_disk(const EtcdMember *member, const Period *period, Verdict *verdict);
void state_database(const EtcdMember *member, Verdict *verdict);
void advise_on_space(Verdict *verdict);
/* Verdicts about a whole cluster get this subject, and so become one finding. */
void concern_cluster(const Case *c, Verdict *verdict);
