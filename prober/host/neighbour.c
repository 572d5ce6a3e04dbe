#include "prober/host/neighbour.h"

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <unistd.h>

typedef struct Neighbour {
    Address place; /* with the device as its scope */
    unsigned state;
    usec_t updated;
} Neighbour;

static Address place_of(int device, const Address *address) {
    Address place = address_with_port(address, 0);
    place.scope = (uint32_t)device;
    return place;
}

static bool take_neighbour(struct nlmsghdr *message, void *user) {
    NeighbourTable *table = user;
    struct nlattr *fields[NDA_MAX + 1];
    const struct ndmsg *header = nlmsg_data(message);
    if (nlmsg_parse(message, sizeof *header, fields, NDA_MAX, nullptr) < 0)
        return true;
    struct nda_cacheinfo ages = {};
    if (fields[NDA_CACHEINFO])
        nla_memcpy(&ages, fields[NDA_CACHEINFO], sizeof ages);
    Address address = netlink_address(fields[NDA_DST], header->ndm_family);
    *ARRAY_ADD(&table->entries) = (Neighbour){
        .place = place_of(header->ndm_ifindex, &address),
        .state = header->ndm_state,
        .updated = clock_monotonic() - ages.ndm_updated * SECOND / sysconf(_SC_CLK_TCK),
    };
    return true;
}

static void load(NeighbourTable *table) {
    AUTO_CLEAR(netlink_close) Netlink netlink = {.family = NETLINK_ROUTE};
    struct ndmsg every = {};
    struct nl_msg *request = netlink_request(RTM_GETNEIGH, NLM_F_DUMP, &every, sizeof every);
    table->read = true;
    table->complete = netlink_ask(&netlink, request, take_neighbour, table) == 0;
    FOREACH (entry, &table->entries)
        *map_slot(&table->by_place, &entry->place, sizeof entry->place) = entry;
}

NeighbourState neighbour_state(NeighbourTable *table, int device, const Address *address,
                               usec_t since) {
    if (!table->read)
        load(table);
    Address place = place_of(device, address);
    const Neighbour *entry = map_get(&table->by_place, &place, sizeof place);
    if (!entry)
        return table->complete ? NEIGHBOUR_ABSENT : NEIGHBOUR_UNKNOWN;
    if (entry->state & (NUD_PERMANENT | NUD_NOARP))
        return NEIGHBOUR_STATIC;
    if (entry->state & NUD_REACHABLE)
        return NEIGHBOUR_CONFIRMED;
    if (entry->state & (NUD_STALE | NUD_DELAY | NUD_PROBE))
        return NEIGHBOUR_UNCONFIRMED;
    if (entry->state & NUD_INCOMPLETE)
        return NEIGHBOUR_ASKING;
    return entry->state & NUD_FAILED && entry->updated >= since ? NEIGHBOUR_FAILED
                                                                : NEIGHBOUR_ABSENT;
}

void neighbour_table_clear(NeighbourTable *table) {
    ARRAY_CLEAR(&table->entries);
    map_clear(&table->by_place);
    *table = (NeighbourTable){};
}
