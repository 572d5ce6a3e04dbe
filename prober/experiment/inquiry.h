/* The follow-up on one probe that fails or is slow: the inspectors' snapshots, connects from other
 * source ports, the survey of its host, and the trials that fit its trouble. It runs beside the
 * probe's own attempts. */
#pragma once

#include "prober/dial/resolver.h"
#include "prober/experiment/survey.h"
#include "prober/inspector.h"

typedef struct Inquiry Inquiry;

typedef enum InquiryNews {
    INQUIRY_CONCLUSIVE, /* the probe's attempts need wait no longer */
    INQUIRY_CLOSED,
} InquiryNews;

/* All of it is borrowed, and outlives the inquiry. */
typedef struct InquiryOrder {
    Dialer *dialer;
    Resolver *resolver;
    const Inspectors *inspectors;
    const Probe *probe;
    DialOrder dial;                 /* the probe's own */
    const Address *private_address; /* if the peer is this node's own external address */
    void (*tell)(void *user, InquiryNews news); /* called from the event loop */
    void *user;
} InquiryOrder;

/* Calls the inspectors' `begin`. */
Inquiry *inquiry_open(const InquiryOrder *order);
/* Whether trouble of this kind calls for a survey of the host. */
bool inquiry_wants_survey(const Attempt *trouble);
/* One of the probe's attempts has failed or is slow. `survey` may be null. */
void inquiry_pursue(Inquiry *inquiry, const Attempt *trouble, const Survey *survey);
/* The probe's attempts have all ended. */
void inquiry_wind_up(Inquiry *inquiry);
/* Something that it may be waiting for has changed. */
void inquiry_nudge(void *inquiry);
/* Stops what still runs and completes the evidence. It tells nothing after this. */
void inquiry_close(Inquiry *inquiry, Ending ending);
void inquiry_free(Inquiry *inquiry);

/* The evidence's experiments, which are added if it has none. */
Experiments *experiments_of(Evidence *evidence);
