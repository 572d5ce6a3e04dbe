/* The rules, one family to a file. judge.c asks them in the order of this header. */
#pragma once

#include "prober/diagnose/judge.h"

typedef struct Case {
    const Path *path;
    const Evidence *evidence;
    const Node *node; /* may be null */
    /* The attempt to explain: the most telling failure, or else a success. Null if the name did
     * not resolve; only rule_dns sees that. */
    const Attempt *attempt;
    unsigned done, failed;  /* how many of the path's own attempts worked, and did not */
    AddressText peer, host; /* evidence->peer with and without its port */
} Case;

/* A rule that holds calls verdict_set, adds its evidence and next steps, and returns true. One
 * that does not leaves the verdict alone. Each is asked about working paths too. */
typedef bool Rule(const Case *c, Verdict *verdict);

Rule rule_dns;
/* Faults that this host is known to cause. */
Rule rule_firewall, rule_host;
/* This host may be dropping the packets, so nothing further away can be blamed. */
Rule rule_firewall_suspect;
Rule rule_wire;
Rule rule_experiments;
Rule rule_connect, rule_tunnel, rule_certificates, rule_handshake;
Rule rule_service;
Rule rule_answer;
/* Faults of a path that works. */
Rule rule_service_degraded;
Rule rule_degraded, rule_expiring;

/* A remark runs once the verdict stands, whichever rule gave it. It adds evidence, what was ruled
 * out and what was not checked, and may raise the confidence. */
typedef void Remark(const Case *c, Verdict *verdict);

/* These two restate a cause in wider terms: it lies with the proxy, or hits only some attempts. */
Remark remark_proxy, remark_intermittent;
Remark remark_dns, remark_exchange;
Remark remark_experiments, remark_wire, remark_host, remark_firewall, remark_service;

/* Whether the attempt ended in this stage, in this way. */
static inline bool ended(const Attempt *attempt, Stage stage, Ending ending) {
    return attempt->stage == stage && attempt->ending == ending;
}

/* "handshake failure" */
const char *alert_name(int alert);
/* The command that shows a service's log on its own host, or null. */
const char *service_log_command(Service service);
/* Adds the next step of reading the log of the path's server. */
void suggest_server_log(const Case *c, Verdict *verdict);
