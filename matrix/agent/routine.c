#include "matrix/agent/routine.h"

#include "matrix/report/render.h"
#include "prober/base/stop_signals.h"

#include <unistd.h>

/* So soon do renewed credentials and an edited manifest count. */
constexpr usec_t PLAN_LIFE = 10 * MINUTE;

enum {
    MOST_OUTAGES = 32
};

static void log_change(void *user, json_t *change) {
    json_print(stdout, json_incref(change));
    putchar('\n');
    fflush(stdout);
}

WatchOptions routine_watch_options(const AgentOptions *options) {
    return (WatchOptions){.sweep = options->sweep,
                          .interval = options->interval,
                          .jitter = true,
                          .most_outages = MOST_OUTAGES,
                          .refresh = PLAN_LIFE,
                          .changed = log_change};
}

void routine_tell(Lines *told, const Lines *notices) {
    FOREACH (notice, notices)
        if (!lines_contain(told, *notice)) {
            AUTO_FREE char *text = text_escape(*notice, strlen(*notice));
            fprintf(stderr, "whyconn: %s\n", text);
        }
    lines_clear(told);
    lines_merge(told, notices);
}

int routine_check_folder(const char *option, const char *folder, bool writable, Error *error) {
    AUTO_FREE char *inside = folder ? text_format("%s/.", folder) : nullptr;
    if (folder && !*folder)
        return fail(error, EINVAL, "%s needs a folder", option);
    if (folder && access(inside, writable ? W_OK | X_OK : X_OK) < 0)
        return fail(error, errno, "%s %s: %m", option, folder);
    return 0;
}

void routine_run(struct event_base *base, usec_t limit) {
    AUTO_CLEAR(stop_signals_clear) StopSignals signals = stop_signals_catch(base);
    struct timeval timeout = duration_timeval(limit);
    if (limit)
        event_base_loopexit(base, &timeout);
    event_base_dispatch(base);
}
