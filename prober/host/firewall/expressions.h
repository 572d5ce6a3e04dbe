/* nftables' rules and set elements, from their netlink form. */
#pragma once

#include "prober/host/firewall/ruleset.h"

/* Fills the zeroed `rule` from an NFT_MSG_NEWRULE, as it acts on packets of the address family. */
void expressions_decode_rule(struct nlmsghdr *message, int family, FilterRule *rule);
/* From an NFTA_DATA_VERDICT. */
Action expressions_decode_verdict(const struct nlattr *verdict);
/* The comment in a rule's or an element's user data, or null. */
char *expressions_decode_comment(const struct nlattr *user_data);
