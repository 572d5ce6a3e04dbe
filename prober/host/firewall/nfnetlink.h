/* Talking to nf_tables over netlink: requests, big-endian numbers and nested attributes. */
#pragma once

#include "prober/host/netlink.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

/* Whether nf_tables is in the kernel already; if not, any request would load it. Returns 1, 0 or
 * a negative errno. */
int nftables_present(void);

struct nl_msg *nftables_request(int type, int flags, int family);

/* NFPROTO_IPV4 and so on; 0 if the message is too short. */
int message_family(const struct nlmsghdr *message);
/* Null if there is none. */
struct nlattr *message_attribute(struct nlmsghdr *message, int type);

/* A big-endian number of any size; 0 for null. */
uint64_t attribute_number(const struct nlattr *attribute);

static inline uint32_t child_number(const struct nlattr *parent, int type) {
    return (uint32_t)attribute_number(netlink_nested(parent, type));
}

static inline const char *child_text(const struct nlattr *parent, int type) {
    return netlink_text(netlink_nested(parent, type));
}

static inline const char *message_text(struct nlmsghdr *message, int type) {
    return netlink_text(message_attribute(message, type));
}

#define FOREACH_CHILD(child, parent)                                                               \
    for (struct nlattr * (child) = attribute_next(parent, nullptr); (child);                       \
         (child) = attribute_next(parent, child))
struct nlattr *attribute_next(const struct nlattr *parent, const struct nlattr *child);
