/* What the firewall's rules and remarks share: the facts, weighed against all other evidence. */
#pragma once

#include "prober/diagnose/rules.h"
#include "prober/host/firewall/facts.h"

/* What this host did with the SYNs that failed, or with their replies. */
typedef enum Passage {
    PASSAGE_UNSEEN,
    PASSAGE_DOUBTFUL, /* it dropped some packets meanwhile, which may have been others' */
    PASSAGE_CLEAR,    /* it stopped none */
    PASSAGE_STOPPED,
} Passage;

enum {
    MOST_NAMED = 4 /* rules in one verdict */
};

typedef ARRAY(const Stop *) Stops;

typedef struct Inquest {
    const Case *c;
    const FirewallFacts *facts;
    Passage syn, reply;
    bool certain;   /* the rules leave the packets no way past the suspects */
    Stops suspects; /* the stops that fit the failure, and that nothing has cleared */
} Inquest;

/* For a case that has firewall facts. */
Inquest inquest_open(const Case *c);
void inquest_clear(Inquest *inquest);

/* Whether a SYN was sent, as far as TCP knows, and no connection came of it. */
static inline bool syn_came_to_nothing(const Case *c) {
    return attempt_failed(c->attempt) && c->attempt->stage == STAGE_TCP && !c->attempt->immediate;
}

/* Whether an ICMP error that only a rule sends came from this host. */
bool rejected_here(const Case *c);
/* Whether its queue took the follow-up connects and gave none a verdict. */
bool queue_is_stuck(const Stop *stop, unsigned connects);

/* "nftables table inet lab, chain output, handle 4: tcp dport 443 drop (comment)" */
char *stop_text(const Stop *stop);
/* Sets the verdict that names the suspects, of which there is at least one. */
void blame_suspects(const Inquest *inquest, Confidence confidence, Verdict *verdict);
/* Whether it is kube-proxy's rule for a Service with no endpoints, and the verdict if so. */
bool lacks_endpoints(const Stop *stop);
void blame_service(const Case *c, const Stop *stop, Confidence confidence, Verdict *verdict);
Cause cause_of(const Stop *stop);
bool blames_this_host(const Verdict *verdict);
/* Adds what shows that this host stopped the packets, if anything does. */
void state_passage(const Inquest *inquest, Verdict *verdict);

/* As a Rule, for a connect() that a security module or a BPF program refused. */
bool connect_refused(const Case *c, Verdict *verdict);
/* Sets the verdict that blames a cgroup's programs. `deed` is "refuses" or the like. */
void blame_programs(const Case *c, const Programs *programs, const char *deed, Verdict *verdict);
void remark_confinement(const Case *c, Verdict *verdict);

/* As a Rule and a Remark, about the node around a pod's network namespace. */
bool stopped_by_node(const Inquest *inquest, Verdict *verdict);
void remark_node(const Case *c, Verdict *verdict);
