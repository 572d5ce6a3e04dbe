/* Other programs' connections, where they go wrong in ways that a probe's cannot. */
#include "prober/diagnose/rules_wire.h"

#include <openssl/ssl.h>

typedef void Reading(const Case *c, const WireFacts *wire, Verdict *verdict);

AddressText client_text(const WireFacts *wire) {
    return wire->client.family ? address_text(&wire->client) : (AddressText){"a client"};
}

static void suggest_both_ends(Verdict *verdict) {
    lines_add(&verdict->next, "capture at both ends at once, then: "
                              "whyconn analyze CLIENT.pcap SERVER.pcap");
}

static void suggest_client_log(const WireFacts *wire, Verdict *verdict) {
    lines_add(&verdict->next, "read the log of the program on %s; check its CA and its timeout",
              client_text(wire).text);
}

static void bare(const Case *c, const WireFacts *wire, Verdict *verdict) {
    lines_add(&verdict->evidence, "the client connects and leaves without sending a byte");
    if (!wire->period)
        return;
    verdict_set(verdict, CAUSE_HEALTH_CHECK_NOISE, LIKELY,
                "%s checks the port %s every %s; that is harmless", client_text(wire).text,
                c->peer.text, duration_text(wire->period).text);
    lines_add(&verdict->evidence, "it does so at a steady period, as a balancer's TCP check does; "
                                  "a Go server logs each as \"TLS handshake error\"");
    lines_add(&verdict->next, "nothing; to quiet the log, make the check an HTTPS request%s",
              c->path->service == SERVICE_APISERVER ? " for /readyz" : "");
}

static void late_start(const Case *c, const WireFacts *wire, Verdict *verdict) {
    verdict_set(verdict, CAUSE_PACKET_LOSS, LIKELY, "SYNs to %s, or their answers, get lost",
                c->peer.text);
    verdict->stage = STAGE_TCP;
    lines_add(&verdict->evidence, "the connection worked after the client sent its SYN %u times",
              wire->syns);
    lines_add(&verdict->next,
              "on %s, look for a full accept queue (ss -ltn) and for drops on its "
              "links (ip -s link)",
              c->host.text);
}

static void complete(const Case *c, const WireFacts *wire, Verdict *verdict) {
    const TlsFacts *tls = &c->attempt->tls;
    if (wire->syns > 1)
        late_start(c, wire, verdict);
    if (c->attempt->stage != STAGE_TLS)
        return;
    lines_add(&verdict->evidence, "the %s handshake completes",
              tls->version ? tls->version : "TLS");
    lines_add(&verdict->unchecked, "what was said inside TLS");
}

static void running(const Case *c, const WireFacts *wire, Verdict *verdict) {
    lines_add(&verdict->evidence, "data flows and is acknowledged");
    lines_add(&verdict->unchecked, "the handshake: it was before the capture began");
}

static void incomplete(const Case *c, const WireFacts *wire, Verdict *verdict) {
    static const char *const reasons[] = {
        [COURSE_STARTS_LATE] = "the capture lacks the start of the connection",
        [COURSE_ENDS_EARLY] = "the capture lacks the end of the handshake",
        [COURSE_HAS_GAPS] = "the capture lacks packets, their payload, or one direction",
        [COURSE_AMBIGUOUS] = "these packets fit both a healthy connection and a failed one",
    };
    verdict->status = STATUS_UNKNOWN;
    lines_add(&verdict->unchecked, "the outcome: %s", reasons[wire->course]);
}

