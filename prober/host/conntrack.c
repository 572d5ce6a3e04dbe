#include "prober/host/conntrack.h"

#include "prober/base/file.h"
#include "prober/host/counters.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

/* The ends of a connection as its replies carry them, which is after NAT. */
typedef struct Reply {
    int family;
    Address from, to;
} Reply;

void conntrack_load(Conntrack *conntrack) {
    if (conntrack->read)
        return;
    conntrack->read = true;
    conntrack->netlink.family = NETLINK_NETFILTER;
    conntrack->count = setting_read("netfilter/nf_conntrack_count");
    conntrack->limit = setting_read("netfilter/nf_conntrack_max");
}

void conntrack_clear(Conntrack *conntrack) {
    netlink_close(&conntrack->netlink);
    *conntrack = (Conntrack){};
}

static struct nl_msg *conntrack_request(int command, int flags, int family) {
    struct nfgenmsg header = {.nfgen_family = (uint8_t)family, .version = NFNETLINK_V0};
    return netlink_request(NFNL_SUBSYS_CTNETLINK << 8 | command, flags, &header, sizeof header);
}

static struct nl_msg *entry_request(const Address *from, const Address *to) {
    bool ipv4 = to->family == AF_INET;
    struct nl_msg *request = conntrack_request(IPCTNL_MSG_CT_GET, 0, to->family);
    struct nlattr *tuple = nla_nest_start(request, CTA_TUPLE_ORIG | NLA_F_NESTED);
    struct nlattr *hosts = nla_nest_start(request, CTA_TUPLE_IP | NLA_F_NESTED);
    nla_put(request, ipv4 ? CTA_IP_V4_SRC : CTA_IP_V6_SRC, (int)address_size(to), from->bytes);
    nla_put(request, ipv4 ? CTA_IP_V4_DST : CTA_IP_V6_DST, (int)address_size(to), to->bytes);
    nla_nest_end(request, hosts);
    struct nlattr *ports = nla_nest_start(request, CTA_TUPLE_PROTO | NLA_F_NESTED);
    nla_put_u8(request, CTA_PROTO_NUM, IPPROTO_TCP);
    nla_put_u16(request, CTA_PROTO_SRC_PORT, htons(from->port));
    nla_put_u16(request, CTA_PROTO_DST_PORT, htons(to->port));
    nla_nest_end(request, ports);
    nla_nest_end(request, tuple);
    return request;
}

static Address tuple_end(const struct nlattr *tuple, int family, int host_type, int port_type) {
    Address end =
        netlink_address(netlink_nested(netlink_nested(tuple, CTA_TUPLE_IP), host_type), family);
    const struct nlattr *port = netlink_nested(netlink_nested(tuple, CTA_TUPLE_PROTO), port_type);
    end.port = port ? ntohs(nla_get_u16(port)) : 0;
    return end;
}

static bool take_reply(struct nlmsghdr *message, void *user) {
    Reply *reply = user;
    bool ipv4 = reply->family == AF_INET;
    const struct nlattr *tuple = nlmsg_find_attr(message, sizeof(struct nfgenmsg), CTA_TUPLE_REPLY);
    reply->from =
        tuple_end(tuple, reply->family, ipv4 ? CTA_IP_V4_SRC : CTA_IP_V6_SRC, CTA_PROTO_SRC_PORT);
    reply->to =
        tuple_end(tuple, reply->family, ipv4 ? CTA_IP_V4_DST : CTA_IP_V6_DST, CTA_PROTO_DST_PORT);
    return true;
}

Tracking conntrack_look_up(Conntrack *conntrack, const Attempt *attempt, Address *destination,
                           Address *source) {
    conntrack_load(conntrack);
    if (!conntrack->count)
        return TRACKING_UNUSED;
    if (conntrack->error || !attempt->local.port || attempt->local.family != attempt->peer.family)
        return TRACKING_UNKNOWN;
    Reply reply = {.family = attempt->peer.family};
    int result = netlink_ask(&conntrack->netlink, entry_request(&attempt->local, &attempt->peer),
                             take_reply, &reply);
    if (result == -ENOENT)
        return TRACKING_NO_ENTRY;
    conntrack->error = result;
    if (result < 0 || !reply.from.family)
        return TRACKING_UNKNOWN;
    if (!address_same_host(&reply.to, &attempt->local))
        *source = address_with_port(&reply.to, 0);
    if (address_equal(&reply.from, &attempt->peer))
        return TRACKING_UNTRANSLATED;
    *destination = reply.from;
    return TRACKING_TRANSLATED;
}

/* A line of headings, then a line of hexadecimal numbers for each processor. */
int conntrack_parse_drops(const char *text, uint64_t *drops) {
    AUTO_CLEAR(lines_clear) Lines rows = lines_split(text, "\n");
    size_t column = SIZE_MAX;
    uint64_t sum = 0;
    FOREACH (row, &rows) {
        AUTO_CLEAR(lines_clear) Lines cells = lines_split(*row, " ");
        for (size_t i = 0; i < cells.count; i++)
            if (row == rows.items && text_equal(cells.items[i], "drop"))
                column = i;
            else if (i == column)
                sum += strtoull(cells.items[i], nullptr, 16);
    }
    if (column == SIZE_MAX)
        return -ENOENT;
    *drops = sum;
    return 0;
}

static bool take_drops(struct nlmsghdr *message, void *user) {
    *(uint64_t *)user +=
        ntohl(netlink_u32(nlmsg_find_attr(message, sizeof(struct nfgenmsg), CTA_STATS_DROP)));
    return true;
}

/* The file needs no privilege, but Ubuntu's kernels leave it out. */
int conntrack_drops(Conntrack *conntrack, uint64_t *drops) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    if (file_read("/proc/self/net/stat/nf_conntrack", FILE_LIMIT, &content, nullptr) == 0)
        return conntrack_parse_drops(content.data, drops);
    *drops = 0;
    return netlink_ask(&conntrack->netlink,
                       conntrack_request(IPCTNL_MSG_CT_GET_STATS_CPU, NLM_F_DUMP, AF_UNSPEC),
                       take_drops, drops);
}
