#include "prober/host/firewall/xtables.h"

#include <limits.h>
#include <linux/netfilter/nf_nat.h>
#include <linux/netfilter/xt_CT.h>
#include <linux/netfilter/xt_NFQUEUE.h>
#include <linux/netfilter/xt_addrtype.h>
#include <linux/netfilter/xt_comment.h>
#include <linux/netfilter/xt_connmark.h>
#include <linux/netfilter/xt_conntrack.h>
#include <linux/netfilter/xt_iprange.h>
#include <linux/netfilter/xt_mark.h>
#include <linux/netfilter/xt_multiport.h>
#include <linux/netfilter/xt_owner.h>
#include <linux/netfilter/xt_tcpudp.h>
#include <linux/netfilter_ipv4/ipt_REJECT.h>
#include <linux/netfilter_ipv6/ip6t_REJECT.h>
#include <linux/rtnetlink.h>

/* An extension's data, aligned. Later revisions mostly append members, which then read as zero. */
typedef union Data {
    struct xt_tcp tcp;
    struct xt_multiport_v1 ports;
    struct xt_comment_info comment;
    struct xt_conntrack_mtinfo3 conntrack;
    struct xt_mark_mtinfo1 mark;
    struct xt_addrtype_info type;
    struct xt_addrtype_info_v1 type_v1;
    struct xt_iprange_mtinfo addresses;
    struct xt_owner_match_info owner;
    struct xt_NFQ_info_v3 queue;
    struct xt_mark_tginfo2 new_mark;
    struct xt_connmark_tginfo1 new_connection_mark;
    struct xt_ct_target_info tracking;
    struct nf_nat_ipv4_multi_range_compat nat_v4;
    struct nf_nat_range nat;
    uint32_t number;
} Data;

typedef struct Decoding {
    FilterRule *rule;
    int family;
    unsigned revision;
    Data data;
} Decoding;

typedef struct Decoder {
    const char *name;
    unsigned first_revision, last_revision;
    void (*decode)(const Decoding *d); /* null if it does nothing that a later rule can see */
} Decoder;

static void add_ports(Step *step, uint16_t low, uint16_t high) {
    step_add_range(step, &(uint16_t){htons(low)}, &(uint16_t){htons(high)});
}

static void test_ports(FilterRule *rule, Side side, const uint16_t ports[2], bool invert) {
    if (invert || ports[0] || ports[1] != UINT16_MAX)
        add_ports(rule_test(rule, operand_port(side), invert), ports[0], ports[1]);
}

static void match_tcp(const Decoding *d) {
    const struct xt_tcp *tcp = &d->data.tcp;
    test_ports(d->rule, SOURCE, tcp->spts, tcp->invflags & XT_TCP_INV_SRCPT);
    test_ports(d->rule, DESTINATION, tcp->dpts, tcp->invflags & XT_TCP_INV_DSTPT);
    if (tcp->flg_mask || tcp->flg_cmp || tcp->invflags & XT_TCP_INV_FLAGS)
        rule_test_equal(d->rule, operand_masked(operand_tcp_flags(), &tcp->flg_mask, nullptr),
                        &tcp->flg_cmp, tcp->invflags & XT_TCP_INV_FLAGS);
    if (tcp->option)
        rule_opaque(d->rule, "tcp option");
}

static void match_multiport(const Decoding *d) {
    const struct xt_multiport_v1 *list = &d->data.ports;
    Side side = list->flags == XT_MULTIPORT_SOURCE ? SOURCE : DESTINATION;
    Step *step = rule_test(d->rule, operand_port(side), list->invert);
    if (list->flags == XT_MULTIPORT_EITHER)
        ARRAY_PUSH(&step->operands, operand_port(SOURCE));
    for (size_t i = 0; i < list->count && i < XT_MULTI_PORTS; i++) {
        uint16_t low = list->ports[i];
        if (list->pflags[i] && i + 1 < XT_MULTI_PORTS)
            i++;
        add_ports(step, low, list->ports[i]);
    }
}

