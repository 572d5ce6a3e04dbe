/* Resolves names as a Go program does: the hosts file, then each name of the search list at each
 * nameserver in turn. Where Go would wait out a silent server, this asks the others meanwhile. */
#pragma once

#include "prober/evidence.h"

#include <event2/event.h>

typedef struct Resolver Resolver;

/* The addresses have no port. Both arguments are only lent. */
typedef void Resolved(void *user, const Addresses *addresses, const DnsFacts *facts);

/* It reads nothing until a name is asked for, and looks each name up once. */
Resolver *resolver_new(struct event_base *base, const NameFiles *files, usec_t patience);
/* Open look-ups are dropped without a call. */
void resolver_free(Resolver *resolver);
/* `host` may be a literal address. If the answer is at hand, the call comes before this returns. */
void resolver_find(Resolver *resolver, const char *host, Resolved *callback, void *user);
