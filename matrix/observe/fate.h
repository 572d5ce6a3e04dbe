/* Where a failed connection's packets vanished, by comparing two captures. That a packet is missing
 * from one counts only as far as that capture is known to have been looking for it. */
#pragma once

#include "matrix/observe/sightings.h"
#include "prober/base/map.h"

/* What one capture covers. */
typedef struct View {
    Sightings sightings;
    usec_t first, last;
    bool lossy;      /* it dropped packets */
    bool unfiltered; /* by the user's word */
    bool varied;     /* it holds such a mix of traffic that it seems to have had no port filter */
    bool ports[UINT16_MAX + 1]; /* the server ports that occur in it */
} View;

/* For the failures of the capture `here`: ask about each, survey once, then settle each. */
typedef struct Comparison {
    const View *here, *there;
    usec_t offset; /* how far the clock there is ahead */
    bool timed;    /* the offset is known */
    bool here_is_first;
    Map routes;
    ARRAY(struct Route *) all_routes;
} Comparison;

void comparison_ask(Comparison *comparison, const Sighting *failure);
void comparison_survey(Comparison *comparison);
/* Sets the signature's fate. Returns false if the other capture is the one to report it. */
bool comparison_settle(const Comparison *comparison, const Sighting *failure, Signature *signature);
void comparison_clear(Comparison *comparison);
