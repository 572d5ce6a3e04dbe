/* Tries an exchange that stalls or is cut off again, with one thing changed at a time: smaller
 * segments, a smaller ClientHello, no server name. A change that helps is repeated beside the
 * unchanged exchange, so that a flaky backend cannot pass for an MTU hole. */
#pragma once

#include "prober/diagnose/experiments.h"
#include "prober/experiment/errands.h"

typedef struct Trials {
    Errands errands;
    DialOrder order; /* the unchanged exchange */
    Stage stage;     /* where it goes wrong */
    Experiments *results;
    bool controls_started;
    usec_t search_ends;
    void (*changed)(void *user);
    void *user;
} Trials;

/* `trials` is zeroed but for `changed` and `user`. `trouble` has failed, or is slow, in the TLS or
 * the health stage. */
void trials_start(Trials *trials, Dialer *dialer, const DialOrder *order, const Attempt *trouble,
                  Experiments *results);
/* Whether they have found what makes the difference. */
bool trials_conclusive(const Trials *trials);
