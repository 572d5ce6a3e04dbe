#include "prober/host/firewall/trace_table.h"

#include "prober/base/text.h"
#include "prober/host/firewall/nfnetlink.h"
#include "prober/host/firewall/packet.h"

#include <netinet/tcp.h>
#include <netlink/netlink.h>
#include <netlink/socket.h>

static void add_message(Buffer *batch, struct nl_msg *message) {
    struct nlmsghdr *header = nlmsg_hdr(message);
    header->nlmsg_flags |= NLM_F_REQUEST;
    buffer_add(batch, header, NLMSG_ALIGN(header->nlmsg_len));
    nlmsg_free(message);
}

static struct nl_msg *batch_mark(int type) {
    struct nfgenmsg header = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    return netlink_request(type, 0, &header, sizeof header);
}

/* Frees the message. nf_tables takes changes only in batches, and answers only a failure. */
static int commit(TraceTable *table, struct nl_msg *message) {
    AUTO_CLEAR(buffer_clear) Buffer batch = {};
    add_message(&batch, batch_mark(NFNL_MSG_BATCH_BEGIN));
    add_message(&batch, message);
    add_message(&batch, batch_mark(NFNL_MSG_BATCH_END));
    if (nl_sendto(table->socket, batch.data, batch.size) < 0)
        return -errno;
    struct {
        struct nlmsghdr header;
        struct nlmsgerr failure;
    } answer;
    int result = 0;
    while (recv(nl_socket_get_fd(table->socket), &answer, sizeof answer, MSG_DONTWAIT) ==
           sizeof answer)
        if (answer.header.nlmsg_type == NLMSG_ERROR && !result)
            result = answer.failure.error;
    return result;
}

/* Tables, chains and rules all have the table's name as their first attribute. */
static struct nl_msg *addition(const TraceTable *table, int type, int flags) {
    struct nl_msg *message = nftables_request(type, NLM_F_CREATE | flags, NFPROTO_INET);
    nla_put_string(message, NFTA_TABLE_NAME, table->name);
    return message;
}

static void put_number(struct nl_msg *message, int type, uint32_t number) {
    nla_put_u32(message, type, htonl(number));
}

static int add_chain(TraceTable *table, const char *name, uint32_t hook, int32_t priority) {
    struct nl_msg *message = addition(table, NFT_MSG_NEWCHAIN, 0);
    nla_put_string(message, NFTA_CHAIN_NAME, name);
    nla_put_string(message, NFTA_CHAIN_TYPE, "filter");
    struct nlattr *place = nla_nest_start(message, NFTA_CHAIN_HOOK);
    put_number(message, NFTA_HOOK_HOOKNUM, hook);
    put_number(message, NFTA_HOOK_PRIORITY, (uint32_t)priority);
    nla_nest_end(message, place);
    return commit(table, message);
}

static int add_table(TraceTable *table) {
    struct nl_msg *message = addition(table, NFT_MSG_NEWTABLE, NLM_F_EXCL);
    put_number(message, NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER);
    int result = commit(table, message);
    if (result == 0)
        result = add_chain(table, TRACE_CHAIN_OUTPUT, NF_INET_LOCAL_OUT, INT32_MIN + 1);
    if (result == 0)
        result = add_chain(table, TRACE_CHAIN_PREROUTING, NF_INET_PRE_ROUTING, INT32_MIN + 1);
    if (result == 0)
        result = add_chain(table, TRACE_CHAIN_LEAVING, NF_INET_POST_ROUTING, INT32_MAX - 1);
    return result;
}

int trace_table_create(TraceTable *table, Error *error) {
    table->socket = must(nl_socket_alloc());
    int result = nl_connect(table->socket, NETLINK_NETFILTER) < 0 ? -errno : 0;
    /* Unlike a pid, the port is unique in the network namespace. */
    snprintf(table->name, sizeof table->name, "whyconn-%u",
             nl_socket_get_local_port(table->socket));
    if (result == 0)
        result = add_table(table);
    if (result == 0)
        return 0;
    trace_table_destroy(table);
    if (result == -EPERM)
        return fail(error, EPERM, "--trace needs root, or CAP_NET_ADMIN");
    if (result == -EINVAL || result == -EOPNOTSUPP || result == -EPROTONOSUPPORT)
        return fail(error, -result,
                    "--trace needs nftables on Linux 5.12 or later, where a table can vanish with "
                    "its process");
    return fail(error, -result, "--trace cannot add its nftables table: %s", strerror(-result));
}

typedef struct Expression {
    struct nlattr *element, *data;
} Expression;

static Expression open_expression(struct nl_msg *message, const char *name) {
    struct nlattr *element = nla_nest_start(message, NFTA_LIST_ELEM);
    nla_put_string(message, NFTA_EXPR_NAME, name);
    return (Expression){element, nla_nest_start(message, NFTA_EXPR_DATA)};
}

