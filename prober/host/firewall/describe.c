#include "prober/host/firewall/describe.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>

enum {
    MOST_SHOWN = 8 /* of a list's values */
};

typedef enum Form {
    FORM_NUMBER, /* big-endian */
    FORM_HOST_NUMBER,
    FORM_HOST_HEX,
    FORM_HOST_FLAGS,
    FORM_FLAGS,
    FORM_ADDRESS,
    FORM_TEXT,
} Form;

typedef struct Word {
    uint32_t value;
    const char *text;
} Word;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): optional columns come last. */
typedef struct Named {
    const char *name;
    size_t at, size;
    Form form;
    const Word *words;
    int family; /* 0 for both */
} Named;

static const Word protocols[] = {{1, "icmp"}, {6, "tcp"}, {17, "udp"}, {58, "icmpv6"}, {}};
static const Word families[] = {{NFPROTO_IPV4, "ipv4"}, {NFPROTO_IPV6, "ipv6"}, {}};
static const Word ethertypes[] = {{0x0800, "ip"}, {0x86dd, "ip6"}, {}};
static const Word types[] = {{1, "unicast"}, {2, "local"}, {3, "broadcast"}, {5, "multicast"}, {}};
static const Word tcp_flags[] = {{1, "fin"},  {2, "syn"},  {4, "rst"}, {8, "psh"},
                                 {16, "ack"}, {32, "urg"}, {}};
static const Word states[] = {{STATE_INVALID, "invalid"},     {STATE_ESTABLISHED, "established"},
                              {STATE_RELATED, "related"},     {STATE_NEW, "new"},
                              {STATE_UNTRACKED, "untracked"}, {STATE_SNAT, "snat"},
                              {STATE_DNAT, "dnat"},           {}};

#define WHOLE(member) offsetof(Fields, member), sizeof(((Fields *)0)->member)
#define PART(member, at, size) offsetof(Fields, member) + (at), size

static const Named fields[] = {
    {"ip ttl", PART(network, 8, 1), FORM_NUMBER, nullptr, AF_INET},
    {"ip protocol", PART(network, 9, 1), FORM_NUMBER, protocols, AF_INET},
    {"ip saddr", PART(network, 12, 4), FORM_ADDRESS, nullptr, AF_INET},
    {"ip daddr", PART(network, 16, 4), FORM_ADDRESS, nullptr, AF_INET},
    {"ip6 nexthdr", PART(network, 6, 1), FORM_NUMBER, protocols, AF_INET6},
    {"ip6 saddr", PART(network, 8, 16), FORM_ADDRESS, nullptr, AF_INET6},
    {"ip6 daddr", PART(network, 24, 16), FORM_ADDRESS, nullptr, AF_INET6},
    {"tcp sport", PART(transport, 0, 2), FORM_NUMBER},
    {"tcp dport", PART(transport, 2, 2), FORM_NUMBER},
    {"tcp flags", PART(transport, TCP_FLAGS_AT, 1), FORM_FLAGS, tcp_flags},
    {"iifname", WHOLE(input_name), FORM_TEXT},
    {"oifname", WHOLE(output_name), FORM_TEXT},
    {"ct original ip daddr", PART(original_destination, 0, 4), FORM_ADDRESS, nullptr, AF_INET},
    {"ct original ip6 daddr", WHOLE(original_destination), FORM_ADDRESS, nullptr, AF_INET6},
    {"ct original proto-dst", WHOLE(original_destination_port), FORM_NUMBER},
    {"iif", WHOLE(input), FORM_HOST_NUMBER},
    {"oif", WHOLE(output), FORM_HOST_NUMBER},
    {"meta mark", WHOLE(mark), FORM_HOST_HEX},
    {"meta skuid", WHOLE(uid), FORM_HOST_NUMBER},
    {"meta skgid", WHOLE(gid), FORM_HOST_NUMBER},
    {"fib saddr type", WHOLE(source_type), FORM_HOST_NUMBER, types},
    {"fib daddr type", WHOLE(destination_type), FORM_HOST_NUMBER, types},
    {"ct state", WHOLE(state), FORM_HOST_FLAGS, states},
    {"ct status", WHOLE(status), FORM_HOST_HEX},
    {"ct mark", WHOLE(connection_mark), FORM_HOST_HEX},
    {"ct direction", WHOLE(direction), FORM_NUMBER},
    {"meta protocol", WHOLE(ethertype), FORM_NUMBER, ethertypes},
    {"meta nfproto", WHOLE(family), FORM_NUMBER, families},
    {"meta l4proto", WHOLE(protocol), FORM_NUMBER, protocols},
};

/* The part of an operand that falls in one named field. One load may span several, or cover only
 * the start of one. */
typedef struct Slice {
    const Named *field;
    const Operand *operand;
} Slice;

typedef struct Value {
    uint8_t bytes[OPERAND_SIZE + 1];
} Value;

static bool overlaps(const Named *field, const Operand *operand, int family) {
    return (!field->family || field->family == family) && field->at < operand->at + operand->size &&
           operand->at < field->at + field->size;
}

