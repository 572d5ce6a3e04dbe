#include "matrix/watch/history.h"

#include "matrix/report/render.h"

enum {
    /* A name's addresses may change for ever. */
    MOST_GONE = 32,
};

/* The origin is no part of it, since a process that restarts has another. */
static char *key_of(const Path *path, const Address *peer) {
    const Credential *credential = path->credential;
    AUTO_FREE char *url = url_text(&path->url);
    const char *parts[] = {kind_name(path->kind),
                           url,
                           path->component,
                           path->server_name,
                           path->proxy.url.host,
                           credential ? credential->ca_source : nullptr,
                           credential ? credential->certificate_source : nullptr};
    Buffer key = {};
    FOREACH_STATIC (part, parts)
        buffer_format(&key, "%s\n", *part ? *part : "");
    buffer_format(&key, "%s", peer->family ? address_text(peer).text : "");
    return key.data;
}

Track *history_track(History *history, const Path *path, const Address *peer, uint64_t round) {
    AUTO_FREE char *key = key_of(path, peer);
    void **slot = map_text_slot(&history->by_key, key);
    if (!*slot) {
        Track *added = *slot = ARRAY_PUSH(&history->tracks, NEW(Track));
        added->key = TAKE(key);
        added->peer = *peer;
    }
    Track *track = *slot;
    track->named_in = round > track->named_in ? round : track->named_in;
    return track;
}

static void track_free(Track *track) {
    free(track->key);
    row_clear(&track->row);
    row_clear(&track->outage.row);
    inquest_close(&track->inquest);
    free(track);
}

static bool in_outage(const Track *track) {
    return track->outage.row.target;
}

static void remember(History *history, Outage outage) {
    ARRAY_PUSH(&history->ended, outage);
    if (history->ended.count <= history->most_outages)
        return;
    row_clear(&history->ended.items[0].row);
    memmove(history->ended.items, history->ended.items + 1, --history->ended.count * sizeof outage);
    history->forgotten_outages++;
}

/* Returns the outage that has ended, if there was one. */
static json_t *rise(History *history, Track *track) {
    json_t *ended = nullptr;
    if (in_outage(track)) {
        track->outage.ended = true;
        if (track->answered)
            track->outage.length = track->answered - track->fell;
        else
            track->outage.abandoned = true;
        ended = outage_json(&track->outage, &history->deadline);
        remember(history, track->outage);
    }
    track->outage = (Outage){};
    track->down = false;
    track->answered = 0;
    inquest_close(&track->inquest);
    return ended;
}

/* An outage is named after what began it, as soon as that is known. A server's requests fail for
 * some seconds before it can say why, as etcd's do until it misses its leader. */
static bool renames(Cause now, Cause known) {
    if (known == CAUSE_HTTP_ERROR || known == CAUSE_REQUEST_UNANSWERED)
        return cause_info(now)->group == GROUP_CONTROL_PLANE;
    return !known ||
           (now != CAUSE_UNKNOWN && (known == CAUSE_UNKNOWN || known == CAUSE_INTERMITTENT));
}

static void fall(Track *track, const Sample *sample, const Row *row) {
    Outage *outage = &track->outage;
    track->down = true;
    track->answered = 0;
    if (row->verdict.status != STATUS_FAILED)
        return;
    if (!in_outage(track)) {
        track->fell = sample->start;
        track->outages++;
        *outage = (Outage){.wall = sample->wall, .began_earlier = !track->rounds};
    }
    outage->length = sample->start - track->fell;
    if (renames(row->verdict.cause, outage->row.verdict.cause)) {
        row_clear(&outage->row);
        outage->row = row_copy(row);
    }
}

/* A connection that begins in an outage may outlast it, by sending again or by waiting. The outage
 * is over with the first answer, so it is certain to be over once no later round can have had an
 * earlier one. */
static bool recovers(const History *history, Track *track, usec_t start, usec_t time) {
    if (!track->answered || start + time < track->answered)
        track->answered = start + time;
    return track->answered <= start + history->interval;
}

static void announce(const History *history, const Track *track, const Row *row, usec_t wall,
                     json_t *ended) {
    const Verdict *before = &track->row.verdict, *now = &row->verdict;
    bool same = track->row.target && before->status == now->status && before->cause == now->cause;
    if (!history->changed || (same && !ended))
        return;
    AUTO(json_decref) json_t *path = row_json(row);
    AUTO(json_decref) json_t *change =
        must(json_pack("{ss so}", "event", "change", "time", moment_json(wall)));
    json_object_update(change, path);
    json_object_set_new(change, "next", lines_json(&now->next));
    if (track->row.target)
        json_object_set_new(change, "previous",
                            json_pack("{ss ss?}", "status", status_name(before->status), "cause",
                                      cause_info(before->cause)->code));
    if (ended)
        json_object_set(change, "outage", ended);
    history->changed(history->user, change);
}

/* Whether the sample worked, but began while the path was still down. */
static bool outlasts_outage(History *history, Track *track, const Sample *sample, const Row *row,
                            json_t **ended) {
    if (track->answered && track->answered <= sample->start)
        *ended = rise(history, track);
    if (!track->down || sample->failed)
        return false;
    if (!recovers(history, track, sample->start, sample->time) && row->verdict.cause)
        return true;
    *ended = rise(history, track);
    return false;
}

