/* Keeps the roster: from the disk at the start, then from the API, and on the disk again. */
#pragma once

#include "matrix/agent/access.h"
#include "matrix/agent/roster.h"

/* All of it is borrowed, and outlives the membership. */
typedef struct MembershipOptions {
    Access *access;              /* may be null */
    const char *state;           /* a folder, or null */
    const char *component;       /* the label of the agents' Service */
    void (*changed)(void *user); /* from the event loop */
    void *user;
} MembershipOptions;

typedef struct Membership Membership;

Membership *membership_start(struct event_base *base, const MembershipOptions *options);
/* Saves what has not been saved. */
void membership_free(Membership *membership);

/* What it holds is valid until the next `changed`. */
const Roster *membership_roster(const Membership *membership);
/* Whether the API keeps it up to date. */
bool membership_synced(const Membership *membership);
void membership_add_notices(const Membership *membership, Lines *notices);
/* A peer has failed: finds out whether its Node is on the way out. */
void membership_doubt(Membership *membership, const char *node);
