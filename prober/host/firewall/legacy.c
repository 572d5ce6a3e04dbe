#include "prober/host/firewall/legacy.h"

#include "prober/base/file.h"
#include "prober/host/firewall/xtables.h"

#include <net/if.h>

#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

enum {
    MOST_BYTES = 512 << 20, /* the kernel's own limit for a table */
    TRIES = 3,
};

/* What ipt_entry and ip6t_entry have in common, checked against the blob. */
typedef struct Entry {
    size_t matches, target, next; /* offsets into the blob */
    uint64_t packets;
    union {
        struct ipt_entry v4;
        struct ip6t_entry v6;
    };
} Entry;

/* A match or a target. */
typedef struct Part {
    char name[XT_EXTENSION_MAXNAMELEN + 1];
    Extension extension;
    size_t next;
} Part;

static int address_family(const Table *table) {
    return table->family == NFPROTO_IPV4 ? AF_INET : AF_INET6;
}

static bool read_entry(const Table *table, size_t at, Entry *entry) {
    bool v4 = table->family == NFPROTO_IPV4;
    size_t size = v4 ? sizeof entry->v4 : sizeof entry->v6;
    if (at + size > table->blob.size)
        return false;
    memcpy(v4 ? (void *)&entry->v4 : &entry->v6, table->blob.data + at, size);
    entry->matches = at + size;
    entry->target = at + (v4 ? entry->v4.target_offset : entry->v6.target_offset);
    entry->next = at + (v4 ? entry->v4.next_offset : entry->v6.next_offset);
    entry->packets = v4 ? entry->v4.counters.pcnt : entry->v6.counters.pcnt;
    return entry->matches <= entry->target && entry->target < entry->next &&
           entry->next <= table->blob.size;
}

/* The headers of matches and targets are alike. */
static bool read_part(const Table *table, size_t at, size_t end, Part *part) {
    struct xt_entry_match header;
    if (at + sizeof header > end)
        return false;
    memcpy(&header, table->blob.data + at, sizeof header);
    *part = (Part){.next = at + header.u.match_size};
    memcpy(part->name, header.u.user.name, XT_EXTENSION_MAXNAMELEN);
    part->extension =
        (Extension){part->name, header.u.user.revision, table->blob.data + at + sizeof header,
                    header.u.match_size - sizeof header};
    return header.u.match_size >= sizeof header && part->next <= end;
}

static void test_masked(FilterRule *rule, Operand field, const void *value, const void *mask,
                        bool invert) {
    static const uint8_t nothing[OPERAND_SIZE];
    if (!invert && memcmp(mask, nothing, field.size) == 0)
        return;
    Operand wanted = operand_masked(operand_constant(value, field.size), mask, nullptr);
    rule_test_equal(rule, operand_masked(field, mask, nullptr), wanted.flip, invert);
}

/* The two families' structs have the same members and the same bits for inversion. */
#define TEST_HEADER(rule, family, ip)                                                              \
    (test_masked(rule, FIELD(input_name), (ip).iniface, (ip).iniface_mask,                         \
                 (ip).invflags & IPT_INV_VIA_IN),                                                  \
     test_masked(rule, FIELD(output_name), (ip).outiface, (ip).outiface_mask,                      \
                 (ip).invflags & IPT_INV_VIA_OUT),                                                 \
     test_masked(rule, operand_address(family, SOURCE), &(ip).src, &(ip).smsk,                     \
                 (ip).invflags & IPT_INV_SRCIP),                                                   \
     test_masked(rule, operand_address(family, DESTINATION), &(ip).dst, &(ip).dmsk,                \
                 (ip).invflags & IPT_INV_DSTIP),                                                   \
     test_masked(rule, FIELD(protocol), &(uint8_t){(uint8_t)(ip).proto}, (ip).proto ? "\xff" : "", \
                 (ip).proto && (ip).invflags & IPT_INV_PROTO))

static void test_header(FilterRule *rule, const Table *table, const Entry *entry) {
    if (table->family != NFPROTO_IPV4) {
        TEST_HEADER(rule, AF_INET6, entry->v6.ipv6);
        return;
    }
    TEST_HEADER(rule, AF_INET, entry->v4.ip);
    if (entry->v4.ip.flags & IPT_F_FRAG)
        rule_test_equal(
            rule, operand_masked(operand_at(offsetof(Fields, network) + 6, 2), "\x1f\xff", nullptr),
            "\0", !(entry->v4.ip.invflags & IPT_INV_FRAG));
}

static Action standard_action(const Table *table, const Entry *entry, const Extension *target) {
    int verdict = 0;
    if (target->size >= sizeof verdict)
        memcpy(&verdict, target->data, sizeof verdict);
    switch (verdict) {
    case -NF_ACCEPT - 1:
        return (Action){ACTION_ACCEPT};
    case -NF_DROP - 1:
        return (Action){ACTION_DROP};
    case -NF_QUEUE - 1:
        return (Action){ACTION_QUEUE, .queue_count = 1};
    case XT_RETURN:
        return (Action){ACTION_RETURN};
    default:
        break;
    }
    size_t start = (size_t)verdict;
    if (start == entry->next)
        return (Action){ACTION_CONTINUE};
    const Chain *chain = map_get(&table->chains_by_start, &start, sizeof start);
    if (!chain)
        return (Action){ACTION_OPAQUE, xstrdup("jump")};
    bool leaves = table->family == NFPROTO_IPV4 ? entry->v4.ip.flags & IPT_F_GOTO
                                                : entry->v6.ipv6.flags & IP6T_F_GOTO;
    return (Action){leaves ? ACTION_GOTO : ACTION_JUMP, xstrdup(chain->name)};
}

