#include "matrix/agent/routine.h"

#include "matrix/report/render.h"

#include <signal.h>
#include <unistd.h>

/* So soon do renewed credentials and an edited manifest count. */
#define PLAN_LIFE (10 * MINUTE)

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
    AUTO_FREE char *inside = folder ? text_format("%s/.", folder) : NULL;
    if (folder && !*folder)
        return fail(error, EINVAL, "%s needs a folder", option);
    if (folder && access(inside, writable ? W_OK | X_OK : X_OK) < 0)
        return fail(error, errno, "%s %s: %m", option, folder);
    return 0;
}

static void on_stop(evutil_socket_t number, short what, void *base) {
    event_base_loopbreak(base);
}

void routine_run(struct event_base *base, usec_t limit) {
    struct event *stops[] = {evsignal_new(base, SIGINT, on_stop, base),
                             evsignal_new(base, SIGTERM, on_stop, base)};
    struct timeval timeout = duration_timeval(limit);
    FOREACH_STATIC (stop, stops)
        event_add(*stop, limit ? &timeout : NULL);
    event_base_dispatch(base);
    FOREACH_STATIC (stop, stops)
        event_free(*stop);
}
