/* --watch for the commands that send probes: its options, its output and its summary. */
#pragma once

#include "tools/cli/probing.h"

extern const Option watching_options[];

/* Whether any of those options was given. */
bool watching_wanted(void);
/* As probing_run, but round after round, until --duration is over or a signal comes. */
int watching_run(Probing *probing, PlanMaker *maker, void *user, Error *error);
