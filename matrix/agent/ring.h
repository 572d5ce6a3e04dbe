/* Who probes whom. Every agent works it out alone, from the same roster. */
#pragma once

#include "matrix/agent/roster.h"

typedef ARRAY(const Member *) Peers;

/* The ready members stand on a ring by the hash of their names. `self`, which need not be one of
 * them, takes those that follow it: two thirds of `count` in a row, so that each member is probed
 * by at least that many, and the rest from a little further on where that adds a zone. A member
 * that comes or goes changes the peers of its neighbours only.
 * The result points into the roster. */
Peers ring_peers(const Roster *roster, const char *self, size_t count);
