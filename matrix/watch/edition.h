/* One plan of a watch, shared by the rounds that probe it. What discovery learnt for the edition
 * before is probed too, until it is clear that this one's has had its answers. */
#pragma once

#include "matrix/sweep.h"

typedef struct Edition {
    unsigned references;
    usec_t made;
    Plan plan;
    size_t own;           /* how many of its paths were there before discovery asked anything */
    Discovery *discovery; /* null once it has served */
    bool discovering;
    bool without_api; /* its discovery could not reach the apiserver */

    Plan inherited; /* borrows the plan's node */
    bool inherits;
} Edition;

/* `previous` may be null. Fails as `make_plan` does. */
int edition_make(PlanMaker *make_plan, void *user, const Edition *previous, Edition **edition,
                 Error *error);
Edition *edition_ref(Edition *edition);
void edition_unref(Edition *edition);

/* With the report of the round that the discovery served. */
void edition_settle(Edition *edition, const Report *report);
/* Whether a later round's report shows that discovery would now get the answers that it missed. */
bool edition_can_learn(const Edition *edition, const Report *report);
