/* Looks for signs of life from one host: a ping, the control ports, and if all that is silent, a
 * TTL walk towards it. All paths to the host share one survey. */
#pragma once

#include "prober/diagnose/experiments.h"
#include "prober/dial/dial.h"

typedef struct Survey Survey;

/* `peer` is the address and port that failed first. `changed` is called after each answer. */
Survey *survey_start(Dialer *dialer, const Address *peer, usec_t patience,
                     void (*changed)(void *user), void *user);
/* Whether there is no reason to wait for more. */
bool survey_complete(const Survey *survey);
/* What has not answered by now counts as silent. */
void survey_stop(Survey *survey);
const HostSigns *survey_signs(const Survey *survey);
void survey_free(Survey *survey);

/* What a finished connection attempt says of its port. */
PortAnswer port_answer(const Attempt *attempt);
