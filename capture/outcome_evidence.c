/* An outcome in the terms that the rules read. */
#include "capture/outcome.h"

#include <openssl/ssl.h>

static const char *version_name(uint16_t version) {
    static const char *const names[] = {"SSLv3", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"};
    if (version < SSL3_VERSION)
        return nullptr;
    /* Higher numbers were drafts of TLS 1.3. */
    return names[(version < TLS1_3_VERSION ? version : TLS1_3_VERSION) - SSL3_VERSION];
}

static Certificate *certificate_copy(const Certificate *from) {
    Certificate *to = memcpy(NEW(Certificate), from, sizeof *from);
    to->subject = xstrdup(from->subject);
    to->issuer = xstrdup(from->issuer);
    to->names = (Lines){};
    lines_merge(&to->names, &from->names);
    return to;
}

static void fill_attempt(const Outcome *outcome, Attempt *attempt) {
    const Signature *signature = &outcome->signature;
    *attempt = (Attempt){
        .local = outcome->client,
        .peer = outcome->server,
        .wall = outcome->first,
        .stage = signature->stage,
        .ending = signature->ending,
        .entered =
            1U << STAGE_TCP | (unsigned)signature->tunnel << STAGE_PROXY | 1U << signature->stage,
        .icmp = outcome->icmp,
        .tcp = {.syn_retransmits = outcome->syns ? outcome->syns - 1U : 0,
                .sent = outcome->sent,
                .received = outcome->received},
        .tls = {.version = version_name(outcome->version),
                .received = outcome->received,
                .alert = signature->alert,
                .certificate_requested = signature->certificate_requested,
                .certificate_sent = signature->certificate_sent,
                .server = outcome->leaf ? certificate_copy(outcome->leaf) : nullptr},
        .http = {.status = signature->stage == STAGE_HEALTH ? outcome->http_status : 0},
    };
    attempt->times[attempt->stage] = outcome->answer_time;
    attempt->times[STAGE_TCP] = outcome->connect_time;
    if (attempt->ending == ENDING_GARBLED)
        buffer_add(&attempt->reply, outcome->reply, outcome->reply_size);
    if (attempt->ending == ENDING_GARBLED && attempt->stage == STAGE_HEALTH)
        attempt->detail = xstrdup("the client speaks plain HTTP, and the server answers in TLS");
    if (attempt->ending == ENDING_DENIED)
        attempt->detail = text_format("HTTP %u", signature->http_status);
}

void outcome_evidence(const Outcome *outcome, Evidence *evidence) {
    const Signature *signature = &outcome->signature;
    evidence->peer = outcome->server;
    fill_attempt(outcome, ARRAY_ADD(&evidence->attempts));
    evidence->wire = NEW(WireFacts);
    *evidence->wire = (WireFacts){
        .reset_ttl = outcome->reset_ttl,
        .genuine_ttl = outcome->genuine_ttl,
        .course = signature->course,
        .culprit = signature->culprit,
        .fate = signature->fate,
        .fate_certain = signature->fate_certain,
        .syns = outcome->syns,
        .arrived = signature->arrived,
        .undelivered_size = outcome->undelivered_size,
        .too_large = signature->too_large,
        .client = address_with_port(&outcome->client, 0),
    };
}
