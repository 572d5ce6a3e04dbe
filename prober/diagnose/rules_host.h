/* The parts of rule_host and remark_host, which rules_host.c puts in order. */
#pragma once

#include "prober/diagnose/rules.h"
#include "prober/host/facts.h"

/* As Rule and Remark, for a case that has host facts. */
typedef bool HostRule(const Case *c, const HostFacts *host, Verdict *verdict);
typedef void HostRemark(const Case *c, const HostFacts *host, Verdict *verdict);

/* rules_host_link.c: the way out and the way back. */
HostRule route_shadowed, no_neighbour, duplicate_address, reverse_path_filter, route_refuses;
HostRemark remark_route, remark_neighbour, remark_reverse_path;

/* rules_host_local.c: servers on this host. */
HostRule kubelet_down, stale_address, wrong_bind_address, accept_queue_full, refused_by_another;
HostRemark remark_closed_port, remark_listener;

/* Whether a SYN of the attempt in question got no answer, and no other connection was made. */
static inline bool syn_unanswered(const Case *c) {
    return ended(c->attempt, STAGE_TCP, ENDING_TIMEOUT) && !evidence_connected(c->evidence);
}

/* Whether every connection failed before it stood. */
static inline bool never_connected(const Case *c) {
    return attempt_failed(c->attempt) && !evidence_connected(c->evidence);
}
