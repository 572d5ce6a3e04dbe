/* whyconn's own connections in one round, and the packets that are theirs, also where NAT on this
 * host has changed their addresses. A zeroed Ledger is empty. */
#pragma once

#include "capture/flow.h"
#include "capture/voices.h"

typedef struct Connection {
    Address local, peer;
    usec_t began, sent;         /* the wall times around connect() */
    struct Connection *earlier; /* that had the same addresses */
    struct Connection *sibling; /* the one before it to the same peer */
    Flow *flow;                 /* null until a packet is seen */
    bool superseded;            /* another program has its addresses now */

    bool syn_left;
    /* The SYN has other addresses than the socket, and is known by when it left. */
    bool inferred;
    Address wire_peer;
    uint32_t link, reply_link; /* interface indexes */
    bool reply_is_local;       /* it came by loopback */
} Connection;

typedef struct Ledger {
    ARRAY(Connection *) connections; /* in the order of their making */
    Map by_addresses, by_peer;
    Glossary glossary;
    Voices voices;
} Ledger;

/* Right after the attempt's connect(), and before any later packet is offered. */
void ledger_enter(Ledger *ledger, const Attempt *attempt);
/* Returns the connection whose packet it is, with the end that sent it; or null. Only with `infer`
 * may it take a SYN whose addresses are not a socket's. */
Connection *ledger_offer(Ledger *ledger, const Packet *packet, bool infer, End *from);

/* Null if the attempt was not entered. */
const Connection *ledger_find(const Ledger *ledger, const Attempt *attempt);
/* The last connection to this address and port; the others follow by `sibling`. */
const Connection *ledger_to(const Ledger *ledger, const Address *peer);
/* Whether its packets are surely its own. A stranger's SYN can leave at the very moment at which
 * one of ours is dropped, but not nearly every time. */
bool ledger_is_sure_of(const Ledger *ledger, const Connection *connection);
void ledger_clear(Ledger *ledger);
