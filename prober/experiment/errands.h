/* A set of follow-up dials that report to one owner and can be stopped together. */
#pragma once

#include "prober/dial/dial.h"

typedef struct Errand {
    struct Errands *set;
    Dial *dial; /* null once it has ended */
    Attempt attempt;
    unsigned purpose; /* the owner's */
    unsigned mss, ttl;
} Errand;

/* The owner sets the first three and zeroes the rest. */
typedef struct Errands {
    Dialer *dialer;
    void (*ended)(void *owner, const Errand *errand);
    void *owner;

    ARRAY(Errand *) all;
    size_t running;
} Errands;

Errand *errands_start(Errands *errands, const DialOrder *order, unsigned purpose);
/* Ends those still running in this way, without a call. */
void errands_stop(Errands *errands, Ending ending);
void errands_clear(Errands *errands);