static void syn_unanswered(const Case *c, const WireFacts *wire, Verdict *verdict) {
    const HostVoice *voice = &wire->voice;
    bool alive = voice->other_port || voice->pinged;
    bool remote = !address_same_host(&c->attempt->local, &c->evidence->peer) &&
                  !address_is_loopback(&c->evidence->peer);
    if (alive && remote && !voice->same_port && !wire->arrived) {
        verdict_set(verdict, CAUSE_PORT_FILTERED, LIKELY,
                    "A security group or firewall drops TCP %u on the way to %s, or on that host",
                    c->evidence->peer.port, c->host.text);
        suggest_allowing(c, "on the way, or check that host's own firewall", verdict);
    } else {
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "SYNs to %s get no answer", c->peer.text);
    }
    lines_add(&verdict->evidence, "the client sent its SYN %u times, and nothing came back",
              wire->syns);
    if (wire->arrived)
        lines_add(&verdict->evidence, "they came in to the host that captured them, and did not "
                                      "leave it under these addresses");
    if (voice->same_port)
        lines_add(&verdict->evidence, "other connections to the same port were answered");
    else if (voice->other_port)
        lines_add(&verdict->evidence, "the same host answered on port %u", voice->other_port);
    else if (voice->pinged)
        lines_add(&verdict->evidence, "the same host answered a ping");
    if (!alive && !voice->same_port)
        lines_add(&verdict->next, "see whether the host is up at all: whyconn probe tcp://%s",
                  c->peer.text);
    suggest_both_ends(verdict);
}

static void reply_ignored(const Case *c, const WireFacts *wire, Verdict *verdict) {
    verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "%s answers, and the answers do not get to %s",
                c->peer.text, client_text(wire).text);
    lines_add(&verdict->evidence, "the client sent its SYN %u times, also after a SYN-ACK was seen",
              wire->syns);
    lines_add(&verdict->ruled_out, "the way to the server, and the server's listening");
    lines_add(&verdict->next,
              "check the way back, then the client's firewall and reverse-path "
              "filter; there, run: whyconn probe tcp://%s",
              c->peer.text);
}

static void undelivered(const Case *c, const WireFacts *wire, Verdict *verdict) {
    const char *way = wire->culprit == END_CLIENT ? "to" : "from";
    /* A filter that reads hellos drops a large one just as a narrow link does. */
    bool hello =
        wire->culprit == END_CLIENT && c->attempt->stage == STAGE_TLS && !c->attempt->tls.received;
    if (wire->too_large && !hello) {
        verdict_set(verdict, CAUSE_MTU_BLACKHOLE, LIKELY,
                    "Large packets %s %s vanish, and small ones pass", way, c->peer.text);
        lines_add(&verdict->next, "find the largest size that passes: whyconn probe %s",
                  c->peer.text);
    } else {
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "The connection opens, then %s %s %s is lost",
                    hello ? "the ClientHello" : "data", way, c->peer.text);
        lines_add(&verdict->next, "tell a narrow link from a filter: whyconn probe %s",
                  c->peer.text);
        suggest_both_ends(verdict);
    }
    lines_add(&verdict->evidence, "%u bytes were sent and never acknowledged",
              wire->undelivered_size);
}

static bool certificate_is_stale(const Attempt *attempt) {
    return attempt->tls.server && !certificate_valid_at(attempt->tls.server, attempt->wall);
}

static void client_left(const Case *c, const WireFacts *wire, Verdict *verdict) {
    verdict_set(verdict, CAUSE_CLIENT_ABORTED, PROVEN, "%s leaves %s in mid-handshake",
                client_text(wire).text, c->peer.text);
    lines_add(&verdict->evidence, "it sent a ClientHello, and closed %s",
              c->attempt->tls.received ? "after the server's answer" : "without waiting");
    suggest_client_log(wire, verdict);
}

static void abandoned(const Case *c, const WireFacts *wire, Verdict *verdict) {
    verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "%s gives up waiting for %s in mid-handshake",
                client_text(wire).text, c->peer.text);
    lines_add(&verdict->evidence, "it waited, then closed: the server is slow, its packets are "
                                  "lost, or the client's timeout is short");
    suggest_client_log(wire, verdict);
}