static bool decode_entry(const Table *table, const Entry *entry, FilterRule *rule) {
    *rule = (FilterRule){.counted = true, .packets = entry->packets};
    test_header(rule, table, entry);
    Part part;
    for (size_t at = entry->matches; at < entry->target; at = part.next) {
        if (!read_part(table, at, entry->target, &part))
            return false;
        xtables_add_match(rule, address_family(table), &part.extension);
    }
    if (!read_part(table, entry->target, entry->next, &part))
        return false;
    if (text_equal(part.name, XT_STANDARD_TARGET))
        rule->action = standard_action(table, entry, &part.extension);
    else
        xtables_add_target(rule, address_family(table), &part.extension);
    return true;
}

int legacy_load(Chain *chain) {
    Entry entry;
    for (size_t at = chain->start; at < chain->end; at = entry.next)
        if (!read_entry(chain->table, at, &entry) ||
            !decode_entry(chain->table, &entry, ARRAY_ADD(&chain->rules)))
            return -EBADMSG;
    return 0;
}

static int table_priority(const Table *table) {
    static const struct {
        const char *name;
        int priority;
    } priorities[] = {{"raw", -300}, {"mangle", -150}, {"security", 50}};
    FOREACH_STATIC (known, priorities)
        if (text_equal(known->name, table->name))
            return known->priority;
    return 0;
}

static bool add_base_chain(Table *table, const LegacyHooks *hooks, Hook hook) {
    static const char *const names[] = {"PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"};
    Chain *chain = table_add_chain(table, names[hook]);
    chain->hook = hook;
    chain->priority = table_priority(table);
    chain->nat = text_equal(table->name, "nat");
    chain->start = hooks->first_rule[hook];
    chain->end = hooks->policy[hook];
    Entry policy;
    return read_entry(table, chain->end, &policy) && decode_entry(table, &policy, &chain->policy);
}

/* A user's chain opens with an entry that holds its name, and the table ends with one more. The
 * entry before each is a policy or a chain's closing RETURN. */
int legacy_index(Table *table, const LegacyHooks *hooks) {
    Chain *open = nullptr;
    Entry entry;
    for (size_t at = 0, previous = 0; at < table->blob.size; previous = at, at = entry.next) {
        Part target;
        if (!read_entry(table, at, &entry) || !read_part(table, entry.target, entry.next, &target))
            return -EBADMSG;
        if (!text_equal(target.name, XT_ERROR_TARGET))
            continue;
        if (open)
            open->end = previous;
        if (entry.next == table->blob.size)
            break;
        AUTO_FREE char *name = xstrndup(target.extension.data, target.extension.size);
        open = table_add_chain(table, name);
        open->start = entry.next;
        *map_slot(&table->chains_by_start, &open->start, sizeof open->start) = open;
    }
    for (Hook hook = 0; hook < HOOK_INGRESS; hook++)
        if (hooks->valid >> hook & 1 && !add_base_chain(table, hooks, hook))
            return -EBADMSG;
    return 0;
}

/* The requests of the two families have the same numbers and the same layout. */
static int fetch_table(int fd, Table *table, LegacyHooks *hooks) {
    int level = table->family == NFPROTO_IPV4 ? IPPROTO_IP : IPPROTO_IPV6;
    struct ipt_getinfo info = {};
    snprintf(info.name, sizeof info.name, "%s", table->name);
    socklen_t size = sizeof info;
    if (getsockopt(fd, level, IPT_SO_GET_INFO, &info, &size) < 0)
        return -errno;
    if (info.size > MOST_BYTES)
        return -EFBIG;
    size = (socklen_t)sizeof(struct ipt_get_entries) + info.size;
    AUTO_FREE struct ipt_get_entries *entries = xcalloc(1, size);
    memcpy(entries->name, info.name, sizeof info.name);
    entries->size = info.size;
    if (getsockopt(fd, level, IPT_SO_GET_ENTRIES, entries, &size) < 0)
        return -errno;
    /* In place, since a large cluster's table has tens of megabytes. */
    memmove(entries, entries->entrytable, info.size);
    table->blob = (Buffer){(char *)TAKE(entries), info.size, size};
    hooks->valid = info.valid_hooks;
    memcpy(hooks->first_rule, info.hook_entry, sizeof hooks->first_rule);
    memcpy(hooks->policy, info.underflow, sizeof hooks->policy);
    return 0;
}

static int read_table(Ruleset *ruleset, const char *name) {
    AUTO_CLOSE int fd = socket(ruleset->family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    Table *table = ruleset_add_table(
        ruleset, true, ruleset->family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6, name);
    LegacyHooks hooks = {};
    /* EAGAIN: the table was replaced between the two requests. */
    int result = -EAGAIN;
    for (int try = 0; try < TRIES && result == -EAGAIN; try++)
        result = fetch_table(fd, table, &hooks);
    return result < 0 ? result : legacy_index(table, &hooks);
}

int legacy_read(Ruleset *ruleset) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    int result = file_read(ruleset->family == AF_INET ? "/proc/self/net/ip_tables_names"
                                                      : "/proc/self/net/ip6_tables_names",
                           FILE_LIMIT, &content, nullptr);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    AUTO_CLEAR(lines_clear) Lines names = lines_split(content.data, "\n");
    FOREACH (name, &names)
        if ((result = read_table(ruleset, *name)) < 0)
            return result;
    return 0;
}
