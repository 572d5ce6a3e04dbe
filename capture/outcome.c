/* A failure needs a packet that shows it: a RST, an alert, a retransmission, a close. Silence
 * counts only while the capture is known to have been listening. All else is incomplete. */
#include "capture/outcome.h"

/* Go's handshake deadline. */
constexpr usec_t LONG_SILENCE = 10 * SECOND;
/* A client that waited this long was kept waiting; one that left sooner than that never waited. */
constexpr usec_t PATIENT = 900 * MILLISECOND;
constexpr usec_t HASTY = 50 * MILLISECOND;

enum {
    LARGE_SEGMENT = 1000,
    LONGEST_BANNER = 1024,
    /* No handshake that fails takes as many turns. */
    LONG_CONVERSATION = 7,
    /* A TLS 1.3 Finished message in a record of its own, by its hash. */
    FINISHED_SHA256 = 53,
    FINISHED_SHA384 = 69,
};

typedef struct Reading {
    const Flow *flow;
    const Party *client, *server;
    const Speech *request, *response;
    usec_t silence;
    Outcome *outcome;
    Signature *signature;
} Reading;

static bool closed_by(const Flow *flow, End end) {
    return flow->closing && flow->closer == end;
}

static Course as_attempt(const Reading *r, Ending ending) {
    r->signature->ending = (uint8_t)ending;
    return COURSE_AS_ATTEMPT;
}

static Course as_closed(const Reading *r) {
    return as_attempt(r, r->flow->closed_by_reset ? ENDING_RESET : ENDING_EOF);
}

static bool is_whole(const Party *party, const Speech *speech) {
    const Stream *stream = &party->stream;
    return party->seen && !speech->lost &&
           offset_gap(stream->heard, stream->sent) <= party->sent_fin;
}

static bool has_gaps(const Reading *r) {
    return !is_whole(r->client, r->request) || !is_whole(r->server, r->response);
}

static Course with_gaps(const Reading *r) {
    return r->flow->turns >= LONG_CONVERSATION ? COURSE_COMPLETE : COURSE_HAS_GAPS;
}

static Course read_icmp(const Reading *r) {
    const IcmpFacts *icmp = &r->flow->icmp;
    if (icmp_meaning(icmp) == ICMP_MEANS_TIME_EXCEEDED && r->client->first_ttl < ORDINARY_TTL)
        return COURSE_AMBIGUOUS;
    r->signature->icmp_sender = icmp->sender;
    r->signature->icmp_type = icmp->type;
    r->signature->icmp_code = icmp->code;
    return as_attempt(r, ENDING_ICMP);
}

/* The client's own retransmissions prove that it had no answer, whatever the capture missed. */
static Course read_opening(const Reading *r) {
    const Flow *flow = r->flow;
    bool insisted = flow->syns >= 3 || (flow->syns == 2 && r->silence >= SECOND);
    if (r->server->sent_syn) {
        if (closed_by(flow, END_CLIENT))
            return COURSE_BARE;
        if (!r->client->seen)
            return COURSE_HAS_GAPS;
        return insisted && flow->syns_after_reply ? COURSE_REPLY_IGNORED : COURSE_ENDS_EARLY;
    }
    if (closed_by(flow, END_SERVER)) {
        r->outcome->reset_ttl = r->server->reset_ttl;
        r->signature->reset_hops = (uint8_t)(ttl_hops(r->server->reset_ttl) + 1);
        return as_attempt(r, ENDING_RESET);
    }
    if (icmp_meaning(&flow->icmp))
        return read_icmp(r);
    if (flow->closing)
        return COURSE_AMBIGUOUS;
    r->signature->arrived = insisted && flow->syn_came_in && !flow->syn_went_out;
    return insisted ? COURSE_SYN_UNANSWERED : COURSE_ENDS_EARLY;
}