static void match_comment(const Decoding *d) {
    rule_comment(d->rule, d->data.comment.comment, sizeof d->data.comment.comment);
}

static void test_any_bit(FilterRule *rule, Operand field, uint32_t bits, bool invert) {
    rule_test_equal(rule, operand_masked(field, &bits, nullptr), &(uint32_t){0}, !invert);
}

static void match_state(const Decoding *d) {
    test_any_bit(d->rule, FIELD(state), d->data.number & ~(uint32_t)(STATE_SNAT | STATE_DNAT),
                 false);
}

static void match_conntrack(const Decoding *d) {
    const struct xt_conntrack_mtinfo3 *info = &d->data.conntrack;
    uint32_t states = info->state_mask & (STATE_NEW * 2 - 1);
    states |= info->state_mask & XT_CONNTRACK_STATE_SNAT ? STATE_SNAT : 0;
    states |= info->state_mask & XT_CONNTRACK_STATE_DNAT ? STATE_DNAT : 0;
    states |= info->state_mask & XT_CONNTRACK_STATE_UNTRACKED ? STATE_UNTRACKED : 0;
    if (info->match_flags & XT_CONNTRACK_STATE)
        test_any_bit(d->rule, FIELD(state), states, info->invert_flags & XT_CONNTRACK_STATE);
    if (info->match_flags & ~(XT_CONNTRACK_STATE | XT_CONNTRACK_STATE_ALIAS))
        rule_opaque(d->rule, "conntrack");
}

static void test_mark(const Decoding *d, Operand field) {
    rule_test_equal(d->rule, operand_masked(field, &d->data.mark.mask, nullptr), &d->data.mark.mark,
                    d->data.mark.invert);
}

static void match_mark(const Decoding *d) {
    test_mark(d, FIELD(mark));
}

static void match_connmark(const Decoding *d) {
    test_mark(d, FIELD(connection_mark));
}

static void test_types(const Decoding *d, Operand field, unsigned types, bool invert) {
    if (!types)
        return;
    /* To ip6tables, this host's own addresses are unicast too. */
    if (d->family == AF_INET6 && types & XT_ADDRTYPE_UNICAST)
        types |= XT_ADDRTYPE_LOCAL;
    Step *step = rule_test(d->rule, field, invert);
    for (uint32_t type = 0; type <= RTN_MAX; type++)
        if (types >> type & 1)
            step_add_range(step, &type, &type);
}

static void match_addrtype(const Decoding *d) {
    const struct xt_addrtype_info *old = &d->data.type;
    uint32_t flags = d->revision ? d->data.type_v1.flags
                                 : (old->invert_source ? XT_ADDRTYPE_INVERT_SOURCE : 0u) |
                                       (old->invert_dest ? XT_ADDRTYPE_INVERT_DEST : 0u);
    if (flags & (XT_ADDRTYPE_LIMIT_IFACE_IN | XT_ADDRTYPE_LIMIT_IFACE_OUT)) {
        rule_opaque(d->rule, "addrtype");
        return;
    }
    test_types(d, FIELD(source_type), old->source, flags & XT_ADDRTYPE_INVERT_SOURCE);
    test_types(d, FIELD(destination_type), old->dest, flags & XT_ADDRTYPE_INVERT_DEST);
}

static void match_iprange(const Decoding *d) {
    const struct xt_iprange_mtinfo *info = &d->data.addresses;
    if (info->flags & IPRANGE_SRC)
        step_add_range(
            rule_test(d->rule, operand_address(d->family, SOURCE), info->flags & IPRANGE_SRC_INV),
            &info->src_min, &info->src_max);
    if (info->flags & IPRANGE_DST)
        step_add_range(rule_test(d->rule, operand_address(d->family, DESTINATION),
                                 info->flags & IPRANGE_DST_INV),
                       &info->dst_min, &info->dst_max);
}

