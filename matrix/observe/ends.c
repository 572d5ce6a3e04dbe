#include "matrix/observe/ends.h"

#include "matrix/observe/fate.h"
#include "matrix/observe/period.h"

#include <sys/param.h>

enum {
    MOST_FAILURES = 32768,
    /* A filter seldom lists as many ports. */
    MANY_PORTS = 3,
};

/* A failed connection, kept until both captures are read. */
typedef struct Failure {
    Outcome outcome;
    Sighting sighting;
} Failure;

typedef struct Source {
    Ends *ends;
    Tracker *tracker;
    View view;
    unsigned port_count;
    ARRAY(Failure) failures;
} Source;

struct Ends {
    Source sources[2];
    size_t begun;
    bool unfiltered;
    Groups groups;
};

Ends *ends_new(bool unfiltered) {
    Ends *ends = NEW(Ends);
    ends->unfiltered = unfiltered;
    return ends;
}

static void note_flow(const Flow *flow, const Outcome *outcome, void *user) {
    Source *source = user, *first = &source->ends->sources[0];
    Sighting sighting = sighting_of(flow, outcome);
    sightings_add(&source->view.sightings, &sighting);
    source->port_count += !source->view.ports[outcome->server.port];
    source->view.ports[outcome->server.port] = true;
    if (course_failed(sighting.course) && source->failures.count < MOST_FAILURES)
        ARRAY_PUSH(&source->failures, ((Failure){*outcome, sighting}));
    else if (source == first || !sightings_find(&first->view.sightings, &sighting, 0))
        groups_add(&source->ends->groups, outcome, tracker_voices(source->tracker));
}

Tracker *ends_begin(Ends *ends) {
    Source *source = &ends->sources[ends->begun++];
    source->ends = ends;
    return source->tracker = tracker_new(note_flow, source);
}

void ends_complete(Ends *ends, usec_t end, uint64_t dropped) {
    Source *source = &ends->sources[ends->begun - 1];
    const TrackerCounts *counts = tracker_counts(source->tracker);
    View *view = &source->view;
    sightings_index(&view->sightings);
    view->first = counts->first;
    view->last = MAX(counts->last, end);
    view->lossy = dropped;
    view->unfiltered = ends->unfiltered;
    view->varied = counts->kinds[PACKET_OTHER] || source->port_count >= MANY_PORTS;
}

/* How far the second clock is ahead: the median over the connections whose SYNs both saw.
 * Returns how many there are. */
static size_t compare_clocks(const View *first, const View *second, usec_t *offset) {
    ARRAY(usec_t) offsets = {};
    FOREACH (own, &first->sightings.all) {
        const Sighting *other = sightings_find(&second->sightings, own, 0);
        if (other && sightings_are_twins(own, other))
            ARRAY_PUSH(&offsets, other->first - own->first);
    }
    size_t count = offsets.count;
    *offset = count ? sort_for_median(offsets.items, count) : 0;
    ARRAY_CLEAR(&offsets);
    return count;
}

static void settle_failures(Ends *ends, Source *source, Comparison *comparison) {
    FOREACH (failure, &source->failures)
        comparison_ask(comparison, &failure->sighting);
    comparison_survey(comparison);
    FOREACH (failure, &source->failures)
        if (comparison_settle(comparison, &failure->sighting, &failure->outcome.signature))
            groups_add(&ends->groups, &failure->outcome, tracker_voices(source->tracker));
    comparison_clear(comparison);
}

void ends_report(Ends *ends, const char *origin, Report *report) {
    Source *first = &ends->sources[0], *second = &ends->sources[1];
    usec_t offset;
    size_t common = compare_clocks(&first->view, &second->view, &offset);
    settle_failures(ends, first,
                    &(Comparison){.here = &first->view,
                                  .there = &second->view,
                                  .offset = offset,
                                  .timed = common,
                                  .here_is_first = true});
    settle_failures(
        ends, second,
        &(Comparison){
            .here = &second->view, .there = &first->view, .offset = -offset, .timed = common});
    groups_report(&ends->groups, origin, report);

    if (common)
        lines_add(&report->notices,
                  "the captures share %zu connection%s; by them the second "
                  "clock is %s %s",
                  common, plural(common), duration_text(llabs(offset)).text,
                  offset < 0 ? "behind" : "ahead");
    else
        lines_add(&report->notices, "the captures share no connection, so their clocks cannot be "
                                    "compared, and what one lacks proves nothing");
    if (first->view.sightings.overflowed || second->view.sightings.overflowed ||
        MAX(first->failures.count, second->failures.count) == MOST_FAILURES)
        lines_add(&report->notices,
                  "only %d connections of each capture, and %d failures, are "
                  "compared",
                  MOST_SIGHTINGS, MOST_FAILURES);
}

void ends_free(Ends *ends) {
    if (!ends)
        return;
    groups_clear(&ends->groups);
    FOREACH_STATIC (source, ends->sources) {
        tracker_free(source->tracker);
        sightings_clear(&source->view.sightings);
        ARRAY_CLEAR(&source->failures);
    }
    free(ends);
}