uint8_t party_genuine_ttl(const Party *party) {
    unsigned hops = ttl_hops(party->reset_ttl);
    bool differs = party->reset_ttl && party->first_ttl && hops != ttl_hops(party->first_ttl) &&
                   hops != ttl_hops(party->last_ttl);
    return differs ? party->first_ttl : 0;
}

static void note_forged_reset(const Reading *r) {
    const Party *closer = &r->flow->ends[r->flow->closer];
    if (!r->flow->closed_by_reset)
        return;
    r->signature->culprit = r->flow->closer;
    r->outcome->reset_ttl = closer->reset_ttl;
    r->outcome->genuine_ttl = party_genuine_ttl(closer);
    r->signature->forged_reset = r->outcome->genuine_ttl;
}

/* The sender's side shows retransmissions, and the receiver's a hole that it never acknowledges. */
static bool note_undelivered(const Reading *r, End end, bool opening) {
    const Flow *flow = r->flow;
    const Party *sender = &flow->ends[end], *receiver = &flow->ends[other_end(end)];
    const Stream *stream = &sender->stream;
    if (!stream_outstanding(stream) || !sender->sent_syn || !receiver->sent_syn)
        return false;
    uint32_t hole = stream_hole(stream);
    bool gave_up = opening && end == END_SERVER && closed_by(flow, END_CLIENT) &&
                   flow->closed - flow->asked >= PATIENT;
    bool missed = hole && (gave_up || receiver->last_seen - stream->waiting_since >= PATIENT);
    if (!missed && stream->repeats < (opening ? 2 : 3))
        return false;
    uint32_t size = missed ? hole : stream->repeated_size;
    bool too_large = size >= LARGE_SEGMENT && (missed || stream->overtaken);
    /* The last words of a connection are often lost, to no harm. */
    if (!opening && !too_large && (flow->closing || missed))
        return false;
    r->outcome->undelivered_size = size;
    r->signature->too_large = too_large;
    r->signature->culprit = (uint8_t)end;
    r->signature->ending = ENDING_TIMEOUT;
    return true;
}

/* Under TLS 1.3 the client is done once it sends its flight, and the server may yet object. */
static Course read_sealed_end(const Reading *r) {
    const Dialogue *dialogue = &r->flow->dialogue;
    uint16_t first = r->request->first_sealed;
    if (first == FINISHED_SHA256 || first == FINISHED_SHA384)
        return COURSE_COMPLETE;
    if (dialogue->sealed_answer)
        return dialogue->answered_farewell || !r->flow->closing || r->response->lost ||
                       r->flow->closed - r->flow->answered > LONG_SILENCE
                   ? COURSE_AMBIGUOUS
                   : COURSE_SEALED_ALERT;
    if (r->response->lost || stream_has_gap(&r->server->stream))
        return with_gaps(r);
    if (r->server->sent_reset)
        return COURSE_AMBIGUOUS;
    return r->server->sent_fin ? COURSE_COMPLETE : COURSE_ENDS_EARLY;
}

static Course read_departure(const Reading *r) {
    const Flow *flow = r->flow;
    usec_t waited = flow->closed - flow->asked;
    if (flow->answered && flow->answered <= flow->closed) {
        /* The rest of the server's flight may be what it waited for. */
        bool owed = r->request->finished || r->response->expect == EXPECT_RECORD_BODY ||
                    !(r->response->certificate || r->response->first_sealed);
        return flow->closed - flow->answered > (owed ? HASTY : PATIENT) ? COURSE_ABANDONED
                                                                        : COURSE_CLIENT_LEFT;
    }
    r->outcome->answer_time = waited;
    r->outcome->received = 0;
    if (waited >= PATIENT && !stream_outstanding(&r->client->stream))
        return as_attempt(r, ENDING_TIMEOUT);
    return waited <= HASTY ? COURSE_CLIENT_LEFT : COURSE_ABANDONED;
}