static void record(History *history, Track *track, const Sample *sample, Row *row) {
    AUTO(json_decref) json_t *ended = nullptr;
    bool late = outlasts_outage(history, track, sample, row, &ended);
    inquest_weigh(&track->inquest, sample, row);
    if (sample->failed) {
        fall(track, sample, row);
    } else if (late) {
        row_clear(row);
        *row = row_copy(&track->row);
    } else {
        latency_add(&track->latency, sample->time);
    }
    track->rounds++;
    track->connections += sample->connections;
    track->lost += late ? sample->connections : sample->lost;
    if (row->verdict.status > history->worst)
        history->worst = row->verdict.status;
    announce(history, track, row, sample->wall, ended);
    row_clear(&track->row);
    track->row = row_copy(row);
}

/* While a name does not resolve, its path has a track with no address. Returns that track. */
static Track *unresolved_twin(const History *history, const Track *track) {
    size_t stem = (size_t)(strrchr(track->key, '\n') + 1 - track->key);
    return track->peer.family ? map_get(&history->by_key, track->key, stem) : nullptr;
}

static void note_resolved(History *history, const Reading *reading, const Row *row) {
    Track *twin = unresolved_twin(history, reading->track);
    if (twin && twin->down &&
        !recovers(history, twin, reading->sample.start, row->timings[STAGE_DNS]))
        twin->seen_in = reading->sample.round;
}

static void leave(History *history, Track *track, usec_t wall) {
    AUTO(json_decref) json_t *ended = rise(history, track);
    AUTO_CLEAR(row_clear) Row row = row_copy(&track->row);
    verdict_clear(&row.verdict);
    row.verdict = (Verdict){
        .status = STATUS_SKIPPED,
        .summary = xstrdup(track->peer.family ? "no longer probed" : "no longer unresolved")};
    row.entered = row.passed = 0;
    lines_clear(&row.ladder);
    announce(history, track, &row, wall, ended);
    row_clear(&track->row);
    track->row = row_copy(&row);
    track->gone = true;
}

static void retire_absent(History *history, usec_t wall) {
    size_t gone = 0, kept = 0, count = history->tracks.count;
    FOREACH (track, &history->tracks) {
        if ((*track)->rounds && !(*track)->gone && (*track)->seen_in < history->rounds)
            leave(history, *track, wall);
        gone += (*track)->gone;
    }
    FOREACH (entry, &history->tracks) {
        Track *track = *entry;
        bool unwanted = track->gone ? gone > MOST_GONE : !track->row.target;
        if (unwanted && track->named_in <= history->rounds) {
            gone -= track->gone;
            track_free(track);
        } else {
            history->tracks.items[kept++] = track;
        }
    }
    history->tracks.count = kept;
    if (kept == count)
        return;
    map_clear(&history->by_key);
    FOREACH (track, &history->tracks)
        *map_text_slot(&history->by_key, (*track)->key) = *track;
}

static void doubt_hosts(const History *history, const Map *hosts) {
    FOREACH (entry, &history->tracks) {
        Track *track = *entry;
        bool fresh = track->inquest.round == history->rounds;
        if (track->down && !fresh && map_get(hosts, track->peer.bytes, sizeof track->peer.bytes))
            inquest_doubt_host(&track->inquest);
    }
}

static void drop_cleared_rows(Report *report) {
    size_t kept = 0;
    FOREACH (row, &report->rows)
        if (row->target)
            report->rows.items[kept++] = *row;
    report->rows.count = kept;
}

void history_record(History *history, const Readings *readings, bool partial, Report *report) {
    if (!history->rounds++)
        history->began = report->time;
    AUTO_CLEAR(map_clear) Map changed_hosts = {};
    FOREACH (reading, readings) {
        Track *track = reading->track;
        Row *row = &report->rows.items[reading->row];
        bool was_down = track->down;
        if (track->seen_in == history->rounds) {
            row_clear(row);
            continue;
        }
        track->seen_in = history->rounds;
        track->gone = false;
        if (reading->sample.connections)
            record(history, track, &reading->sample, row);
        else if (!track->row.target)
            track->row = row_copy(row);
        if (track->down != was_down)
            *map_slot(&changed_hosts, track->peer.bytes, sizeof track->peer.bytes) = track;
        note_resolved(history, reading, row);
    }
    FOREACH (track, &history->tracks)
        inquest_round_over(&(*track)->inquest, history->rounds);
    doubt_hosts(history, &changed_hosts);
    if (!partial)
        retire_absent(history, report->time);
    drop_cleared_rows(report);
    report_conclude(report);
}

static int compare_starts(const void *left, const void *right) {
    const Outage *a = *(const Outage *const *)left, *b = *(const Outage *const *)right;
    if (a->wall != b->wall)
        return a->wall < b->wall ? -1 : 1;
    return strcmp(a->row.target, b->row.target);
}

Outages history_outages(const History *history) {
    Outages outages = {};
    FOREACH (outage, &history->ended)
        ARRAY_PUSH(&outages, outage);
    FOREACH (track, &history->tracks)
        if (in_outage(*track))
            ARRAY_PUSH(&outages, &(*track)->outage);
    ARRAY_SORT(&outages, compare_starts);
    return outages;
}

void history_clear(History *history) {
    FOREACH (track, &history->tracks)
        track_free(*track);
    FOREACH (outage, &history->ended)
        row_clear(&outage->row);
    ARRAY_CLEAR(&history->tracks);
    ARRAY_CLEAR(&history->ended);
    map_clear(&history->by_key);
    free(history->deadline.source);
    *history = (History){};
}