static void test_identity(FilterRule *rule, Operand field, uint32_t low, uint32_t high,
                          bool invert) {
    Step *step = rule_test(rule, operand_big_endian(field), invert);
    step_add_range(step, &(uint32_t){htonl(low)}, &(uint32_t){htonl(high)});
}

static void match_owner(const Decoding *d) {
    const struct xt_owner_match_info *owner = &d->data.owner;
    if (owner->match & XT_OWNER_UID)
        test_identity(d->rule, FIELD(uid), owner->uid_min, owner->uid_max,
                      owner->invert & XT_OWNER_UID);
    if (owner->match & ~(XT_OWNER_UID | XT_OWNER_GID))
        rule_opaque(d->rule, "owner");
    else if (owner->match & XT_OWNER_GID)
        test_identity(d->rule, FIELD(gid), owner->gid_min, owner->gid_max,
                      owner->invert & XT_OWNER_GID);
}

static const Decoder matches[] = {
    {"tcp", 0, 0, match_tcp},           {"multiport", 1, 1, match_multiport},
    {"comment", 0, 0, match_comment},   {"conntrack", 2, 3, match_conntrack},
    {"state", 0, 0, match_state},       {"mark", 1, 1, match_mark},
    {"connmark", 1, 1, match_connmark}, {"addrtype", 0, 1, match_addrtype},
    {"iprange", 1, 1, match_iprange},   {"owner", 1, 1, match_owner},
};

static void target_reject(const Decoding *d) {
    uint32_t reset = d->family == AF_INET ? (uint32_t)IPT_TCP_RESET : (uint32_t)IP6T_TCP_RESET;
    d->rule->action.kind = d->data.number == reset ? ACTION_RESET : ACTION_REJECT;
}

static void target_queue(const Decoding *d) {
    Action *action = &d->rule->action;
    action->kind = ACTION_QUEUE;
    action->queue = d->data.queue.queuenum;
    action->queue_count = d->revision >= 1 ? d->data.queue.queues_total : 1;
    action->bypass = d->revision >= 2 && d->data.queue.flags & NFQ_FLAG_BYPASS;
}

static void store_mark(FilterRule *rule, Operand field, uint32_t mask, uint32_t mark) {
    rule_store(rule, field, operand_masked(field, &(uint32_t){~mask}, &mark));
}

static void target_mark(const Decoding *d) {
    store_mark(d->rule, FIELD(mark), d->data.new_mark.mask, d->data.new_mark.mark);
}

static void target_connmark(const Decoding *d) {
    const struct xt_connmark_tginfo1 *info = &d->data.new_connection_mark;
    bool whole = (info->ctmask & info->nfmask) == UINT32_MAX;
    if (d->revision == 1 && info->mode == XT_CONNMARK_SET)
        store_mark(d->rule, FIELD(connection_mark), info->ctmask, info->ctmark);
    if (d->revision > 1 || info->mode == XT_CONNMARK_SAVE)
        rule_store(d->rule, FIELD(connection_mark),
                   d->revision == 1 && whole ? FIELD(mark) : FIELD(unknown));
    if (d->revision > 1 || info->mode == XT_CONNMARK_RESTORE)
        rule_store(d->rule, FIELD(mark),
                   d->revision == 1 && whole ? FIELD(connection_mark) : FIELD(unknown));
}

static void target_notrack(const Decoding *d) {
    rule_untrack(d->rule);
}

static void target_ct(const Decoding *d) {
    if (d->data.tracking.flags & XT_CT_NOTRACK)
        rule_untrack(d->rule);
}

static struct nf_nat_range nat_range(const Decoding *d) {
    if (d->family == AF_INET6 || d->revision)
        return d->data.nat;
    const struct nf_nat_ipv4_range *old = d->data.nat_v4.range;
    return (struct nf_nat_range){
        old->flags, {.ip = old->min_ip}, {.ip = old->max_ip}, old->min, old->max};
}

