/* The matches and targets of iptables, which both of its back ends carry as the same structs. */
#pragma once

#include "prober/host/firewall/rule.h"

typedef struct Extension {
    const char *name;
    unsigned revision;
    const void *data; /* need not be aligned */
    size_t size;
} Extension;

/* What these do not understand becomes an opaque step or action. */
void xtables_add_match(FilterRule *rule, int family, const Extension *match);
void xtables_add_target(FilterRule *rule, int family, const Extension *target);
