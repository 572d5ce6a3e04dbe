/* The netfilter rules that can see packets of one address family, from every back end. Chains are
 * listed at once, but their rules and sets are read when first asked for, and then kept. */
#pragma once

#include "prober/base/clock.h"
#include "prober/base/map.h"
#include "prober/host/firewall/rule.h"
#include "prober/host/netlink.h"

/* The first five are netfilter's own numbers. */
typedef enum Hook {
    HOOK_PREROUTING,
    HOOK_INPUT,
    HOOK_FORWARD,
    HOOK_OUTPUT,
    HOOK_POSTROUTING,
    HOOK_INGRESS,
    HOOK_EGRESS,
    HOOK_NONE,
} Hook;

enum {
    KEY_SIZE = 64,
    PRIORITY_CONNTRACK = -200,
    PRIORITY_DNAT = -100,
    PRIORITY_SNAT = 100,
};

typedef struct Element {
    uint8_t low[KEY_SIZE], high[KEY_SIZE]; /* each part is padded to a multiple of four bytes */
    Action action;                         /* in a verdict map */
    char *comment;
    bool ends_interval, catch_all;
} Element;

typedef struct Set {
    size_t key_size;
    bool uncertain; /* packets add to it, or it could not be read whole */
    ARRAY(Element) elements;
} Set;

typedef struct Table Table;

typedef struct Chain {
    Table *table;
    char *name;
    ARRAY(FilterRule) rules;
    usec_t read_at; /* 0 until the rules are read */
    bool broken;    /* they could not be */

    /* Of a base chain. */
    Hook hook;
    int priority;
    bool nat;
    Lines devices;     /* at ingress and egress */
    FilterRule policy; /* its counter is as old as the ruleset */

    size_t start, end; /* where a legacy chain's rules are in the table's blob */
} Chain;

struct Table {
    char *name;
    int family; /* NFPROTO_IPV4, NFPROTO_INET, NFPROTO_NETDEV */
    bool legacy;
    bool iptables; /* legacy, or laid out as iptables-nft does it */
    ARRAY(Chain *) chains;
    ARRAY(Set *) sets;
    Map chains_by_name, sets_by_name;
    Buffer blob;
    Map chains_by_start;
};

typedef struct Ruleset {
    int family;
    Netlink netlink;
    ARRAY(Table *) tables;
    ARRAY(Chain *) bases; /* in the order that a packet meets them at each hook */
    usec_t read_at;
    int error; /* the errno for which some tables are missing, or 0 */
} Ruleset;

/* Loads no kernel module, and creates no table. */
Ruleset *ruleset_read(int family);
void ruleset_free(Ruleset *ruleset);
DEFINE_AUTO(Ruleset, ruleset_free)

/* These give null if there is none. */
Table *ruleset_table(const Ruleset *ruleset, bool legacy, int family, const char *name);
Chain *table_chain(const Table *table, const char *name);

/* Where a base chain runs among the others, conntrack and NAT. */
int chain_priority(const Chain *chain);

/* Reads the chain's rules unless that was done. Returns whether they are all there. */
bool ruleset_load(Ruleset *ruleset, Chain *chain);
const Set *ruleset_set(Ruleset *ruleset, Table *table, const char *name);

/* For the back ends. */
Table *ruleset_add_table(Ruleset *ruleset, bool legacy, int family, const char *name);
Chain *table_add_chain(Table *table, const char *name);
Set *table_add_set(Table *table, const char *name);
void chain_drop_rules(Chain *chain);
void element_clear(Element *element);
/* Call it once the chains are there. */
void ruleset_order(Ruleset *ruleset);