static Course read_alerts(const Reading *r) {
    if (r->request->fatal || !r->response->fatal) {
        r->signature->alert = r->request->alert;
        return COURSE_CLIENT_ALERT;
    }
    r->signature->alert = r->response->alert;
    r->signature->certificate_requested = r->response->certificate_request;
    r->signature->certificate_sent = r->request->certificate;
    return as_attempt(r, ENDING_ALERT);
}

static Course read_handshake(const Reading *r) {
    const Flow *flow = r->flow;
    bool sealed = r->request->first_sealed && !r->request->finished;
    if (r->request->fatal || r->response->fatal ||
        (sealed && r->request->first_sealed == SEALED_ALERT_SIZE))
        return read_alerts(r);
    if (r->response->language > LANGUAGE_TLS)
        return as_attempt(r, ENDING_GARBLED);
    if (sealed)
        return read_sealed_end(r);
    if (has_gaps(r))
        return with_gaps(r);
    note_forged_reset(r);
    if (closed_by(flow, END_SERVER) || r->signature->forged_reset)
        return as_closed(r);
    if (flow->closing)
        return read_departure(r);
    if (r->server->stream.spoke || stream_outstanding(&r->client->stream) ||
        r->silence < LONG_SILENCE)
        return COURSE_ENDS_EARLY;
    r->outcome->answer_time = r->silence;
    return as_attempt(r, ENDING_TIMEOUT);
}

static Course read_http(const Reading *r) {
    if (r->response->http_status >= 500) {
        r->signature->http_status = r->response->http_status;
        return as_attempt(r, ENDING_DONE);
    }
    if (r->response->http_status)
        return COURSE_COMPLETE;
    if (r->response->language == LANGUAGE_TLS)
        return as_attempt(r, ENDING_GARBLED);
    if (has_gaps(r))
        return with_gaps(r);
    if (closed_by(r->flow, END_SERVER) && !r->server->stream.spoke)
        return as_closed(r);
    return r->flow->closing ? COURSE_AMBIGUOUS : COURSE_ENDS_EARLY;
}

static Course read_tunnel(const Reading *r) {
    /* After a 407 the client may try again on the same connection. */
    if (r->response->http_status >= 300 && r->flow->turns <= 2) {
        r->signature->http_status = r->response->http_status;
        return as_attempt(r, ENDING_DENIED);
    }
    if (has_gaps(r) || r->server->stream.spoke)
        return with_gaps(r);
    return closed_by(r->flow, END_SERVER) ? as_closed(r) : COURSE_ENDS_EARLY;
}

static bool header_refused(const Reading *r) {
    /* unexpected_message, record_overflow, decode_error and protocol_version */
    static const uint8_t unreadable[] = {10, 22, 50, 70};
    if (!r->request->proxy_header || r->request->language > LANGUAGE_TLS || r->response->hello)
        return false;
    if (r->response->fatal)
        return memchr(unreadable, r->response->alert, sizeof unreadable);
    if (r->response->http_status)
        return r->response->http_status == 400 && r->request->hello;
    return closed_by(r->flow, END_SERVER) && !r->server->stream.spoke && !has_gaps(r) &&
           r->flow->closed - r->flow->asked < PATIENT;
}

static Course read_other(const Reading *r) {
    const Stream *request = &r->client->stream, *response = &r->server->stream;
    bool header_only = r->request->proxy_header && !r->request->opening_size && !has_gaps(r);
    if ((!request->spoke || header_only) && closed_by(r->flow, END_CLIENT) &&
        response->sent < LONGEST_BANNER)
        return COURSE_BARE;
    if (request->spoke && !r->request->language && has_gaps(r))
        return with_gaps(r);
    if (response->spoke || (request->spoke && closed_by(r->flow, END_CLIENT)))
        return COURSE_COMPLETE;
    return r->flow->closing ? COURSE_AMBIGUOUS : COURSE_ENDS_EARLY;
}

