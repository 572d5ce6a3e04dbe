/* iptables-legacy, whose tables come whole from getsockopt. */
#pragma once

#include "prober/host/firewall/ruleset.h"

/* Offsets into a table's blob, by Hook. */
typedef struct LegacyHooks {
    unsigned valid; /* a bit for each */
    unsigned first_rule[HOOK_INGRESS], policy[HOOK_INGRESS];
} LegacyHooks;

/* These return 0 or a negative errno. */

/* Adds the tables that are in use. Asking for any other would load it. */
int legacy_read(Ruleset *ruleset);
/* Finds the chains in table->blob. */
int legacy_index(Table *table, const LegacyHooks *hooks);
int legacy_load(Chain *chain);
