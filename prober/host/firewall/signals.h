/* What the kernel's protocol counters say about drops on this host. They need no privilege. Other
 * traffic only adds to them, so one that stood still is proof and one that moved is a hint. */
#pragma once

#include "prober/base/array.h"

typedef enum Departure {
    DEPARTURE_UNCLEAR, /* too much else was sent at the same moments */
    DEPARTURE_HELD,    /* during some connect(), less than a SYN was sent */
    DEPARTURE_SENT,    /* during each, just a SYN was */
} Departure;

/* Readings, or the difference of two. */
typedef struct Losses {
    bool known;
    /* Since Linux 6.7, packets count as sent after every hook. Before, IPv4 counts them after the
     * output hook and IPv6 ahead of it, and `unsent` means nothing. */
    bool counts_late;
    bool counts_retransmits; /* old kernels leave SYNs out of `failed_retransmits` */
    int64_t failed_retransmits;
    int64_t unsent;      /* given to IP, and never to a link */
    int64_t undelivered; /* received, and neither delivered nor forwarded */
} Losses;

Losses losses_read(int family);
Losses losses_since(const Losses *before, const Losses *after);

/* The bytes that IP has sent, or -1. */
int64_t octets_sent(int family);

typedef ARRAY(int64_t) Samples;

/* From the rise of octets_sent across each of some connect() calls. */
Departure departure_of(const Samples *samples, int family);

/* Whether IPsec has ever held back an outgoing packet here. */
bool ipsec_refuses(void);
