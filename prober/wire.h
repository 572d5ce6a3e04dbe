/* What packets showed that an Attempt has no room for. It owns what it points to. */
#pragma once

#include "prober/evidence.h"

#include <net/if.h>

typedef enum End {
    END_CLIENT,
    END_SERVER,
} End;

static inline End other_end(End end) {
    return end == END_CLIENT ? END_SERVER : END_CLIENT;
}

/* How another program's connection went. */
typedef enum Course {
    COURSE_OWN, /* it is whyconn's own, and its Attempt tells the story */

    COURSE_COMPLETE,
    COURSE_BARE,    /* the client connected and left without a byte */
    COURSE_RUNNING, /* it opened before the capture did, and its data is acknowledged */

    /* The capture shows too little. */
    COURSE_STARTS_LATE,
    COURSE_ENDS_EARLY,
    COURSE_HAS_GAPS,
    COURSE_AMBIGUOUS, /* what decides it is encrypted, or fits a healthy connection too */

    /* Failures, from here on. */
    COURSE_AS_ATTEMPT, /* a probe would have seen the same: see the Attempt */
    COURSE_SYN_UNANSWERED,
    COURSE_REPLY_IGNORED,  /* the SYN was answered, and the client kept sending it */
    COURSE_UNDELIVERED,    /* the data of `culprit` was never acknowledged */
    COURSE_CLIENT_LEFT,    /* in mid-handshake, when it was its turn or at once */
    COURSE_ABANDONED,      /* the client left in mid-handshake, after waiting for something */
    COURSE_CLIENT_ALERT,   /* see the Attempt's `tls.alert`, which is 0 if it was encrypted */
    COURSE_SEALED_ALERT,   /* an encrypted alert answered the client's certificate */
    COURSE_HEADER_REFUSED, /* the server gave up on a PROXY header */
} Course;

static inline bool course_failed(Course course) {
    return course >= COURSE_AS_ATTEMPT;
}

/* What a capture from the other end adds. */
typedef enum Fate {
    FATE_UNSEEN,     /* there is no such capture */
    FATE_UNCOVERED,  /* it does not cover this connection's time or port */
    FATE_SAME,       /* it shows the same */
    FATE_SYN_LOST,   /* the SYN never reached the server */
    FATE_SYN_UNUSED, /* the SYN reached the server, which did not answer */
    FATE_REPLY_LOST, /* the server's answer to the SYN never reached the client */
    FATE_DATA_LOST,  /* the data of `culprit` never reached the other end */
    FATE_FORGED,     /* the RST that one end received was never sent by the other */
} Fate;

/* What else the server's host said to this client. */
typedef struct HostVoice {
    uint8_t ttl;         /* of its answers to a ping or on other ports; 0 if there were none */
    uint16_t other_port; /* one on which it answered at about the same time, or 0 */
    bool pinged;         /* it answered a ping at about the same time */
    bool same_port;      /* it answered on this very port, at any time */
} HostVoice;

typedef struct WireFacts {
    /* Of whyconn's own follow-up connects. Trust a zero only if wire_complete() holds. */
    char *unavailable;       /* why no packet could be watched; null if they were */
    unsigned lost;           /* packets that the capture itself dropped meanwhile */
    unsigned connects;       /* that waited for an answer in vain while it watched */
    unsigned syns_left;      /* those of them whose SYN was seen on a link */
    unsigned replies_unseen; /* those of them whose answer arrived and never reached the socket */
    char link[IF_NAMESIZE];  /* by which the SYNs left; empty if none did */
    char reply_link[IF_NAMESIZE];
    Address translated; /* where the SYNs went, if NAT changed that */
    bool refused_here;  /* no SYN left, and the RST came from this host itself */

    /* Of a RST that ended the handshake. A TTL of 0 is unknown. */
    uint8_t reset_ttl;
    uint8_t genuine_ttl; /* of that end's earlier packets, if theirs was another */
    HostVoice voice;

    /* Of other programs' connections. */
    Course course;
    End culprit; /* whose RST or whose data it was */
    Fate fate;
    bool fate_certain; /* the other capture is known to hold this port and direction */
    unsigned syns;
    bool arrived;              /* they came in to the capturing host, and did not leave it */
    unsigned undelivered_size; /* of the segment that did not get through */
    bool too_large;            /* it was a large one, and smaller ones did get through */
    usec_t period;             /* at which bare connections recur; 0 if they do not */
    Address client;            /* no address for a group of many */
} WireFacts;

static inline bool wire_complete(const WireFacts *wire) {
    return wire && wire->course == COURSE_OWN && !wire->unavailable && !wire->lost;
}

/* How many routers a packet has passed, if its sender chose a usual initial TTL. */
unsigned ttl_hops(uint8_t ttl);

void wire_facts_free(WireFacts *wire);