static void client_alert(const Case *c, const WireFacts *wire, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    int alert = attempt->tls.alert;
    if (alert == SSL_AD_CERTIFICATE_EXPIRED && certificate_is_stale(attempt) &&
        attempt->wall > attempt->tls.server->not_after) {
        verdict_set(verdict, CAUSE_CERT_EXPIRED, PROVEN, "The certificate of %s has expired",
                    c->peer.text);
        lines_add(&verdict->next, "renew it, and restart %s", service_title(c->path->service));
    } else {
        verdict_set(verdict, CAUSE_CLIENT_ABORTED, PROVEN, "%s breaks off its handshakes with %s",
                    client_text(wire).text, c->peer.text);
        suggest_client_log(wire, verdict);
    }
    if (alert)
        lines_add(&verdict->evidence, "the client sent fatal alert %d (%s)", alert,
                  alert_name(alert));
    else
        lines_add(&verdict->evidence, "the client answered the server's certificate with an "
                                      "encrypted alert: most often it does not trust it");
}

static void sealed_alert(const Case *c, const WireFacts *wire, Verdict *verdict) {
    verdict_set(verdict, CAUSE_CLIENT_CERT_REJECTED, LIKELY,
                "%s turns %s away when it should present a certificate", c->peer.text,
                client_text(wire).text);
    lines_add(&verdict->evidence, "the client's last flight holds more than its Finished message, "
                                  "and the server's only answer has the size of an alert");
    lines_add(&verdict->unchecked, "which alert it is: TLS 1.3 encrypts it");
    suggest_server_log(c, verdict);
}

static void header_refused(const Case *c, const WireFacts *wire, Verdict *verdict) {
    bool said_so = c->attempt->tls.received;
    verdict_set(verdict, CAUSE_PROXY_PROTOCOL_MISMATCH, said_so ? PROVEN : LIKELY,
                "%s sends a PROXY header to %s, which does not expect one", client_text(wire).text,
                c->peer.text);
    lines_add(&verdict->evidence, "after the header the server %s, without a ServerHello",
              said_so ? "reports an error" : "closes at once");
    if (!said_so)
        lines_add(&verdict->unchecked, "whether it is a balancer that takes the header, and "
                                       "closes because it has no backend");
    lines_add(&verdict->next, "on %s, turn the PROXY protocol off for this backend",
              client_text(wire).text);
}

bool judge_observed(const Case *c, const WireFacts *wire, Verdict *verdict) {
    static Reading *const readings[] = {
        [COURSE_COMPLETE] = complete,
        [COURSE_BARE] = bare,
        [COURSE_RUNNING] = running,
        [COURSE_STARTS_LATE] = incomplete,
        [COURSE_ENDS_EARLY] = incomplete,
        [COURSE_HAS_GAPS] = incomplete,
        [COURSE_AMBIGUOUS] = incomplete,
        [COURSE_SYN_UNANSWERED] = syn_unanswered,
        [COURSE_REPLY_IGNORED] = reply_ignored,
        [COURSE_UNDELIVERED] = undelivered,
        [COURSE_CLIENT_LEFT] = client_left,
        [COURSE_ABANDONED] = abandoned,
        [COURSE_CLIENT_ALERT] = client_alert,
        [COURSE_SEALED_ALERT] = sealed_alert,
        [COURSE_HEADER_REFUSED] = header_refused,
    };
    if (!readings[wire->course])
        return false;
    readings[wire->course](c, wire, verdict);
    /* Failures without a name are one finding only if they look alike. */
    if (verdict->cause == CAUSE_UNKNOWN)
        verdict->subject = text_format("%s %d", c->peer.text, wire->course);
    return true;
}

void remark_observed(const Case *c, const WireFacts *wire, Verdict *verdict) {
    const Certificate *leaf = c->attempt->tls.server;
    if (c->path->server_name)
        lines_add(&verdict->evidence, "the client asks for the name %s", c->path->server_name);
    if (certificate_is_stale(c->attempt))
        lines_add(&verdict->evidence, "the server presents %s, which %s %s", leaf->subject,
                  c->attempt->wall > leaf->not_after ? "expired on" : "is not valid before",
                  time_text(c->attempt->wall > leaf->not_after ? leaf->not_after : leaf->not_before)
                      .text);
    else if (leaf && verdict->cause)
        lines_add(&verdict->evidence, "the server presents %s, issued by %s", leaf->subject,
                  leaf->issuer);
    remark_both_ends(wire, verdict);
}
