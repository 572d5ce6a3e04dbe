#include "matrix/observe/live.h"

#include "capture/privileges.h"
#include "capture/recorder.h"
#include "capture/tap.h"
#include "matrix/observe/analysis.h"

#include <poll.h>
#include <sys/param.h>

constexpr usec_t REVIEW_PERIOD = SECOND;
/* By now the kernel has handed over every frame from before. */
constexpr usec_t SETTLED = 4 * TAP_DELAY;

enum {
    BUFFER_SIZE = 32 << 20,
    /* Any handshake's frames fit, and bulk transfers are spared most of the copying. */
    HANDSHAKE_LENGTH = 20000,
    WHOLE_LENGTH = 262144,
    MOST_ANNOUNCED = 1000,
};

typedef struct Live {
    const LiveOptions *options;
    Tap *tap;
    Recorder *recorder;
    Grouping grouping;
    uint64_t dropped;
    usec_t ends; /* the wall time after which frames are ignored */
    bool ended;  /* such a frame has come */
    Map announced;
    size_t announcements;
} Live;

static bool is_wanted(const Live *live, const Packet *packet) {
    if (packet->kind != PACKET_ICMP_ERROR && packet->kind != PACKET_ECHO_REPLY)
        return packet->kind != PACKET_OTHER_ICMP;
    return scope_admits(live->options->scope, packet) ||
           tracker_follows(live->grouping.tracker, packet);
}

static void on_frame(const Frame *frame, void *user) {
    Live *live = user;
    Packet packet;
    packet_decode(frame, &packet);
    live->ended |= frame->time > live->ends;
    if (live->ended || !is_wanted(live, &packet))
        return;
    uint32_t public_size = tracker_feed(live->grouping.tracker, &packet);
    Frame kept = *frame;
    kept.size = live->options->payload ? frame->size : public_size;
    if (live->recorder)
        recorder_write(live->recorder, &kept, nullptr);
}

/* Reads what waits, or waits a little for more. Returns how many frames there were. */
static int read_some(Live *live, Error *error) {
    Tracker *tracker = live->grouping.tracker;
    poll(&(struct pollfd){tap_fd(live->tap), POLLIN}, 1, (int)(TAP_DELAY / MILLISECOND));
    usec_t now = clock_wall();
    uint64_t dropped = tap_dropped(live->tap);
    if (dropped > live->dropped)
        tracker_note_loss(tracker, clock_wall());
    live->dropped = dropped;
    int count = tap_read(live->tap, on_frame, live, error);
    if (count == 0)
        tracker_advance(tracker, MIN(now - SETTLED, live->ends));
    if (count < 0) {
        /* An interface's last frames come after the news that it is gone. */
        poll(nullptr, 0, (int)(SETTLED / MILLISECOND));
        tap_read(live->tap, on_frame, live, nullptr);
    }
    return count;
}

static void announce(Live *live, const Groups *groups) {
    AUTO_CLEAR(report_clear) Report report = {};
    groups_report(groups, "", &report);
    FOREACH (row, &report.rows) {
        if (!row->verdict.cause || live->announcements == MOST_ANNOUNCED)
            continue;
        AUTO_FREE char *key = text_format("%d %s", row->verdict.cause, row->verdict.subject);
        void **slot = map_text_slot(&live->announced, key);
        if (*slot)
            continue;
        *slot = live;
        live->announcements++;
        live->options->found(row);
    }
}

static void group_failure(const Flow *flow, const Outcome *outcome, void *user) {
    Grouping *open = user;
    if (course_failed(outcome->signature.course))
        groups_add(&open->groups, outcome, tracker_voices(open->tracker));
}

/* A connection that hangs is the news, so those that are still open count too. */
static void review(Live *live) {
    Grouping open = {.tracker = live->grouping.tracker};
    tracker_peek(open.tracker, group_failure, &open);
    announce(live, &open.groups);
    announce(live, &live->grouping.groups);
    groups_clear(&open.groups);
}

static int watch(Live *live, Error *error) {
    const LiveOptions *options = live->options;
    usec_t start = clock_monotonic(), next_review = start + REVIEW_PERIOD;
    int result = 0;
    for (usec_t now = start; result >= 0 && !*options->stop; now = clock_monotonic()) {
        if (options->duration && now - start >= options->duration)
            break;
        result = read_some(live, error);
        if (result < 0 || now < next_review)
            continue;
        if (options->found)
            review(live);
        if (live->recorder)
            result = recorder_flush(live->recorder, live->dropped, error);
        /* However much there is to review, reading keeps nine tenths of the time. */
        next_review = now + MAX(REVIEW_PERIOD, 10 * (clock_monotonic() - now));
    }
    return MIN(result, 0);
}

/* Reads what was captured before the stop. */
static int drain(Live *live, Error *error) {
    usec_t settled = clock_monotonic() + SETTLED;
    live->ends = clock_wall();
    for (;;) {
        bool last = clock_monotonic() >= settled;
        int count = read_some(live, error);
        if (count < 0 || live->ended || (last && !count))
            return MIN(count, 0);
    }
}

static int open_sources(Live *live, Error *error) {
    const LiveOptions *options = live->options;
    AUTO_FREE char *filter = scope_filter(options->scope);
    int result =
        tap_open(&(TapOptions){.interface = options->interface,
                               .filter = filter,
                               .snap_length = options->payload ? WHOLE_LENGTH : HANDSHAKE_LENGTH,
                               .buffer_size = BUFFER_SIZE},
                 &live->tap, error);
    if (result == 0 && options->file)
        result = recorder_open(&(RecorderOptions){.path = options->file,
                                                  .link = tap_link(live->tap),
                                                  .files = options->files,
                                                  .file_size = options->file_size,
                                                  .delegated = true},
                               &live->recorder, error);
    return result < 0 ? result : privileges_drop(error);
}

static void report_files(const Live *live, Report *report) {
    const char *file = live->options->file;
    unsigned older = recorder_files(live->recorder) - 1;
    if (older)
        lines_add(&report->notices, "the newest packets are in %s, and the oldest in %s.%u", file,
                  file, older);
    else
        lines_add(&report->notices, "the packets are in %s", file);
}

static int observe(Live *live, Report *report, Error *error) {
    const LiveOptions *options = live->options;
    const char *place = options->interface ? options->interface : "all interfaces";
    AUTO_FREE char *scope = scope_text(options->scope);
    text_set(&report->role, "%s on %s", scope, place);
    grouping_open(&live->grouping);
    options->listening(report->role);

    usec_t start = clock_monotonic();
    int result = watch(live, error);
    report->duration = clock_monotonic() - start;
    if (result == 0)
        result = drain(live, error);
    tracker_finish(live->grouping.tracker);
    groups_report(&live->grouping.groups, place, report);
    report_capture(report, place, tracker_counts(live->grouping.tracker), live->dropped);
    report_conclude(report);
    if (live->recorder && recorder_flush(live->recorder, live->dropped, nullptr) == 0)
        report_files(live, report);
    return result;
}

int live_capture(const LiveOptions *options, Report *report, Error *error) {
    Live live = {.options = options, .ends = LATEST_TIME};
    int result = open_sources(&live, error);
    if (result == 0)
        result = observe(&live, report, error);
    int closed = recorder_close(live.recorder, result < 0 ? nullptr : error);
    tap_free(live.tap);
    grouping_clear(&live.grouping);
    map_clear(&live.announced);
    return result < 0 ? result : closed;
}
