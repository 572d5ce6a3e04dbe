/* A rule is a program that loads registers and tests them. Here each register holds a description
 * of what was loaded, so a test becomes a step on the packet itself. */
#include "prober/host/firewall/expressions.h"

#include "prober/host/firewall/nfnetlink.h"
#include "prober/host/firewall/xtables.h"

#include <linux/netfilter/nf_tables_compat.h>

enum {
    REGISTER_SIZE = 4,
    FIRST_DATA_REGISTER = 4,
    REGISTERS = 20,
    USER_DATA_COMMENT = 0,
};

typedef struct Program {
    FilterRule *rule;
    int family;
    Operand registers[REGISTERS]; /* of size 0 where nothing starts */
    uint32_t unread;              /* a bit for each register that was written and not yet read */
    const struct nlattr *data;    /* of the expression at hand */
} Program;

static uint32_t number(const Program *p, int type) {
    return child_number(p->data, type);
}

static bool has(const Program *p, int type) {
    return netlink_nested(p->data, type);
}

/* Registers have two numberings, in units of 16 and of 4 bytes. Returns 0 for none. */
static size_t register_index(const Program *p, int type) {
    size_t given = number(p, type);
    size_t index = given <= NFT_REG_4 ? given * 4 : given - NFT_REG32_00 + FIRST_DATA_REGISTER;
    return index >= FIRST_DATA_REGISTER && index < REGISTERS ? index : 0;
}

static size_t registers_taken(const Operand *operand) {
    return (operand->size + REGISTER_SIZE - 1u) / REGISTER_SIZE;
}

static void write_register(Program *p, int type, Operand operand) {
    size_t index = register_index(p, type);
    if (!index)
        return;
    for (size_t other = FIRST_DATA_REGISTER; other < REGISTERS; other++) {
        Operand *old = &p->registers[other];
        if (other > index && other < index + registers_taken(&operand))
            *old = (Operand){};
        else if (other < index && other + registers_taken(old) > index)
            *old = operand_unknown(old->name, (index - other) * REGISTER_SIZE);
    }
    p->registers[index] = operand;
    p->unread |= 1u << index;
}

/* The first `size` bytes, at most OPERAND_SIZE. */
static Operand read_register(Program *p, int type, size_t size) {
    size_t index = register_index(p, type);
    Operand operand = p->registers[index];
    p->unread &= ~(1u << index);
    if (size > operand.size || (size < operand.size && operand.swapped))
        return operand_unknown(operand.name, size);
    operand.size = (uint8_t)size;
    return operand;
}

/* Copies an NFTA_DATA_VALUE and returns its size: 0 if it is missing or too long. */
static size_t value_of(const Program *p, int type, uint8_t bytes[OPERAND_SIZE]) {
    const struct nlattr *value = netlink_nested(netlink_nested(p->data, type), NFTA_DATA_VALUE);
    if (!value || nla_len(value) > OPERAND_SIZE)
        return 0;
    return (size_t)nla_memcpy(bytes, value, OPERAND_SIZE);
}

static void forget_all(Program *p) {
    memset(p->registers, 0, sizeof p->registers);
}

static void decode_payload(Program *p) {
    size_t base = number(p, NFTA_PAYLOAD_BASE), offset = number(p, NFTA_PAYLOAD_OFFSET);
    size_t size = number(p, NFTA_PAYLOAD_LEN);
    if (size > OPERAND_SIZE) {
        forget_all(p);
        return;
    }
    Operand place = operand_unknown("payload", size);
    if (base == NFT_PAYLOAD_NETWORK_HEADER && offset + size <= (p->family == AF_INET ? 20 : 40))
        place = operand_at(offsetof(Fields, network) + offset, size);
    else if (base == NFT_PAYLOAD_TRANSPORT_HEADER && offset + size <= 20)
        place = operand_at(offsetof(Fields, transport) + offset, size);
    if (has(p, NFTA_PAYLOAD_DREG))
        write_register(p, NFTA_PAYLOAD_DREG, place);
    else if (!place.name)
        rule_store(p->rule, place, read_register(p, NFTA_PAYLOAD_SREG, size));
}

