/* Asks a link who has an address, as arping and ndisc6 do. The kernel's table keeps one answer and
 * trusts it for half a minute; this shows a second claimant, and a neighbour that has just gone.
 * It needs CAP_NET_RAW. */
#pragma once

#include "prober/host/facts.h"

typedef struct Solicitor Solicitor;

/* Opens nothing yet. */
Solicitor *solicitor_new(void);
void solicitor_free(Solicitor *solicitor);

/* Asks once for each `address`, on the route's link. Returns 0 or a negative errno:
 * -EPERM without the capability, -EOPNOTSUPP on a link that has no such protocol. */
int solicitor_ask(Solicitor *solicitor, const Route *route, const Address *address);
/* The answers so far. */
Claims solicitor_claims(Solicitor *solicitor, const Route *route, const Address *address);

/* Whether `packet` answers an ARP request or neighbour solicitation, and if so, who claims what.
 * It starts after the Ethernet header for AF_INET, and after the IP header for AF_INET6. */
bool solicit_parse_answer(int family, const uint8_t *packet, size_t size, Address *address,
                          Mac *mac);
