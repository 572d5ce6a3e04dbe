/* The process that holds the host's credentials, and does not listen. */
#include "matrix/agent/handover.h"
#include "matrix/agent/routine.h"
#include "matrix/report/render.h"
#include "prober/base/file.h"

typedef struct Collector {
    const AgentOptions *options;
    Watch *watch;
    bool found; /* discovery has once found paths */
    Lines told;
} Collector;

/* A collector that exited would make its pod unready, and take the listener out of the roster. So
 * it waits for a node whose files are not there yet. */
static int make_plan(void *user, Plan *plan, Discovery **discovery, Error *error) {
    Collector *collector = user;
    int result = discovery_open(&collector->options->discover, plan, discovery, error);
    if (result < 0 && (result != -ENOENT || collector->found))
        return result;
    collector->found = result == 0;
    if (!collector->found)
        lines_add(&plan->notices, "the collector %s", error->message);
    return 0;
}

static void print_report(FILE *out, const void *report) {
    render_json(out, report);
}

static void on_reported(void *user, Report *report) {
    Collector *collector = user;
    const AgentOptions *options = collector->options;
    text_set(&report->node, "%s", options->node_name);
    FOREACH (row, &report->rows)
        text_set(&row->from, "%s", options->node_name);

    AUTO_FREE char *file = text_format(HANDOVER_FILE, options->collect);
    Error error;
    if (file_replace(file, print_report, report, &error) < 0)
        lines_add(&report->notices, "the report was not handed over: %s", error.message);
    routine_tell(&collector->told, &report->notices);
    if (!collector->found)
        watch_replan(collector->watch);
}

int collector_run(struct event_base *base, const AgentOptions *options, Error *error) {
    Collector collector = {options};
    WatchOptions watching = routine_watch_options(options);
    watching.make_plan = make_plan;
    watching.reported = on_reported;
    watching.user = &collector;
    int result = routine_check_folder("--collect", options->collect, true, error);
    if (result == 0)
        result = routine_check_folder("--root", options->discover.root, false, error);
    if (result < 0 || (result = watch_start(base, &watching, &collector.watch, error)) < 0)
        return result;
    routine_run(base, 0);
    watch_free(collector.watch);
    lines_clear(&collector.told);
    return 0;
}
