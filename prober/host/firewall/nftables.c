#include "prober/host/firewall/nftables.h"

#include "prober/host/firewall/expressions.h"
#include "prober/host/firewall/nfnetlink.h"

#include <ctype.h>
#include <errno.h>

enum {
    TRIES = 3,
    MOST_RULES = 500000, /* in one chain */
    MOST_ELEMENTS = 200000,
};

static bool sees_family(const Ruleset *ruleset, int family) {
    return family == NFPROTO_INET || family == NFPROTO_NETDEV ||
           family == (ruleset->family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6);
}

static bool take_table(struct nlmsghdr *message, void *user) {
    Ruleset *ruleset = user;
    int family = message_family(message);
    const char *name = message_text(message, NFTA_TABLE_NAME);
    uint64_t flags = attribute_number(message_attribute(message, NFTA_TABLE_FLAGS));
    if (sees_family(ruleset, family) && !(flags & NFT_TABLE_F_DORMANT) &&
        !ruleset_table(ruleset, false, family, name))
        ruleset_add_table(ruleset, false, family, name);
    return true;
}

static Hook hook_of(int family, uint32_t number) {
    if (family == NFPROTO_NETDEV)
        return number == NF_NETDEV_INGRESS ? HOOK_INGRESS : HOOK_EGRESS;
    return number <= HOOK_INGRESS ? (Hook)number : HOOK_NONE;
}

static bool named_as_by_iptables(const Chain *chain) {
    static const char *const tables[] = {"filter", "nat", "mangle", "raw", "security"};
    const Table *table = chain->table;
    FOREACH_STATIC (name, tables)
        if (text_equal(*name, table->name))
            return (table->family == NFPROTO_IPV4 || table->family == NFPROTO_IPV6) &&
                   isupper((unsigned char)chain->name[0]);
    return false;
}

static void attach(Chain *chain, struct nlmsghdr *message, const struct nlattr *hook) {
    chain->hook = hook_of(chain->table->family, child_number(hook, NFTA_HOOK_HOOKNUM));
    chain->priority = (int32_t)child_number(hook, NFTA_HOOK_PRIORITY);
    chain->nat = text_equal(message_text(message, NFTA_CHAIN_TYPE), "nat");
    chain->table->iptables |= named_as_by_iptables(chain);
    const struct nlattr *devices = netlink_nested(hook, NFTA_HOOK_DEVS);
    FOREACH_CHILD (device, devices)
        lines_add(&chain->devices, "%s%s", netlink_text(device),
                  nla_type(device) == NFTA_DEVICE_NAME ? "" : "*");
    if (netlink_nested(hook, NFTA_HOOK_DEV))
        lines_add_once(&chain->devices, "%s", child_text(hook, NFTA_HOOK_DEV));

    const struct nlattr *policy = message_attribute(message, NFTA_CHAIN_POLICY);
    const struct nlattr *packets =
        netlink_nested(message_attribute(message, NFTA_CHAIN_COUNTERS), NFTA_COUNTER_PACKETS);
    chain->policy = (FilterRule){
        .action.kind = policy && attribute_number(policy) == NF_DROP ? ACTION_DROP : ACTION_ACCEPT,
        .counted = packets,
        .packets = attribute_number(packets)};
}

static bool take_chain(struct nlmsghdr *message, void *user) {
    Table *table = ruleset_table(user, false, message_family(message),
                                 message_text(message, NFTA_CHAIN_TABLE));
    const char *name = message_text(message, NFTA_CHAIN_NAME);
    if (!table || table_chain(table, name))
        return true;
    Chain *chain = table_add_chain(table, name);
    const struct nlattr *hook = message_attribute(message, NFTA_CHAIN_HOOK);
    if (hook)
        attach(chain, message, hook);
    return true;
}

/* A change during a dump may hide some entries. The visitors skip those that they have. */
static int dump(Ruleset *ruleset, int type, int family, NetlinkVisitor *visit) {
    int result = -EINTR;
    for (int try = 0; try < TRIES && result == -EINTR; try++)
        result = netlink_ask(&ruleset->netlink, nftables_request(type, NLM_F_DUMP, family), visit,
                             ruleset);
    return result;
}

int nftables_read(Ruleset *ruleset) {
    int result = nftables_present();
    if (result <= 0)
        return result;
    result = dump(ruleset, NFT_MSG_GETTABLE, NFPROTO_UNSPEC, take_table);
    /* A kernel without modules may have been built without nf_tables, or without nfnetlink. */
    if (result == -EINVAL || result == -EPROTONOSUPPORT)
        return 0;
    unsigned families = 0;
    FOREACH (table, &ruleset->tables)
        families |= 1u << (*table)->family;
    for (int family = 0; family < NFPROTO_NUMPROTO && result == 0; family++)
        if (families >> family & 1)
            result = dump(ruleset, NFT_MSG_GETCHAIN, family, take_chain);
    return result;
}

typedef struct Loading {
    Chain *chain;
    int family;
} Loading;

static bool take_rule(struct nlmsghdr *message, void *user) {
    const Loading *loading = user;
    Chain *chain = loading->chain;
    /* Before Linux 4.8 the kernel ignores the names in the request. */
    if (text_equal(message_text(message, NFTA_RULE_CHAIN), chain->name) &&
        text_equal(message_text(message, NFTA_RULE_TABLE), chain->table->name))
        expressions_decode_rule(message, loading->family, ARRAY_ADD(&chain->rules));
    return chain->rules.count < MOST_RULES;
}