/* From bytes laid out as the operand, to bytes laid out as the field. */
static Value slice_value(const Slice *slice, const uint8_t *bytes) {
    const Operand *operand = slice->operand;
    Value value = {};
    for (size_t i = 0; i < slice->field->size; i++) {
        size_t at = slice->field->at + i - operand->at;
        if (at < operand->size)
            value.bytes[i] = bytes[operand->swapped ? operand->size - 1 - at : at];
    }
    return value;
}

static uint32_t value_number(const Named *field, const Value *value) {
    uint32_t number = 0;
    if (field->form == FORM_NUMBER || field->form == FORM_FLAGS)
        for (size_t i = 0; i < field->size; i++)
            number = number << 8 | value->bytes[i];
    else
        memcpy(&number, value->bytes, sizeof number);
    return number;
}

static bool is_flags(const Named *field) {
    return field->form == FORM_FLAGS || field->form == FORM_HOST_FLAGS;
}

static void add_value(Buffer *out, const Named *field, Value value) {
    uint32_t number = value_number(field, &value);
    size_t start = out->size;
    for (const Word *word = field->words; word && word->text; word++)
        if (is_flags(field) ? number & word->value : number == word->value)
            buffer_format(out, "%s%s", out->size > start ? "," : "", word->text);
    if (out->size > start)
        return;
    char address[INET6_ADDRSTRLEN];
    if (field->form == FORM_ADDRESS)
        buffer_format(out, "%s", inet_ntop(field->family, value.bytes, address, sizeof address));
    else if (field->form == FORM_TEXT)
        buffer_format(out, "%s", (const char *)value.bytes);
    else
        buffer_format(out, field->form == FORM_HOST_HEX ? "0x%x" : "%u", number);
}

static size_t bits_set(const Value *value) {
    size_t count = 0;
    FOREACH_STATIC (byte, value->bytes)
        count += (size_t)__builtin_popcount(*byte);
    return count;
}

static void add_range(Buffer *out, const Slice *slice, const uint8_t *low, const uint8_t *high) {
    const Named *field = slice->field;
    Value first = slice_value(slice, low), last = slice_value(slice, high);
    Value mask = slice_value(slice, slice->operand->mask);
    add_value(out, field, first);
    if (memcmp(&first, &last, sizeof first) != 0) {
        buffer_format(out, "-");
        add_value(out, field, last);
    }
    if (field->form == FORM_TEXT) {
        buffer_format(out, "%s", mask.bytes[strlen((const char *)first.bytes)] ? "" : "*");
    } else if (bits_set(&mask) < field->size * 8 && field->form == FORM_ADDRESS) {
        buffer_format(out, "/%zu", bits_set(&mask));
    } else if (bits_set(&mask) < field->size * 8) {
        buffer_format(out, "/");
        add_value(out, field, mask);
    }
}

static void add_comparison(Buffer *out, const Slice *slice, const Range *ranges, size_t count,
                           bool invert) {
    Value first = count ? slice_value(slice, ranges->high) : (Value){};
    /* "The masked flags are not 0" is how "any of these" is tested. */
    if (is_flags(slice->field) && count == 1 && !bits_set(&first)) {
        buffer_format(out, " %s %s", slice->field->name, invert ? "" : "! ");
        add_value(out, slice->field, slice_value(slice, slice->operand->mask));
        return;
    }
    buffer_format(out, " %s %s%s", slice->field->name, invert ? "!= " : "", count == 1 ? "" : "{ ");
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++) {
        buffer_format(out, "%s", i ? ", " : "");
        add_range(out, slice, ranges[i].low, ranges[i].high);
    }
    buffer_format(out, "%s%s", count > MOST_SHOWN ? ", ..." : "", count == 1 ? "" : " }");
}

static void add_unnamed(Buffer *out, const Operand *operand) {
    buffer_format(out, " [%s]", operand->name ? operand->name : "other field");
}

static void add_test(Buffer *out, int family, const Operand *operand, const Range *ranges,
                     size_t count, bool invert) {
    size_t start = out->size;
    FOREACH_STATIC (field, fields)
        if (overlaps(field, operand, family))
            add_comparison(out, &(Slice){field, operand}, ranges, count, invert);
    if (out->size == start)
        add_unnamed(out, operand);
}

static void add_key(Buffer *out, int family, const Operand *operand) {
    FOREACH_STATIC (field, fields)
        if (overlaps(field, operand, family)) {
            buffer_format(out, " %s", field->name);
            return;
        }
    add_unnamed(out, operand);
}

