/* Two captures of the same traffic, one from each end, read one after the other. */
#pragma once

#include "matrix/observe/groups.h"

typedef struct Ends Ends;

/* `unfiltered`: the user vouches that neither capture left out a port or a direction. */
Ends *ends_new(bool unfiltered);
void ends_free(Ends *ends);
DEFINE_AUTO(Ends, ends_free)

/* The tracker for the next capture. Feed and finish it, then call ends_complete with when that
 * capture stopped (0 if unknown) and how many packets it lost. */
Tracker *ends_begin(Ends *ends);
void ends_complete(Ends *ends, usec_t end, uint64_t dropped);

/* After both: adds a row for each group, with every connection counted once. */
void ends_report(Ends *ends, const char *origin, Report *report);
