#include "prober/host/firewall/nfnetlink.h"

#include "prober/base/text.h"

#include <errno.h>
#include <unistd.h>

DEFINE_AUTO(FILE, fclose)

static int kernel_has_symbol(const char *name) {
    AUTO(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return -errno;
    char line[1024];
    bool any = false;
    for (; fgets(line, sizeof line, symbols); any = true)
        if (strstr(line, name))
            return 1;
    /* Container runtimes hide such files behind empty ones. */
    return any ? 0 : -ENODATA; // NOLINT(clang-analyzer-unix.Stream): AUTO closes it
}

int nftables_present(void) {
    /* A kernel without modules has nothing to load, so it is safe to ask. */
    if (access("/sys/module/nf_tables", F_OK) == 0 ||
        (access("/proc/modules", F_OK) < 0 && errno == ENOENT))
        return 1;
    /* Built-in code is missing from /sys/module. The symbol table is slow to read, and what it
     * says of built-in code stays true. */
    static int built_in = -ENODATA;
    if (built_in < 0)
        built_in = kernel_has_symbol(" nft_do_chain");
    return built_in;
}

struct nl_msg *nftables_request(int type, int flags, int family) {
    struct nfgenmsg header = {.nfgen_family = (uint8_t)family, .version = NFNETLINK_V0};
    return netlink_request(NFNL_SUBSYS_NFTABLES << 8 | type, flags, &header, sizeof header);
}

int message_family(const struct nlmsghdr *message) {
    const struct nfgenmsg *header = nlmsg_data(message);
    return nlmsg_valid_hdr(message, sizeof *header) ? header->nfgen_family : 0;
}

struct nlattr *message_attribute(struct nlmsghdr *message, int type) {
    return nlmsg_find_attr(message, sizeof(struct nfgenmsg), type);
}

struct nlattr *attribute_next(const struct nlattr *parent, const struct nlattr *child) {
    if (!parent)
        return nullptr;
    char *start = nla_data(parent);
    int offset = child ? (int)((const char *)child - start) + NLA_ALIGN(child->nla_len) : 0;
    struct nlattr *next = (void *)(start + offset);
    return offset < nla_len(parent) && nla_ok(next, nla_len(parent) - offset) ? next : nullptr;
}

uint64_t attribute_number(const struct nlattr *attribute) {
    uint64_t number = 0;
    for (int i = 0; attribute && i < nla_len(attribute); i++)
        number = number << 8 | ((const uint8_t *)nla_data(attribute))[i];
    return number;
}