/* From a range the kernel picks as it likes. */
static Operand nat_choice(bool given, const void *low, const void *high, size_t size) {
    if (!given)
        return (Operand){};
    return memcmp(low, high, size) == 0 ? operand_constant(low, size) : FIELD(unknown);
}

static Operand nat_port(const struct nf_nat_range *range) {
    return nat_choice(range->flags & NF_NAT_RANGE_PROTO_SPECIFIED, &range->min_proto,
                      &range->max_proto, sizeof(uint16_t));
}

static void translate(const Decoding *d, Side side) {
    struct nf_nat_range range = nat_range(d);
    Operand address = nat_choice(range.flags & NF_NAT_RANGE_MAP_IPS, &range.min_addr,
                                 &range.max_addr, operand_address(d->family, side).size);
    rule_translate(d->rule, d->family, side, address,
                   side == SOURCE ? FIELD(unknown) : nat_port(&range));
}

static void target_dnat(const Decoding *d) {
    translate(d, DESTINATION);
}

static void target_snat(const Decoding *d) {
    translate(d, SOURCE);
}

static void target_masquerade(const Decoding *d) {
    rule_masquerade(d->rule, d->family);
}

static void target_redirect(const Decoding *d) {
    struct nf_nat_range range = nat_range(d);
    rule_redirect(d->rule, d->family, nat_port(&range));
}

#define ANY_REVISION 0, UINT_MAX

static const Decoder targets[] = {
    {"REJECT", 0, 0, target_reject},
    {"NFQUEUE", 0, 3, target_queue},
    {"MARK", 2, 2, target_mark},
    {"CONNMARK", 1, 2, target_connmark},
    {"NOTRACK", 0, 0, target_notrack},
    {"CT", 0, 2, target_ct},
    {"DNAT", 0, 2, target_dnat},
    {"SNAT", 0, 2, target_snat},
    {"MASQUERADE", 0, 0, target_masquerade},
    {"REDIRECT", 0, 0, target_redirect},
    {"AUDIT", ANY_REVISION},
    {"CHECKSUM", ANY_REVISION},
    {"CLASSIFY", ANY_REVISION},
    {"CONNSECMARK", ANY_REVISION},
    {"DSCP", ANY_REVISION},
    {"HL", ANY_REVISION},
    {"LOG", ANY_REVISION},
    {"NFLOG", ANY_REVISION},
    {"SECMARK", ANY_REVISION},
    {"SET", ANY_REVISION},
    {"TCPMSS", ANY_REVISION},
    {"TEE", ANY_REVISION},
    {"TOS", ANY_REVISION},
    {"TRACE", ANY_REVISION},
    {"TTL", ANY_REVISION},
};

static bool decode(const Decoder *decoders, size_t count, FilterRule *rule, int family,
                   const Extension *extension) {
    for (const Decoder *decoder = decoders; decoder < decoders + count; decoder++) {
        if (!text_equal(decoder->name, extension->name) ||
            extension->revision < decoder->first_revision ||
            extension->revision > decoder->last_revision)
            continue;
        Decoding d = {rule, family, extension->revision};
        memset(&d.data, 0, sizeof d.data);
        memcpy(&d.data, extension->data,
               extension->size < sizeof d.data ? extension->size : sizeof d.data);
        if (decoder->decode)
            decoder->decode(&d);
        return true;
    }
    return false;
}

void xtables_add_match(FilterRule *rule, int family, const Extension *match) {
    if (!decode(matches, COUNT_OF(matches), rule, family, match))
        rule_opaque(rule, match->name);
}

void xtables_add_target(FilterRule *rule, int family, const Extension *target) {
    if (decode(targets, COUNT_OF(targets), rule, family, target))
        return;
    rule->action.kind = ACTION_OPAQUE;
    text_set(&rule->action.name, "%s", target->name);
}