typedef struct Key {
    uint32_t key;
    size_t at, size;
} Key;

#define KEY(key, member) {key, offsetof(Fields, member), sizeof(((Fields *)0)->member)}

static const Key meta_keys[] = {
    KEY(NFT_META_PROTOCOL, ethertype),  KEY(NFT_META_MARK, mark),
    KEY(NFT_META_IIF, input),           KEY(NFT_META_OIF, output),
    KEY(NFT_META_IIFNAME, input_name),  KEY(NFT_META_OIFNAME, output_name),
    KEY(NFT_META_SKUID, uid),           KEY(NFT_META_SKGID, gid),
    KEY(NFT_META_NFPROTO, family),      KEY(NFT_META_L4PROTO, protocol),
    KEY(NFT_META_PKTTYPE, packet_type),
};

static const Key conntrack_keys[] = {
    KEY(NFT_CT_STATE, state),          KEY(NFT_CT_STATUS, status),
    KEY(NFT_CT_MARK, connection_mark), KEY(NFT_CT_DIRECTION, direction),
    KEY(NFT_CT_PROTOCOL, protocol),
};

static const Key original_keys[] = {
    KEY(NFT_CT_PROTOCOL, protocol),
    KEY(NFT_CT_PROTO_SRC, original_source_port),
    KEY(NFT_CT_PROTO_DST, original_destination_port),
    KEY(NFT_CT_SRC_IP6, original_source),
    KEY(NFT_CT_DST_IP6, original_destination),
    {NFT_CT_SRC_IP, offsetof(Fields, original_source), 4},
    {NFT_CT_DST_IP, offsetof(Fields, original_destination), 4},
};

static Operand find_key(const Key *keys, size_t count, uint32_t wanted, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (keys[i].key == wanted)
            return operand_at(keys[i].at, keys[i].size);
    return operand_unknown(name, REGISTER_SIZE);
}

static void decode_meta(Program *p) {
    Operand field = find_key(meta_keys, COUNT_OF(meta_keys), number(p, NFTA_META_KEY), "meta");
    if (has(p, NFTA_META_DREG))
        write_register(p, NFTA_META_DREG, field);
    else if (!field.name)
        rule_store(p->rule, field, read_register(p, NFTA_META_SREG, field.size));
}

static void decode_conntrack(Program *p) {
    uint32_t key = number(p, NFTA_CT_KEY);
    Operand field = operand_unknown("ct", REGISTER_SIZE);
    if (!has(p, NFTA_CT_DIRECTION))
        field = find_key(conntrack_keys, COUNT_OF(conntrack_keys), key, "ct");
    else if (number(p, NFTA_CT_DIRECTION) == 0)
        field = find_key(original_keys, COUNT_OF(original_keys), key, "ct");
    if (key == NFT_CT_STATE)
        field = operand_masked(field, &(uint32_t){STATE_SNAT - 1}, nullptr);
    if (has(p, NFTA_CT_DREG))
        write_register(p, NFTA_CT_DREG, field);
    else if (!field.name)
        rule_store(p->rule, field, read_register(p, NFTA_CT_SREG, field.size));
}

static void decode_fib(Program *p) {
    Operand result = operand_unknown("fib", REGISTER_SIZE);
    if (number(p, NFTA_FIB_RESULT) == NFT_FIB_RESULT_ADDRTYPE) {
        if (number(p, NFTA_FIB_FLAGS) == NFTA_FIB_F_SADDR)
            result = FIELD(source_type);
        if (number(p, NFTA_FIB_FLAGS) == NFTA_FIB_F_DADDR)
            result = FIELD(destination_type);
    }
    write_register(p, NFTA_FIB_DREG, result);
}

