/* What a watch keeps of one path's evidence in one round. */
#pragma once

#include "matrix/report/report.h"

/* How a failure looks before any experiment. */
typedef struct Form {
    Stage stage;
    Ending ending;
} Form;

typedef struct Sample {
    uint64_t round;     /* counted from 1 */
    usec_t start, wall; /* the round's */
    Address peer;
    bool failed; /* a connection did, or there was none to make */
    Form form;
    bool asked, investigated;   /* for experiments, and whether it got them */
    unsigned connections, lost; /* lost: failed, or got through only by sending again */
    usec_t time;                /* of the quickest that worked, with the look-up */
} Sample;

/* Leaves what concerns the round to the caller. */
Sample sample_take(const Evidence *evidence, const Row *row);
