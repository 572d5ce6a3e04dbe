#include "prober/host/firewall/ruleset.h"

#include "prober/host/firewall/legacy.h"
#include "prober/host/firewall/nftables.h"

Table *ruleset_add_table(Ruleset *ruleset, bool legacy, int family, const char *name) {
    Table *table = NEW(Table);
    *table = (Table){.name = xstrdup(name), .family = family, .legacy = legacy, .iptables = legacy};
    return ARRAY_PUSH(&ruleset->tables, table);
}

Table *ruleset_table(const Ruleset *ruleset, bool legacy, int family, const char *name) {
    FOREACH (table, &ruleset->tables)
        if ((*table)->legacy == legacy && (*table)->family == family &&
            text_equal((*table)->name, name))
            return *table;
    return nullptr;
}

Chain *table_add_chain(Table *table, const char *name) {
    Chain *chain = NEW(Chain);
    *chain = (Chain){.table = table, .name = xstrdup(name), .hook = HOOK_NONE};
    *map_text_slot(&table->chains_by_name, name) = chain;
    return ARRAY_PUSH(&table->chains, chain);
}

Chain *table_chain(const Table *table, const char *name) {
    return table && name ? map_text_get(&table->chains_by_name, name) : nullptr;
}

Set *table_add_set(Table *table, const char *name) {
    Set *set = NEW(Set);
    *map_text_slot(&table->sets_by_name, name) = set;
    return ARRAY_PUSH(&table->sets, set);
}

/* The kernel runs all NAT chains of a hook at one fixed priority, and orders them by their own. */
int chain_priority(const Chain *chain) {
    if (!chain->nat)
        return chain->priority;
    return chain->hook == HOOK_OUTPUT || chain->hook == HOOK_PREROUTING ? PRIORITY_DNAT
                                                                        : PRIORITY_SNAT;
}

static int compare_bases(const void *left, const void *right) {
    const Chain *a = *(Chain *const *)left, *b = *(Chain *const *)right;
    if (chain_priority(a) != chain_priority(b))
        return chain_priority(a) < chain_priority(b) ? -1 : 1;
    return (a->priority > b->priority) - (a->priority < b->priority);
}

void ruleset_order(Ruleset *ruleset) {
    FOREACH (table, &ruleset->tables)
        FOREACH (chain, &(*table)->chains)
            if ((*chain)->hook != HOOK_NONE)
                ARRAY_PUSH(&ruleset->bases, *chain);
    ARRAY_SORT(&ruleset->bases, compare_bases);
}

Ruleset *ruleset_read(int family) {
    Ruleset *ruleset = NEW(Ruleset);
    *ruleset = (Ruleset){.family = family, .netlink.family = NETLINK_NETFILTER};
    int modern = nftables_read(ruleset), legacy = legacy_read(ruleset);
    ruleset->error = modern < 0 ? -modern : -legacy;
    ruleset->read_at = clock_monotonic();
    ruleset_order(ruleset);
    return ruleset;
}

bool ruleset_load(Ruleset *ruleset, Chain *chain) {
    if (chain->read_at)
        return !chain->broken;
    if (chain->table->legacy) {
        chain->broken = legacy_load(chain) < 0;
        chain->read_at = ruleset->read_at;
    } else {
        chain->broken = nftables_load(ruleset, chain) < 0;
        chain->read_at = clock_monotonic();
    }
    return !chain->broken;
}

const Set *ruleset_set(Ruleset *ruleset, Table *table, const char *name) {
    Set *set = map_text_get(&table->sets_by_name, name);
    if (!set) {
        set = table_add_set(table, name);
        nftables_load_set(ruleset, table, name, set);
    }
    return set;
}

void chain_drop_rules(Chain *chain) {
    FOREACH (rule, &chain->rules)
        rule_clear(rule);
    ARRAY_CLEAR(&chain->rules);
}

static void chain_free(Chain *chain) {
    chain_drop_rules(chain);
    lines_clear(&chain->devices);
    rule_clear(&chain->policy);
    free(chain->name);
    free(chain);
}

void element_clear(Element *element) {
    free(element->action.name);
    free(element->comment);
}

static void set_free(Set *set) {
    FOREACH (element, &set->elements)
        element_clear(element);
    free(set->elements.items);
    free(set);
}

static void table_free(Table *table) {
    FOREACH (chain, &table->chains)
        chain_free(*chain);
    FOREACH (set, &table->sets)
        set_free(*set);
    free(table->chains.items);
    free(table->sets.items);
    map_clear(&table->chains_by_name);
    map_clear(&table->chains_by_start);
    map_clear(&table->sets_by_name);
    buffer_clear(&table->blob);
    free(table->name);
    free(table);
}

void ruleset_free(Ruleset *ruleset) {
    if (!ruleset)
        return;
    FOREACH (table, &ruleset->tables)
        table_free(*table);
    free(ruleset->tables.items);
    free(ruleset->bases.items);
    netlink_close(&ruleset->netlink);
    free(ruleset);
}
