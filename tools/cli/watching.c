#include "tools/cli/watching.h"

#include "matrix/watch/summary.h"
#include "matrix/watch/watch.h"
#include "prober/base/stop_signals.h"
#include "tools/cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

constexpr usec_t SHORTEST_INTERVAL = MILLISECOND;
constexpr usec_t FRAME_PERIOD = 100 * MILLISECOND;

enum {
    MOST_OUTAGES = 200,
    LIVE_OUTAGES = 8,
};

static bool watch_flag;
static usec_t interval, duration;

const Option watching_options[] = {
    {"watch", OPTION_FLAG, &watch_flag, nullptr, "probe again and again, and sum up outages", 'w'},
    {"interval", OPTION_DURATION, &interval, "TIME", "between a watch's rounds (default 1s)"},
    {"duration", OPTION_DURATION, &duration, "TIME", "end the watch after this long"},
    {},
};

typedef enum View {
    VIEW_LIVE,    /* a table that is drawn over and over */
    VIEW_LINES,   /* JSON */
    VIEW_SUMMARY, /* nothing until the end */
} View;

typedef struct Watching {
    struct event_base *base;
    PlanMaker *make_plan;
    void *user;
    Watch *watch;
    View view;
    unsigned lines_drawn;
    usec_t drawn;
} Watching;

bool watching_wanted(void) {
    return watch_flag || interval || duration;
}

static View choose_view(Format format) {
    bool terminal = isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
    if (terminal && (format == FORMAT_TABLE || format == FORMAT_WIDE))
        return VIEW_LIVE;
    return format == FORMAT_JSON || !output_format_chosen() ? VIEW_LINES : VIEW_SUMMARY;
}

static int make_plan(void *user, Plan *plan, Discovery **discovery, Error *error) {
    const Watching *watching = user;
    return watching->make_plan(watching->user, plan, discovery, error);
}

static void print_line(json_t *value) {
    json_print(stdout, value);
    putchar('\n');
}

static void on_changed(void *user, json_t *change) {
    if (((Watching *)user)->view == VIEW_LINES)
        print_line(json_incref(change));
}

static void erase_frame(Watching *watching) {
    if (watching->lines_drawn)
        printf("\r\033[%uA\033[J", watching->lines_drawn);
    watching->lines_drawn = 0;
}

/* The cursor finds its way back only if no line wraps and none scrolls out of sight. */
static void print_clipped(Watching *watching, const char *frame) {
    struct winsize window = {};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    unsigned room = window.ws_row > 2 ? window.ws_row - 2U : 22;
    erase_frame(watching);
    fputs("\033[?7l", stdout);
    for (const char *end; watching->lines_drawn < room && (end = strchr(frame, '\n'));
         frame = end + 1, watching->lines_drawn++)
        fwrite(frame, 1, (size_t)(end + 1 - frame), stdout);
    printf("%sCtrl-C ends the watch and sums it up\n\033[?7h", *frame ? "... " : "");
    watching->lines_drawn++;
}

static void draw_frame(Watching *watching, const Report *latest) {
    const History *history = watch_history(watching->watch);
    AUTO_CLEAR(report_clear) Report summary = {};
    summary_make(history, latest, &summary);
    AUTO_FREE char *frame = nullptr;
    size_t size;
    FILE *out = must(open_memstream(&frame, &size));
    Style style = output_style();
    summary_print_tables(out, history, &summary, LIVE_OUTAGES, &style);
    style.width = 0;
    FOREACH (finding, &latest->findings)
        render_finding(out, latest, finding, &style);
    fclose(out);
    print_clipped(watching, frame);
    watching->drawn = clock_monotonic();
}

static void on_reported(void *user, Report *report) {
    Watching *watching = user;
    if (watching->view == VIEW_LIVE && clock_monotonic() - watching->drawn >= FRAME_PERIOD)
        draw_frame(watching, report);
    if (fflush(stdout) != 0)
        event_base_loopbreak(watching->base);
}

static void on_ended(void *user) {
    event_base_loopbreak(((Watching *)user)->base);
}

static void print_summary_line(const Report *summary) {
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    render_json(out, summary);
    fclose(out);
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(text, "\n");
    AUTO_FREE char *line = lines_join(&lines, " ");
    puts(line);
}

static int sum_up(Watching *watching) {
    const History *history = watch_history(watching->watch);
    AUTO_CLEAR(report_clear) Report summary = {};
    summary_make(history, watch_report(watching->watch), &summary);
    Style style = output_style();
    erase_frame(watching);
    if (watching->view == VIEW_LINES) {
        print_summary_line(&summary);
    } else if (style.format == FORMAT_TABLE || style.format == FORMAT_WIDE) {
        summary_print_tables(stdout, history, &summary, SIZE_MAX, &style);
        summary_print_findings(stdout, history, &summary, &style);
    } else {
        render(stdout, &summary, &style);
    }
    /* The worst of the whole watch counts, and not how it ended. */
    Row worst = {.verdict.status = history->worst};
    return output_exit_status(&(Report){.rows = {&worst, 1}, .interrupted = summary.interrupted});
}

static void run_until_ended(Watching *watching) {
    AUTO_CLEAR(stop_signals_clear) StopSignals signals = stop_signals_catch(watching->base);
    event_base_dispatch(watching->base);
    watch_stop(watching->watch);
}

int watching_run(Probing *probing, PlanMaker *maker, void *user, Error *error) {
    if (!watch_flag)
        return fail(error, EINVAL, "--%s needs --watch", interval ? "interval" : "duration");
    if (interval && interval < SHORTEST_INTERVAL)
        return fail(error, EINVAL, "--interval must be at least 1ms");
    Watching watching = {probing->base, maker, user, .view = choose_view(output_style().format)};
    WatchOptions options = {.sweep = probing->options,
                            .interval = interval ? interval : SECOND,
                            .duration = duration,
                            .most_outages = MOST_OUTAGES,
                            .make_plan = make_plan,
                            .changed = on_changed,
                            .reported = on_reported,
                            .ended = on_ended,
                            .user = &watching};
    options.refresh = 60 * options.interval < MINUTE ? 60 * options.interval : MINUTE;
    int result = watch_start(probing->base, &options, &watching.watch, error);
    if (result < 0)
        return result;
    run_until_ended(&watching);
    int status = sum_up(&watching);
    watch_free(watching.watch);
    result = probing_close_capture(probing, error);
    return result < 0 ? result : status;
}
