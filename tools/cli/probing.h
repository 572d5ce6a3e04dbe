/* What the commands that send probes share: their options, and running a sweep to its end. */
#pragma once

#include "matrix/sweep.h"
#include "matrix/targets.h"
#include "tools/cli/command.h"

extern const Option probing_options[];
/* For targets that no configuration gives a credential. They fill target_options. */
extern const Option credential_options[];
extern TargetOptions target_options;

typedef struct Probing {
    struct event_base *base;
    SweepOptions options; /* without its callbacks */
    char *resolv_conf, *hosts;
} Probing;

/* Applies the options, so it may enter another network namespace. `attempts` is the default.
 * `root` is where the node's files are, or null. Clear the zeroed `probing` even if this fails. */
int probing_open(Probing *probing, unsigned attempts, const char *root, Error *error);
void probing_clear(Probing *probing);

/* Sweeps until all is known or a signal comes, and adds to the report. It fails as sweep_finish
 * does. */
int probing_sweep(Probing *probing, Plan *plan, Discovery *discovery, Report *report, Error *error);
int probing_close_capture(Probing *probing, Error *error);
/* The last step: completes the capture file, prints the report and returns the exit status.
 * `swept` is what probing_sweep returned. */
int probing_conclude(Probing *probing, const Report *report, int swept, Error *error);

/* Makes the plan, sweeps or watches it, and concludes. */
int probing_run(Probing *probing, PlanMaker *make_plan, void *user, Error *error);
