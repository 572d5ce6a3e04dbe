/* When one path gets experiments, and how their verdict stands in for later rounds' own. */
#pragma once

#include "matrix/watch/sample.h"

/* A zeroed Inquest belongs to a path that works. */
typedef struct Inquest {
    uint64_t pending;  /* the round with experiments that is not yet reported, or 0 */
    uint64_t earliest; /* no round before this one repeats them */
    unsigned repeats;
    bool slow;    /* the path works, but slowly enough to ask for experiments every time */
    bool settled; /* the verdict needs no more of them */

    Row held; /* the last failure that had experiments; empty if there is none */
    Form form;
    uint64_t round;
    usec_t wall;
    Cause plain; /* what the first round after it concluded without them */
} Inquest;

/* Whether this round, which has trouble in that stage, may run experiments. */
bool inquest_admits(Inquest *inquest, uint64_t round, Stage stage);
/* Takes each round's sample in turn, and gives a failed row the best verdict that still holds. */
void inquest_weigh(Inquest *inquest, const Sample *sample, Row *row);
void inquest_round_over(Inquest *inquest, uint64_t round);
/* Another path to the same host has begun or ceased to fail. */
void inquest_doubt_host(Inquest *inquest);
/* The failure is over. */
void inquest_close(Inquest *inquest);
