/* A round's follow-up experiments as a whole: which probes get them, and what paths to one host
 * share. Their number is bounded, so thousands of dead targets do not become a scan. */
#pragma once

#include "prober/experiment/inquiry.h"

typedef struct Followup Followup;

enum {
    /* The sockets that one inquiry and its host's survey may hold at once. */
    INQUIRY_DESCRIPTORS = 32,
    MOST_INQUIRIES = 48,
};

Followup *followup_new(size_t most_inquiries);
/* Frees the inquiries too. */
void followup_free(Followup *followup);

/* Null if the budget is spent. `trouble` has failed or is slow. */
Inquiry *followup_open(Followup *followup, const InquiryOrder *order, const Attempt *trouble);
void followup_pursue(Followup *followup, Inquiry *inquiry, const InquiryOrder *order,
                     const Attempt *trouble);
/* Stops what still runs, and gives each probe that could not connect its host's signs of life:
 * those of the survey, and the answers that other paths got. */
void followup_finish(Followup *followup, const Probes *probes);