Action expressions_decode_verdict(const struct nlattr *verdict) {
    const char *chain = child_text(verdict, NFTA_VERDICT_CHAIN);
    switch ((int32_t)child_number(verdict, NFTA_VERDICT_CODE)) {
    case NF_ACCEPT:
        return (Action){ACTION_ACCEPT};
    case NF_DROP:
        return (Action){ACTION_DROP};
    case NFT_CONTINUE:
    case NFT_BREAK:
        return (Action){ACTION_CONTINUE};
    case NFT_RETURN:
        return (Action){ACTION_RETURN};
    case NFT_JUMP:
        return (Action){ACTION_JUMP, xstrdup(chain)};
    case NFT_GOTO:
        return (Action){ACTION_GOTO, xstrdup(chain)};
    default:
        return (Action){ACTION_OPAQUE, xstrdup("verdict")};
    }
}

static void decode_immediate(Program *p) {
    const struct nlattr *verdict =
        netlink_nested(netlink_nested(p->data, NFTA_IMMEDIATE_DATA), NFTA_DATA_VERDICT);
    uint8_t bytes[OPERAND_SIZE];
    size_t size = value_of(p, NFTA_IMMEDIATE_DATA, bytes);
    if (verdict)
        p->rule->action = expressions_decode_verdict(verdict);
    else if (size)
        write_register(p, NFTA_IMMEDIATE_DREG, operand_constant(bytes, size));
    else
        forget_all(p);
}

static void decode_compare(Program *p) {
    uint8_t value[OPERAND_SIZE], least[OPERAND_SIZE] = {}, most[OPERAND_SIZE];
    memset(most, 0xff, sizeof most);
    size_t size = value_of(p, NFTA_CMP_DATA, value);
    uint32_t relation = number(p, NFTA_CMP_OP);
    if (!size) {
        rule_opaque(p->rule, "comparison");
        return;
    }
    bool invert = relation == NFT_CMP_NEQ || relation == NFT_CMP_LT || relation == NFT_CMP_GT;
    Step *step = rule_test(p->rule, read_register(p, NFTA_CMP_SREG, size), invert);
    step_add_range(step, relation == NFT_CMP_LTE || relation == NFT_CMP_GT ? least : value,
                   relation == NFT_CMP_GTE || relation == NFT_CMP_LT ? most : value);
}

static void decode_range(Program *p) {
    uint8_t low[OPERAND_SIZE], high[OPERAND_SIZE];
    size_t size = value_of(p, NFTA_RANGE_FROM_DATA, low);
    if (!size || value_of(p, NFTA_RANGE_TO_DATA, high) != size) {
        rule_opaque(p->rule, "range");
        return;
    }
    Operand operand = read_register(p, NFTA_RANGE_SREG, size);
    step_add_range(rule_test(p->rule, operand, number(p, NFTA_RANGE_OP) == NFT_RANGE_NEQ), low,
                   high);
}

static void decode_bitwise(Program *p) {
    uint8_t mask[OPERAND_SIZE], flip[OPERAND_SIZE];
    size_t size = value_of(p, NFTA_BITWISE_MASK, mask);
    if (!size || value_of(p, NFTA_BITWISE_XOR, flip) != size) {
        forget_all(p);
        return;
    }
    Operand operand = read_register(p, NFTA_BITWISE_SREG, size);
    write_register(p, NFTA_BITWISE_DREG, operand_masked(operand, mask, flip));
}

static void decode_byteorder(Program *p) {
    size_t size = number(p, NFTA_BYTEORDER_LEN);
    if (size > OPERAND_SIZE || size != number(p, NFTA_BYTEORDER_SIZE)) {
        forget_all(p);
        return;
    }
    write_register(p, NFTA_BYTEORDER_DREG,
                   operand_big_endian(read_register(p, NFTA_BYTEORDER_SREG, size)));
}

