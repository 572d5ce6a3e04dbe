/* The census of local ports, for a connect() that found none. */
#include "prober/host/inventory.h"

#include "prober/base/file.h"

enum {
    PORTS = UINT16_MAX + 1,
    MOST_HOLDERS = 3,
    /* Each reads every socket of the host. */
    MOST_CENSUSES = 16,
};

typedef struct Census {
    const Address *peer;
    bool free[PORTS];
} Census;

/* The first two numbers of "32768\t60999" or "30000-32767"; one number is a range of one. */
static void parse_range(const char *text, unsigned *first, unsigned *last) {
    char *end;
    *first = *last = (uint16_t)strtoul(text, &end, 10);
    if (*end)
        *last = (uint16_t)strtoul(end + 1, nullptr, 10);
}

static unsigned mark_range(Census *census, unsigned first, unsigned last, bool is_free) {
    unsigned changed = 0;
    for (unsigned port = first; port <= last; port++) {
        changed += census->free[port] != is_free;
        census->free[port] = is_free;
    }
    return changed;
}

static Lines read_ranges(const char *path) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    return file_read(path, FILE_LIMIT, &content, nullptr) < 0 ? (Lines){}
                                                              : lines_split(content.data, ",");
}

/* IPv6 uses these settings too. */
static void read_usable_ports(Census *census, PortFacts *ports) {
    AUTO_CLEAR(lines_clear) Lines whole = read_ranges("/proc/sys/net/ipv4/ip_local_port_range");
    AUTO_CLEAR(lines_clear) Lines reserved =
        read_ranges("/proc/sys/net/ipv4/ip_local_reserved_ports");
    if (!whole.count)
        return;
    parse_range(whole.items[0], &ports->first, &ports->last);
    ports->usable = mark_range(census, ports->first, ports->last, true);
    FOREACH (range, &reserved) {
        unsigned first, last;
        parse_range(*range, &first, &last);
        ports->usable -= mark_range(census, first, last, false);
    }
}

/* Connections to other peers can share a port with ours; sockets that were bound to it cannot. */
static bool blocks_a_port(const Socket *socket, const void *user) {
    const Census *census = user;
    return census->free[socket->local.port] &&
           (!socket->remote.port || address_equal(&socket->remote, census->peer));
}

static void count_holder(PortFacts *ports, Process process, bool time_wait) {
    FOREACH (holder, &ports->holders)
        if (holder->process.pid == process.pid && holder->time_wait == time_wait) {
            holder->count++;
            return;
        }
    *ARRAY_ADD(&ports->holders) = (PortHolder){process, time_wait, 1};
}

static int largest_first(const void *left, const void *right) {
    const PortHolder *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

static void take_census(Inventory *inventory, const Address *peer, PortFacts *ports) {
    AUTO_FREE Census *census = NEW(Census);
    census->peer = peer;
    read_usable_ports(census, ports);
    Sockets sockets = {};
    sockets_read(SOCKET_STATES_ALL, blocks_a_port, census, &sockets);
    FOREACH (socket, &sockets) {
        if (!mark_range(census, socket->local.port, socket->local.port, false))
            continue;
        ports->taken++;
        /* A closed connection has no holder, whichever state it lingers in. */
        count_holder(ports, socket->inode ? inventory_owner(inventory, socket) : (Process){},
                     !socket->inode);
    }
    ARRAY_CLEAR(&sockets);
    ARRAY_SORT(&ports->holders, largest_first);
    if (ports->holders.count > MOST_HOLDERS)
        ports->holders.count = MOST_HOLDERS;
}

void inventory_ports(Inventory *inventory, HostFacts *facts) {
    if (inventory->censuses++ < MOST_CENSUSES)
        take_census(inventory, &facts->destination, &facts->ports);
    else
        lines_add(&facts->unchecked, "who holds the local ports (counted for %d paths a round)",
                  MOST_CENSUSES);
}
