/* Requests and dumps over any netlink family, with a call for each message of the answer. */
#pragma once

#include "prober/base/address.h"

#include <netlink/attr.h>
#include <netlink/msg.h>

/* Opens its socket at the first request:
 *     AUTO_CLEAR(netlink_close) Netlink netlink = {.family = NETLINK_NETFILTER};
 * A zeroed one speaks NETLINK_ROUTE. */
typedef struct Netlink {
    int family;
    struct nl_sock *socket;
} Netlink;

void netlink_close(Netlink *netlink);

/* A request that starts with the family's fixed header. `flags` is 0 or NLM_F_DUMP.
 * Add attributes with nla_put. */
struct nl_msg *netlink_request(int type, int flags, const void *header, size_t size);

/* Returns false to stop early. It must not use the same Netlink. */
typedef bool NetlinkVisitor(struct nlmsghdr *message, void *user);

/* Sends and frees `request`, then visits the answer. Returns 0 or the kernel's negative errno:
 * -EINTR if the table changed during a dump, every message of which was still visited. */
int netlink_ask(Netlink *netlink, struct nl_msg *request, NetlinkVisitor *visit, void *user);

/* Null if `parent` is null or has no such child. */
struct nlattr *netlink_nested(const struct nlattr *parent, int type);
/* These give 0, "" or no address for an attribute that is null or too short. */
uint32_t netlink_u32(const struct nlattr *attribute);
const char *netlink_text(const struct nlattr *attribute);
Address netlink_address(const struct nlattr *attribute, int family);
