/* What can refuse this process's connections without netfilter: the BPF programs of its cgroup,
 * and security modules. */
#pragma once

#include "prober/base/text.h"
#include "prober/host/firewall/agents.h"

typedef struct Programs {
    Lines names;        /* "sock4_connect (id 41)" */
    const Agent *agent; /* if every one is this agent's */
} Programs;

/* A zeroed one is empty. It owns what it points to. */
typedef struct Confinement {
    char *cgroup;             /* its directory, or null */
    bool programs_read;       /* that takes root */
    Programs connect;         /* these can refuse connect() */
    Programs egress, ingress; /* these can drop packets */
    char *selinux;            /* the context, if SELinux enforces */
    char *apparmor;           /* the profile, if AppArmor confines this process */
} Confinement;

Confinement confinement_read(int family);
Confinement confinement_copy(const Confinement *confinement);
void confinement_clear(Confinement *confinement);