static void decode_lookup(Program *p) {
    Step *step = ARRAY_ADD(&p->rule->steps);
    *step = (Step){.kind = STEP_LOOKUP,
                   .invert = number(p, NFTA_LOOKUP_FLAGS) & NFT_LOOKUP_F_INV,
                   .name = xstrdup(child_text(p->data, NFTA_LOOKUP_SET))};
    /* Only the set knows the key's length. Its parts are the registers loaded just before. */
    size_t index = register_index(p, NFTA_LOOKUP_SREG);
    for (p->unread |= 1u << index; index < REGISTERS && p->unread >> index & 1;) {
        const Operand *part = &p->registers[index];
        if (!part->size)
            break;
        ARRAY_PUSH(&step->operands, *part);
        index += registers_taken(part);
    }
    p->unread = 0;
    if (!has(p, NFTA_LOOKUP_DREG))
        return;
    if (number(p, NFTA_LOOKUP_DREG) == NFT_REG_VERDICT)
        p->rule->action.kind = ACTION_MAP;
    else
        forget_all(p);
}

/* The last one, since only that can follow every test. */
static void decode_counter(Program *p) {
    p->rule->counted = true;
    p->rule->packets = attribute_number(netlink_nested(p->data, NFTA_COUNTER_PACKETS));
}

static void decode_reject(Program *p) {
    bool reset = number(p, NFTA_REJECT_TYPE) == NFT_REJECT_TCP_RST;
    p->rule->action.kind = reset ? ACTION_RESET : ACTION_REJECT;
}

static void decode_queue(Program *p) {
    if (has(p, NFTA_QUEUE_SREG_QNUM))
        p->rule->action = (Action){ACTION_OPAQUE, xstrdup("queue")};
    else
        p->rule->action = (Action){ACTION_QUEUE, .queue = number(p, NFTA_QUEUE_NUM),
                                   .queue_count = number(p, NFTA_QUEUE_TOTAL),
                                   .bypass = number(p, NFTA_QUEUE_FLAGS) & NFT_QUEUE_FLAG_BYPASS};
}

/* From a range the kernel picks as it likes. */
static Operand nat_choice(Program *p, int low, int high, size_t size) {
    if (!has(p, low))
        return (Operand){};
    bool single = !has(p, high) || number(p, high) == number(p, low);
    return single ? read_register(p, low, size) : FIELD(unknown);
}

static void decode_nat(Program *p) {
    Side side = number(p, NFTA_NAT_TYPE) == NFT_NAT_SNAT ? SOURCE : DESTINATION;
    uint32_t family = number(p, NFTA_NAT_FAMILY);
    /* In an inet table, a translation for the other family does nothing. */
    if (family == (p->family == AF_INET ? NFPROTO_IPV6 : NFPROTO_IPV4))
        return;
    Operand address = nat_choice(p, NFTA_NAT_REG_ADDR_MIN, NFTA_NAT_REG_ADDR_MAX,
                                 operand_address(p->family, side).size);
    Operand port = nat_choice(p, NFTA_NAT_REG_PROTO_MIN, NFTA_NAT_REG_PROTO_MAX, 2);
    rule_translate(p->rule, p->family, side, address, side == SOURCE ? FIELD(unknown) : port);
}

static void decode_masquerade(Program *p) {
    rule_masquerade(p->rule, p->family);
}

static void decode_redirect(Program *p) {
    rule_redirect(p->rule, p->family,
                  nat_choice(p, NFTA_REDIR_REG_PROTO_MIN, NFTA_REDIR_REG_PROTO_MAX, 2));
}

static void decode_notrack(Program *p) {
    rule_untrack(p->rule);
}

/* Matches and targets number their attributes alike. */
static Extension extension_of(const Program *p) {
    const struct nlattr *info = netlink_nested(p->data, NFTA_MATCH_INFO);
    return (Extension){child_text(p->data, NFTA_MATCH_NAME), number(p, NFTA_MATCH_REV),
                       info ? nla_data(info) : "", info ? (size_t)nla_len(info) : 0};
}