static Stage stage_reached(const Reading *r) {
    if (r->request->tunnel && !r->response->tunnel && !r->request->hello)
        return STAGE_PROXY;
    if (r->request->hello)
        return STAGE_TLS;
    return r->request->language == LANGUAGE_HTTP ? STAGE_HEALTH : STAGE_TCP;
}

static Course read_course(const Reading *r) {
    const Flow *flow = r->flow;
    r->signature->stage = STAGE_TCP;
    if (flow->midstream)
        return r->client->seen && r->server->seen &&
                       (r->client->stream.acknowledged > 1 || r->server->stream.acknowledged > 1)
                   ? COURSE_RUNNING
                   : COURSE_STARTS_LATE;
    if (!flow->established)
        return read_opening(r);

    Stage stage = stage_reached(r);
    r->signature->stage = (uint8_t)stage;
    r->signature->tunnel = r->request->tunnel;
    bool secured = dialogue_secured(&flow->dialogue);
    bool opening =
        !secured && !r->request->first_sealed && flow->turns <= 2 + 2 * r->request->tunnel;
    if (note_undelivered(r, END_CLIENT, opening) || note_undelivered(r, END_SERVER, opening))
        return COURSE_UNDELIVERED;
    if (secured)
        return COURSE_COMPLETE;
    if (header_refused(r)) {
        r->signature->stage = STAGE_TLS;
        return COURSE_HEADER_REFUSED;
    }
    return stage == STAGE_PROXY    ? read_tunnel(r)
           : stage == STAGE_TLS    ? read_handshake(r)
           : stage == STAGE_HEALTH ? read_http(r)
                                   : read_other(r);
}

static usec_t between(usec_t from, usec_t to) {
    return from && to > from ? to - from : 0;
}

static void copy_facts(const Flow *flow, Outcome *outcome) {
    const Dialogue *dialogue = &flow->dialogue;
    const Speech *response = &dialogue->ends[END_SERVER];
    *outcome = (Outcome){
        .client = flow->ends[END_CLIENT].address,
        .server = flow->ends[END_SERVER].address,
        .first = flow->first,
        .last = flow->last,
        .connect_time = between(flow->last_syn, flow->accepted),
        .answer_time = between(flow->asked, flow->answered ? flow->answered : flow->closed),
        .language = dialogue->ends[END_CLIENT].language,
        .syns = flow->syns,
        .version = dialogue->version,
        .http_status = response->http_status,
        .sent = flow->ends[END_CLIENT].stream.sent,
        .received = response->opening_size ? response->offset : 0,
        .reply_size = response->opening_size,
        .server_name = dialogue->server_name,
        .leaf = glossary_describe(dialogue->leaf),
        .ladder = flow->ladder,
        .icmp = flow->icmp,
    };
    memcpy(outcome->reply, response->opening, sizeof outcome->reply);
}

void outcome_of(const Flow *flow, usec_t silence, Outcome *outcome) {
    copy_facts(flow, outcome);
    Signature *signature = &outcome->signature;
    Reading reading = {.flow = flow,
                       .client = &flow->ends[END_CLIENT],
                       .server = &flow->ends[END_SERVER],
                       .request = &flow->dialogue.ends[END_CLIENT],
                       .response = &flow->dialogue.ends[END_SERVER],
                       .silence = silence,
                       .outcome = outcome,
                       .signature = signature};
    Course course = read_course(&reading);
    signature->course = (uint8_t)course;
    signature->certificate_stale =
        outcome->leaf && !certificate_valid_at(outcome->leaf, flow->first);
    signature->answered = course_failed(course) && outcome->received;
    signature->syn_repeated = course == COURSE_COMPLETE && flow->syns > 1;
    if (course <= COURSE_RUNNING)
        signature->ending = ENDING_DONE;
    else if (course_failed(course) && !signature->ending)
        signature->ending = signature->stage == STAGE_TCP ? ENDING_TIMEOUT : ENDING_EOF;
}
