/* The roster: the agents of one network, a Node each, and the apiservers' addresses. It is what an
 * agent must remember to go on without the API. */
#pragma once

#include "prober/base/address.h"
#include "prober/base/error.h"
#include "prober/base/text.h"

enum {
    MOST_MEMBERS = 20000,
    MOST_APISERVERS = 16,
};

typedef enum MemberState {
    MEMBER_JOINING,
    MEMBER_READY,
    MEMBER_DRAINING,
    MEMBER_STATE_COUNT,
} MemberState;

/* It owns its strings. */
typedef struct Member {
    char *name;       /* the Node's */
    char *zone, *pod; /* null if unknown; the pod by its UID */
    Address address;
    bool served;      /* this pod has been ready, so its silence is news */
    bool terminating; /* its pod, or its Node, is being removed */
    bool cordoned;
} Member;

typedef ARRAY(Member) Members;

typedef struct Roster {
    Members members; /* by name */
    Addresses apiservers;
} Roster;

MemberState member_state(const Member *member);
const char *member_state_name(MemberState state);
Member member_copy(const Member *member);
void members_clear(Members *members);

/* Sorts the members. Of several on one Node it keeps the one that will stay. */
void roster_settle(Roster *roster);
/* Null if the Node is not in it. */
Member *roster_find(const Roster *roster, const char *name);
bool roster_equal(const Roster *a, const Roster *b);
void roster_clear(Roster *roster);

/* As JSON: the answer to /roster, and the file. */
void roster_print(FILE *out, const Roster *roster);
/* Reads that into the empty roster, which stays empty on an error. */
int roster_parse(const char *text, size_t size, Roster *roster, Error *error);