int nftables_load(Ruleset *ruleset, Chain *chain) {
    int result = -EINTR;
    for (int try = 0; try < TRIES && result == -EINTR; try++) {
        chain_drop_rules(chain);
        struct nl_msg *rules = nftables_request(NFT_MSG_GETRULE, NLM_F_DUMP, chain->table->family);
        nla_put_string(rules, NFTA_RULE_TABLE, chain->table->name);
        nla_put_string(rules, NFTA_RULE_CHAIN, chain->name);
        result =
            netlink_ask(&ruleset->netlink, rules, take_rule, &(Loading){chain, ruleset->family});
    }
    return chain->rules.count < MOST_RULES ? result : -EFBIG;
}

static void copy_key(uint8_t key[KEY_SIZE], const struct nlattr *data) {
    const struct nlattr *value = netlink_nested(data, NFTA_DATA_VALUE);
    if (value)
        nla_memcpy(key, value, KEY_SIZE);
}

static void decode_element(const struct nlattr *given, Element *element) {
    const struct nlattr *key = netlink_nested(given, NFTA_SET_ELEM_KEY);
    const struct nlattr *last = netlink_nested(given, NFTA_SET_ELEM_KEY_END);
    const struct nlattr *verdict =
        netlink_nested(netlink_nested(given, NFTA_SET_ELEM_DATA), NFTA_DATA_VERDICT);
    uint32_t flags = child_number(given, NFTA_SET_ELEM_FLAGS);
    copy_key(element->low, key);
    copy_key(element->high, last ? last : key);
    element->ends_interval = flags & NFT_SET_ELEM_INTERVAL_END;
    element->catch_all = flags & NFT_SET_ELEM_CATCHALL;
    element->comment = expressions_decode_comment(netlink_nested(given, NFTA_SET_ELEM_USERDATA));
    if (verdict)
        element->action = expressions_decode_verdict(verdict);
}

bool nftables_add_elements(Set *set, struct nlmsghdr *message) {
    const struct nlattr *elements = message_attribute(message, NFTA_SET_ELEM_LIST_ELEMENTS);
    FOREACH_CHILD (element, elements)
        decode_element(element, ARRAY_ADD(&set->elements));
    set->uncertain |= set->elements.count > MOST_ELEMENTS;
    return set->elements.count <= MOST_ELEMENTS;
}

static int compare_bounds(const void *left, const void *right) {
    const Element *a = left, *b = right;
    if (a->catch_all != b->catch_all)
        return a->catch_all - b->catch_all;
    int order = memcmp(a->low, b->low, KEY_SIZE);
    return order ? order : b->ends_interval - a->ends_interval;
}

static void decrement(uint8_t *number, size_t size) {
    while (size && number[--size]-- == 0)
        continue;
}

void nftables_pair_intervals(Set *set) {
    ARRAY_SORT(&set->elements, compare_bounds);
    size_t kept = 0;
    FOREACH (element, &set->elements) {
        if (element->ends_interval) {
            element_clear(element);
            continue;
        }
        /* An interval reaches up to the next bound, or else to the top. */
        memset(element->high, 0xff, KEY_SIZE);
        if (element + 1 < set->elements.items + set->elements.count && !element[1].catch_all) {
            memcpy(element->high, element[1].low, KEY_SIZE);
            decrement(element->high, set->key_size);
        }
        set->elements.items[kept++] = *element;
    }
    set->elements.count = kept;
}

typedef struct SetLoading {
    Set *set;
    bool simple_intervals;
} SetLoading;

static bool take_set(struct nlmsghdr *message, void *user) {
    SetLoading *loading = user;
    uint64_t flags = attribute_number(message_attribute(message, NFTA_SET_FLAGS));
    uint64_t key_size = attribute_number(message_attribute(message, NFTA_SET_KEY_LEN));
    bool joined = netlink_nested(message_attribute(message, NFTA_SET_DESC), NFTA_SET_DESC_CONCAT);
    loading->simple_intervals = flags & NFT_SET_INTERVAL && !joined;
    loading->set->key_size = key_size <= KEY_SIZE ? key_size : 0;
    loading->set->uncertain = flags & NFT_SET_EVAL || !loading->set->key_size;
    return true;
}

static bool take_elements(struct nlmsghdr *message, void *user) {
    return nftables_add_elements(((SetLoading *)user)->set, message);
}

/* Both requests number the table and the set alike. */
static int ask_about_set(Ruleset *ruleset, const Table *table, const char *name, int type,
                         int flags, NetlinkVisitor *visit, SetLoading *loading) {
    struct nl_msg *question = nftables_request(type, flags, table->family);
    nla_put_string(question, NFTA_SET_TABLE, table->name);
    nla_put_string(question, NFTA_SET_NAME, name);
    return netlink_ask(&ruleset->netlink, question, visit, loading);
}

void nftables_load_set(Ruleset *ruleset, const Table *table, const char *name, Set *set) {
    SetLoading loading = {set};
    if (ask_about_set(ruleset, table, name, NFT_MSG_GETSET, 0, take_set, &loading) < 0 ||
        ask_about_set(ruleset, table, name, NFT_MSG_GETSETELEM, NLM_F_DUMP, take_elements,
                      &loading) < 0)
        set->uncertain = true;
    if (loading.simple_intervals)
        nftables_pair_intervals(set);
}
