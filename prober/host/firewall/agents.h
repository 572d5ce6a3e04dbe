/* The security agents, policy engines and firewall front ends that whyconn knows by name. */
#pragma once

#include "prober/base/array.h"

typedef enum Role {
    ROLE_AGENT,     /* its rules give agent-blocked */
    ROLE_FRONT_END, /* it manages the host's own firewall */
    ROLE_KUBE_PROXY,
} Role;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): optional columns come last. */
typedef struct Agent {
    const char *name;
    Role role;
    const char *prefixes[6];  /* of its tables, chains, comments and BPF programs, in any case */
    const char *processes[5]; /* its daemons */
    const char *advice;       /* where its policy is changed */
    bool beyond_netfilter;    /* it can also drop packets where no rule shows it */
} Agent;

/* A bit for each agent. */
typedef uint32_t AgentSet;

/* These give null if none fits. `name` may be null. */
const Agent *agent_by_prefix(const char *name);
const Agent *agent_by_process(const char *name);

/* The empty set for null. */
AgentSet agent_bit(const Agent *agent);
/* Takes one out of the set; null once it is empty. */
const Agent *agent_take(AgentSet *set);
