/* Reading nf_tables, which holds the rules of both nft and iptables-nft. */
#pragma once

#include "prober/host/firewall/ruleset.h"

/* These return 0 or a negative errno. */

/* Adds the active tables and their chains. There are none where nf_tables is not loaded. */
int nftables_read(Ruleset *ruleset);
int nftables_load(Ruleset *ruleset, Chain *chain);

/* A set that cannot be read is left uncertain. */
void nftables_load_set(Ruleset *ruleset, const Table *table, const char *name, Set *set);
/* Adds the elements of an NFT_MSG_NEWSETELEM. Returns false past the limit. */
bool nftables_add_elements(Set *set, struct nlmsghdr *message);
/* Joins the starts and ends in which the kernel lists a set of simple intervals. */
void nftables_pair_intervals(Set *set);
