/* Rules in words. The caller frees each result. */
#pragma once

#include "prober/host/firewall/ruleset.h"

/* "ip daddr 192.0.2.7 tcp dport 443 drop": close to nft's syntax, for every back end. */
char *describe_rule(Ruleset *ruleset, const Chain *chain, const FilterRule *rule);
/* "nftables table inet lab, chain output, handle 4" */
char *describe_place(const Ruleset *ruleset, const Chain *chain, const FilterRule *rule);
/* The command that lists the chain. */
char *describe_command(const Ruleset *ruleset, const Chain *chain);
