/* Any bytes as nf_tables' messages, as an iptables-legacy table and as the list of queues. What
 * decodes is then walked and put into words. The kernel is never asked. */
#include "prober/host/firewall/describe.h"
#include "prober/host/firewall/expressions.h"
#include "prober/host/firewall/legacy.h"
#include "prober/host/firewall/nfnetlink.h"
#include "prober/host/firewall/nftables.h"
#include "prober/host/firewall/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Any jump may be a loop, and the walk's own limit is made for seconds of work. */
enum {
    WORK_LEFT = 20000
};

static Set *set_named(Table *table, const char *name) {
    Set *set = map_text_get(&table->sets_by_name, name);
    if (!set) {
        set = table_add_set(table, name);
        set->key_size = 4;
    }
    return set;
}

static Chain *chain_named(Table *table, const char *name) {
    Chain *chain = table_chain(table, name);
    chain = chain ? chain : table_add_chain(table, name);
    chain->read_at = 1;
    return chain;
}

static void add_rule(const Ruleset *ruleset, Table *table, struct nlmsghdr *message) {
    FilterRule *rule =
        ARRAY_ADD(&chain_named(table, message_text(message, NFTA_RULE_CHAIN))->rules);
    expressions_decode_rule(message, ruleset->family, rule);
    FOREACH (step, &rule->steps)
        if (step->kind == STEP_LOOKUP)
            set_named(table, step->name);
}

static void add_messages(Ruleset *ruleset, Table *table, void *messages, int size) {
    for (struct nlmsghdr *message = messages; nlmsg_ok(message, size);
         message = nlmsg_next(message, &size)) {
        if (NFNL_MSG_TYPE(message->nlmsg_type) == NFT_MSG_NEWRULE) {
            add_rule(ruleset, table, message);
            continue;
        }
        Set *set = set_named(table, message_text(message, NFTA_SET_ELEM_LIST_SET));
        set->key_size = message->nlmsg_seq % KEY_SIZE + 1;
        nftables_add_elements(set, message);
        if (message->nlmsg_pid & 1)
            nftables_pair_intervals(set);
    }
}

static void add_blob(Table *table, const uint8_t *data, size_t size) {
    LegacyHooks hooks;
    if (size < sizeof hooks)
        return;
    memcpy(&hooks, data, sizeof hooks);
    buffer_add(&table->blob, data + sizeof hooks, size - sizeof hooks);
    legacy_index(table, &hooks);
}

static void walk_table(Ruleset *ruleset, const Table *table, const Queues *queues) {
    AUTO_CLEAR(walk_clear) Walk walk = {ruleset, queues, .work = WALK_MOST_WORK - WORK_LEFT};
    FOREACH (chain, &table->chains) {
        AUTO_CLEAR(packets_clear) Packets packets = {};
        Packet packet = {};
        PACKET_SET(&packet, family, (uint8_t)table->family);
        packets_add(&packets, &packet);
        walk_base_chain(&walk, *chain, &packets);
        free(describe_command(ruleset, *chain));
        FOREACH (rule, &(*chain)->rules) {
            free(describe_place(ruleset, *chain, rule));
            free(describe_rule(ruleset, *chain, rule));
        }
    }
}

static void read_as(int family, const uint8_t *data, size_t size, const Queues *queues) {
    AUTO(ruleset_free) Ruleset *ruleset = NEW(Ruleset);
    *ruleset = (Ruleset){.family = family, .read_at = 1};
    int protocol = family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
    AUTO_CLEAR(buffer_clear) Buffer aligned = {};
    buffer_add(&aligned, data, size);
    add_messages(ruleset, ruleset_add_table(ruleset, false, protocol, "filter"), aligned.data,
                 (int)size);
    add_blob(ruleset_add_table(ruleset, true, protocol, "filter"), data, size);
    FOREACH (table, &ruleset->tables)
        walk_table(ruleset, *table, queues);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    Queues queues = {};
    queues_parse(text, &queues);
    read_as(AF_INET, data, size, &queues);
    read_as(AF_INET6, data, size, &queues);
    free(queues.items);
    return 0;
}
