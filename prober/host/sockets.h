/* The kernel's table of TCP sockets, through sock_diag. It needs no privilege. */
#pragma once

#include "prober/base/map.h"
#include "prober/host/netlink.h"

#include <netinet/tcp.h>

typedef struct Socket {
    Address local, remote;
    uint64_t inode; /* 0 if no process holds it */
    int device;     /* the index of the one that it is bound to, or 0 */
    uint8_t state;  /* TCP_LISTEN and so on */
    bool ipv6_only;
    unsigned retransmits; /* of its oldest unacknowledged data, by timeout */
    /* For a listener, the connections that wait and its backlog. */
    unsigned receive_queue, send_queue;
} Socket;

typedef ARRAY(Socket) Sockets;

#define SOCKET_STATE(state) (1u << (state))
/* With the sockets that are only bound, which Linux lists from 6.8. */
#define SOCKET_STATES_ALL (~0u)

typedef bool SocketFilter(const Socket *socket, const void *user);

/* Appends the sockets of both families in `states` that `wanted` accepts; null accepts all.
 * Returns 0 or a negative errno. */
int sockets_read(unsigned states, SocketFilter *wanted, const void *user, Sockets *sockets);

/* The listeners at one moment, by port. A zeroed one has not been read. */
typedef struct ListenerTable {
    bool read;
    int error; /* negative errno, if reading failed */
    Sockets sockets;
    Map by_port;
} ListenerTable;

/* Reads the table at the first call. Returns 0 or a negative errno. */
int listener_table_load(ListenerTable *table);
/* A view into the table, not to be cleared. */
Sockets listener_table_port(const ListenerTable *table, uint16_t port);
/* The one that the kernel picks for `address`, which `device` has. Of several that share the work,
 * the fullest. Null if there is none. */
const Socket *listener_table_serving(const ListenerTable *table, const Address *address,
                                     int device);
void listener_table_clear(ListenerTable *table);