static void add_lookup(Buffer *out, Ruleset *ruleset, Table *table, const Step *step) {
    /* nft's name for a set that is written out in the rule. */
    if (text_after(step->name, "__set") && step->operands.count == 1) {
        const Set *set = ruleset_set(ruleset, table, step->name);
        Range ranges[MOST_SHOWN] = {};
        for (size_t i = 0; i < set->elements.count && i < MOST_SHOWN; i++) {
            memcpy(ranges[i].low, set->elements.items[i].low, OPERAND_SIZE);
            memcpy(ranges[i].high, set->elements.items[i].high, OPERAND_SIZE);
        }
        add_test(out, ruleset->family, step->operands.items, ranges, set->elements.count,
                 step->invert);
        return;
    }
    FOREACH (operand, &step->operands) {
        buffer_format(out, "%s", operand == step->operands.items ? "" : " .");
        add_key(out, ruleset->family, operand);
    }
    buffer_format(out, " %s@%s", step->invert ? "!= " : "", step->name);
}

/* nft leaves out the tests of family and protocol that a later test implies. */
static bool is_implied(const FilterRule *rule, const Step *step) {
    if (step->kind != STEP_TEST || step->invert || step->ranges.count != 1)
        return false;
    size_t at = step->operands.items[0].at;
    size_t from = offsetof(Fields, network), to = offsetof(Fields, transport);
    if (at == offsetof(Fields, protocol))
        from = to, to = offsetof(Fields, input_name);
    else if (at != offsetof(Fields, family))
        return false;
    FOREACH (other, &rule->steps)
        FOREACH (operand, &other->operands)
            if (other->kind != STEP_STORE && operand->at >= from && operand->at < to)
                return true;
    return false;
}

static void add_step(Buffer *out, Ruleset *ruleset, Table *table, const Step *step) {
    if (step->kind == STEP_OPAQUE)
        buffer_format(out, " [%s]", step->name);
    if (step->kind == STEP_LOOKUP)
        add_lookup(out, ruleset, table, step);
    if (step->kind == STEP_TEST)
        FOREACH (operand, &step->operands) {
            buffer_format(out, "%s", operand == step->operands.items ? "" : " or");
            add_test(out, ruleset->family, operand, step->ranges.items, step->ranges.count,
                     step->invert);
        }
}

static void add_action(Buffer *out, const Action *action) {
    static const char *const words[] = {
        [ACTION_CONTINUE] = "continue", [ACTION_ACCEPT] = "accept",
        [ACTION_TRANSLATE] = "nat",     [ACTION_RETURN] = "return",
        [ACTION_JUMP] = "jump ",        [ACTION_GOTO] = "goto ",
        [ACTION_MAP] = "vmap",          [ACTION_DROP] = "drop",
        [ACTION_REJECT] = "reject",     [ACTION_RESET] = "reject with tcp reset",
        [ACTION_QUEUE] = "queue",       [ACTION_OPAQUE] = "",
    };
    buffer_format(out, " %s%s", words[action->kind], action->name ? action->name : "");
    if (action->kind == ACTION_QUEUE)
        buffer_format(out, "%s to %u", action->bypass ? " flags bypass" : "", action->queue);
}

char *describe_rule(Ruleset *ruleset, const Chain *chain, const FilterRule *rule) {
    AUTO_CLEAR(buffer_clear) Buffer out = {};
    if (rule == &chain->policy)
        buffer_format(&out, " policy");
    FOREACH (step, &rule->steps)
        if (!is_implied(rule, step))
            add_step(&out, ruleset, chain->table, step);
    add_action(&out, &rule->action);
    return xstrdup(out.data + 1);
}

static const char *iptables_program(const Ruleset *ruleset, const Table *table) {
    if (ruleset->family == AF_INET)
        return table->legacy ? "iptables-legacy" : "iptables-nft";
    return table->legacy ? "ip6tables-legacy" : "ip6tables-nft";
}

static const char *family_word(const Table *table) {
    return table->family == NFPROTO_IPV4   ? "ip"
           : table->family == NFPROTO_IPV6 ? "ip6"
           : table->family == NFPROTO_INET ? "inet"
                                           : "netdev";
}

char *describe_place(const Ruleset *ruleset, const Chain *chain, const FilterRule *rule) {
    const Table *table = chain->table;
    char *place = table->iptables
                      ? text_format("%s table %s", iptables_program(ruleset, table), table->name)
                      : text_format("nftables table %s %s", family_word(table), table->name);
    text_set(&place, "%s, chain %s", place, chain->name);
    if (rule != &chain->policy && table->iptables)
        text_set(&place, "%s, rule %td", place, rule - chain->rules.items + 1);
    else if (rule != &chain->policy)
        text_set(&place, "%s, handle %llu", place, (unsigned long long)rule->handle);
    return place;
}

char *describe_command(const Ruleset *ruleset, const Chain *chain) {
    const Table *table = chain->table;
    AUTO_FREE char *table_name = text_shell_quote(table->name);
    AUTO_FREE char *chain_name = text_shell_quote(chain->name);
    if (table->iptables)
        return text_format("%s -t %s -L %s -nv --line-numbers", iptables_program(ruleset, table),
                           table_name, chain_name);
    /* nft joins its arguments and parses them as a script, where a name could start a command. */
    if (!text_equal(table_name, table->name) || !text_equal(chain_name, chain->name))
        return xstrdup("nft -a list ruleset");
    return text_format("nft -a list chain %s %s %s", family_word(table), table_name, chain_name);
}