static void decode_match(Program *p) {
    Extension match = extension_of(p);
    xtables_add_match(p->rule, p->family, &match);
}

static void decode_target(Program *p) {
    Extension target = extension_of(p);
    xtables_add_target(p->rule, p->family, &target);
}

static void decode_object(Program *p) {
    uint32_t type = number(p, NFTA_OBJREF_IMM_TYPE);
    if (type == NFT_OBJECT_SYNPROXY)
        p->rule->action = (Action){ACTION_OPAQUE, xstrdup("synproxy")};
    else if (type != NFT_OBJECT_COUNTER)
        rule_opaque(p->rule, "object");
}

static void decode_random(Program *p) {
    Operand random = operand_unknown("numgen", REGISTER_SIZE);
    if (!number(p, NFTA_NG_OFFSET))
        random.outcomes = number(p, NFTA_NG_MODULUS);
    write_register(p, NFTA_NG_DREG, random);
}

static const struct {
    const char *name;
    void (*decode)(Program *p);
} decoders[] = {
    {"payload", decode_payload}, {"cmp", decode_compare},     {"match", decode_match},
    {"counter", decode_counter}, {"meta", decode_meta},       {"immediate", decode_immediate},
    {"target", decode_target},   {"bitwise", decode_bitwise}, {"ct", decode_conntrack},
    {"lookup", decode_lookup},   {"range", decode_range},     {"byteorder", decode_byteorder},
    {"fib", decode_fib},         {"reject", decode_reject},   {"queue", decode_queue},
    {"nat", decode_nat},         {"masq", decode_masquerade}, {"redir", decode_redirect},
    {"notrack", decode_notrack}, {"objref", decode_object},   {"numgen", decode_random},
};

static bool among(const char *name, const char *const *names) {
    while (*names && !text_equal(*names, name))
        names++;
    return *names;
}

static void decode_expression(Program *p, const char *name) {
    static const char *const harmless[] = {"log", "last", "dup", "flow_offload", nullptr};
    static const char *const tests[] = {"limit",  "quota", "connlimit", "dynset", "exthdr",
                                        "hash",   "rt",    "osf",       "socket", "xfrm",
                                        "tunnel", "inner", nullptr};
    FOREACH_STATIC (decoder, decoders)
        if (text_equal(decoder->name, name)) {
            decoder->decode(p);
            return;
        }
    if (among(name, tests)) {
        rule_opaque(p->rule, name);
        forget_all(p);
    } else if (!among(name, harmless)) {
        p->rule->action = (Action){ACTION_OPAQUE, xstrdup(name)};
    }
}

/* User data is a list of type, length and value, with a byte for each of the first two. */
char *expressions_decode_comment(const struct nlattr *user_data) {
    const uint8_t *bytes = user_data ? nla_data(user_data) : nullptr;
    size_t size = user_data ? (size_t)nla_len(user_data) : 0;
    for (size_t at = 0; at + 2 <= size && at + 2 + bytes[at + 1] <= size; at += 2u + bytes[at + 1])
        if (bytes[at] == USER_DATA_COMMENT)
            return xstrndup((const char *)bytes + at + 2, bytes[at + 1]);
    return nullptr;
}

void expressions_decode_rule(struct nlmsghdr *message, int family, FilterRule *rule) {
    Program program = {.rule = rule, .family = family};
    rule->handle = attribute_number(message_attribute(message, NFTA_RULE_HANDLE));
    rule->comment = expressions_decode_comment(message_attribute(message, NFTA_RULE_USERDATA));
    const struct nlattr *expressions = message_attribute(message, NFTA_RULE_EXPRESSIONS);
    FOREACH_CHILD (expression, expressions) {
        program.data = netlink_nested(expression, NFTA_EXPR_DATA);
        decode_expression(&program, child_text(expression, NFTA_EXPR_NAME));
        if (rule->action.kind != ACTION_CONTINUE)
            break;
    }
}
