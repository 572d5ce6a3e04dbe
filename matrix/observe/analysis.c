#include "matrix/observe/analysis.h"

#include "matrix/observe/ends.h"
#include "matrix/report/render.h"

#include <inttypes.h>
#include <pcap/pcap.h>

void report_capture(Report *report, const char *name, const TrackerCounts *counts,
                    uint64_t dropped) {
    const struct {
        const char *member;
        uint64_t count;
        const char *notice;
    } figures[] = {
        {"packets", counts->packets},
        {"dropped", dropped, "dropped by the capture itself, which is no fault of the network"},
        {"cut", counts->kinds[PACKET_CUT], "cut too short to read; raise the snapshot length"},
        {"invalid", counts->kinds[PACKET_INVALID], "malformed"},
        {"unknown_link", counts->kinds[PACKET_UNKNOWN_LINK], "of a link type that is not read"},
    };
    json_t *facts =
        json_pack("{sosI}", "name", text_json(name), "evicted", (json_int_t)counts->evicted);
    FOREACH_STATIC (figure, figures) {
        json_object_set_new(facts, figure->member, json_integer((json_int_t)figure->count));
        if (figure->count && figure->notice)
            lines_add(&report->notices, "%s: %" PRIu64 " packet%s %s", name, figure->count,
                      figure->count == 1 ? " was" : "s were", figure->notice);
    }
    if (counts->evicted)
        lines_add(&report->notices,
                  "%s: over %d connections were open at once, so %" PRIu64
                  " were evicted and judged as they stood",
                  name, MOST_FLOWS, counts->evicted);
    if (!counts->kinds[PACKET_TCP])
        lines_add(&report->notices, "%s: no TCP among its %" PRIu64 " packet%s", name,
                  counts->packets, plural(counts->packets));
    if (!report->details)
        report->details = json_pack("{s[]}", "captures");
    json_array_append_new(json_object_get(report->details, "captures"), facts);
}

static int read_capture(Reader *reader, Tracker *tracker, Report *report, Error *error) {
    Frame frame;
    Packet packet;
    int result;
    while ((result = reader_next(reader, &frame, &report->notices, error)) > 0) {
        packet_decode(&frame, &packet);
        tracker_feed(tracker, &packet);
    }
    if (result < 0)
        return result;
    report->interrupted |= reader_stopped(reader);

    const TrackerCounts *counts = tracker_counts(tracker);
    if (counts->packets && counts->packets == counts->kinds[PACKET_UNKNOWN_LINK])
        return fail(error, EINVAL,
                    "%s has link type %u (%s), which whyconn does not read\n"
                    "Capture on an Ethernet link, or with \"tcpdump -i any\".",
                    reader_name(reader), counts->unknown_link,
                    pcap_datalink_val_to_description_or_dlt(counts->unknown_link));
    if (reader_dropped(reader))
        tracker_note_loss(tracker, LATEST_TIME);
    if (reader_end(reader) > counts->last)
        tracker_advance(tracker, reader_end(reader));
    tracker_finish(tracker);
    report_capture(report, reader_name(reader), counts, reader_dropped(reader));
    return 0;
}

static int analyze_one(Reader *reader, Report *report, Error *error) {
    AUTO_CLEAR(grouping_clear) Grouping grouping = {};
    grouping_open(&grouping);
    int result = read_capture(reader, grouping.tracker, report, error);
    if (result == 0)
        groups_report(&grouping.groups, report->role, report);
    return result;
}

static int analyze_two(Reader *const *readers, bool unfiltered, Report *report, Error *error) {
    AUTO(ends_free) Ends *ends = ends_new(unfiltered);
    for (size_t i = 0; i < 2; i++) {
        int result = read_capture(readers[i], ends_begin(ends), report, error);
        if (result < 0)
            return result;
        ends_complete(ends, reader_end(readers[i]), reader_dropped(readers[i]));
    }
    ends_report(ends, report->role, report);
    return 0;
}

int analyze_captures(Reader *const *readers, size_t count, bool unfiltered, Report *report,
                     Error *error) {
    for (size_t i = 0; i < count; i++) {
        int result = reader_start(readers[i], error);
        if (result < 0)
            return result;
    }
    text_set(&report->role, "%s%s%s", reader_name(readers[0]), count > 1 ? " and " : "",
             count > 1 ? reader_name(readers[1]) : "");
    int result = count > 1 ? analyze_two(readers, unfiltered, report, error)
                           : analyze_one(readers[0], report, error);
    report_conclude(report);
    return result;
}