static void close_expression(struct nl_msg *message, Expression expression) {
    nla_nest_end(message, expression.data);
    nla_nest_end(message, expression.element);
}

static void put_value(struct nl_msg *message, int type, const void *bytes, size_t size) {
    struct nlattr *data = nla_nest_start(message, type);
    nla_put(message, NFTA_DATA_VALUE, (int)size, bytes);
    nla_nest_end(message, data);
}

static void put_compare(struct nl_msg *message, const void *bytes, size_t size) {
    Expression compare = open_expression(message, "cmp");
    put_number(message, NFTA_CMP_SREG, NFT_REG_1);
    put_number(message, NFTA_CMP_OP, NFT_CMP_EQ);
    put_value(message, NFTA_CMP_DATA, bytes, size);
    close_expression(message, compare);
}

static void put_meta(struct nl_msg *message, uint32_t key, int register_type) {
    Expression meta = open_expression(message, "meta");
    put_number(message, NFTA_META_KEY, key);
    put_number(message, register_type, NFT_REG_1);
    close_expression(message, meta);
}

static void put_header_test(struct nl_msg *message, Operand field, const void *bytes) {
    bool transport = field.at >= offsetof(Fields, transport);
    size_t start = transport ? offsetof(Fields, transport) : offsetof(Fields, network);
    Expression load = open_expression(message, "payload");
    put_number(message, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(message, NFTA_PAYLOAD_BASE,
               transport ? NFT_PAYLOAD_TRANSPORT_HEADER : NFT_PAYLOAD_NETWORK_HEADER);
    put_number(message, NFTA_PAYLOAD_OFFSET, (uint32_t)(field.at - start));
    put_number(message, NFTA_PAYLOAD_LEN, field.size);
    close_expression(message, load);
    put_compare(message, bytes, field.size);
}

static void put_trace(struct nl_msg *message) {
    Expression one = open_expression(message, "immediate");
    put_number(message, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(message, NFTA_IMMEDIATE_DATA, "\1", 1);
    close_expression(message, one);
    put_meta(message, NFT_META_NFTRACE, NFTA_META_SREG);
}

/* Without `flags` it goes by the port alone, since NAT may have changed the address of a reply. */
static int add_rule(TraceTable *table, const char *chain, Side side, const Address *end,
                    uint8_t flags) {
    struct nl_msg *message = addition(table, NFT_MSG_NEWRULE, NLM_F_APPEND);
    nla_put_string(message, NFTA_RULE_CHAIN, chain);
    struct nlattr *expressions = nla_nest_start(message, NFTA_RULE_EXPRESSIONS);
    put_meta(message, NFT_META_NFPROTO, NFTA_META_DREG);
    put_compare(message, &(uint8_t){end->family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6}, 1);
    put_meta(message, NFT_META_L4PROTO, NFTA_META_DREG);
    put_compare(message, &(uint8_t){IPPROTO_TCP}, 1);
    put_header_test(message, operand_port(side), &(uint16_t){htons(end->port)});
    if (flags) {
        put_header_test(message, operand_address(end->family, side), end->bytes);
        put_header_test(message, operand_tcp_flags(), &flags);
    }
    put_trace(message);
    nla_nest_end(message, expressions);
    return commit(table, message);
}

/* Only handshakes: other programs' established connections to the peer would flood the trace. */
int trace_table_follow_handshakes(TraceTable *table, const Address *peer) {
    enum {
        ASKING_FOR_ECN = 0xc0,
        GRANTING_ECN = 0x40,
    };
    static const struct {
        const char *chain;
        Side side;
        uint8_t flags;
    } packets[] = {
        {TRACE_CHAIN_OUTPUT, DESTINATION, TH_SYN},
        {TRACE_CHAIN_OUTPUT, DESTINATION, TH_SYN | ASKING_FOR_ECN},
        {TRACE_CHAIN_PREROUTING, SOURCE, TH_SYN | TH_ACK},
        {TRACE_CHAIN_PREROUTING, SOURCE, TH_SYN | TH_ACK | GRANTING_ECN},
        {TRACE_CHAIN_PREROUTING, SOURCE, TH_RST | TH_ACK},
    };
    int result = 0;
    FOREACH_STATIC (packet, packets)
        if (result == 0)
            result = add_rule(table, packet->chain, packet->side, peer, packet->flags);
    return result;
}

int trace_table_follow_replies(TraceTable *table, const Address *local) {
    int result = add_rule(table, TRACE_CHAIN_PREROUTING, DESTINATION, local, 0);
    return result < 0 ? result : add_rule(table, TRACE_CHAIN_OUTPUT, DESTINATION, local, 0);
}

void trace_table_destroy(TraceTable *table) {
    nl_socket_free(TAKE(table->socket));
}
