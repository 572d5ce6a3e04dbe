/* After the connection stands: the TLS handshake, and the answer to the request. */
#include "prober/diagnose/rules.h"

#include <openssl/ssl.h>

enum {
    EXCERPT_SIZE = 120
};

const char *alert_name(int alert) {
    /* OpenSSL has no words for the alerts that came with TLS 1.3. */
    if (alert == SSL_AD_CERTIFICATE_REQUIRED)
        return "certificate required";
    if (alert == SSL_AD_MISSING_EXTENSION)
        return "missing extension";
    return SSL_alert_desc_string_long(alert);
}

/* The first line of someone's bytes, escaped. */
static char *excerpt(const Buffer *bytes) {
    size_t size = 0;
    while (size < bytes->size && size < EXCERPT_SIZE && bytes->data[size] != '\r' &&
           bytes->data[size] != '\n')
        size++;
    return text_escape(size ? bytes->data : "", size);
}

static const char *protocol_of(const Buffer *reply) {
    static const struct {
        const char *start, *name;
    } signs[] = {
        {"HTTP/", "plain HTTP"}, {"SSH-", "SSH"},     {"<", "plain HTTP"},
        {"220", "SMTP or FTP"},  {"-ERR", "Redis"},   {"PROXY ", "the PROXY protocol"},
        {"\x15\x03", "TLS"},     {"\x16\x03", "TLS"},
    };
    if (reply->size >= 9 && memcmp(reply->data, "\0\0", 2) == 0 &&
        (reply->data[3] == 4 || reply->data[3] == 7))
        return "HTTP/2 without TLS";
    FOREACH_STATIC (sign, signs)
        if (reply->size && text_after(reply->data, sign->start))
            return sign->name;
    return "an unknown protocol";
}

static void state_reply(const Case *c, Verdict *verdict) {
    AUTO_FREE char *start = excerpt(&c->attempt->reply);
    if (*start)
        lines_add(&verdict->evidence, "the reply begins: %s", start);
    lines_add(&verdict->next, "check the port and the scheme, and what listens on %s",
              c->peer.text);
}

static bool not_tls(const Case *c, Verdict *verdict) {
    const char *protocol = protocol_of(&c->attempt->reply);
    /* It is TLS, and OpenSSL objects to it: that is no cause in the table. */
    if (!c->attempt->reply.size || text_equal(protocol, "TLS"))
        return false;
    verdict_set(verdict, CAUSE_NOT_TLS, PROVEN, "%s answers in %s, not TLS", c->peer.text,
                protocol);
    state_reply(c, verdict);
    return true;
}

static void alerted(const Case *c, Verdict *verdict) {
    int alert = c->attempt->tls.alert;
    verdict_set(verdict, CAUSE_TLS_ALERT, PROVEN, "%s ends the handshake with TLS alert %d (%s)",
                c->peer.text, alert, alert_name(alert));
    verdict->stage = STAGE_TLS;
    lines_add(&verdict->evidence, "the alert came back, so the network carries both directions");
    if (alert == SSL_AD_INTERNAL_ERROR &&
        (c->path->service == SERVICE_KUBELET || c->evidence->peer.port == 10250)) {
        lines_add(&verdict->evidence, "a kubelet sends this when it has no serving certificate");
        lines_add(&verdict->next, "approve the node's pending request: kubectl get csr");
    }
    if (alert == SSL_AD_PROTOCOL_VERSION)
        lines_add(&verdict->evidence, "like Go, whyconn offers TLS 1.2 and 1.3 only");
    suggest_server_log(c, verdict);
}

static void closed(const Case *c, Verdict *verdict) {
    verdict_set(verdict, CAUSE_HANDSHAKE_CLOSED, PROVEN,
                "%s accepts the connection and closes it without a TLS answer", c->peer.text);
    lines_add(&verdict->evidence, "%s came %s after the ClientHello, and no TLS byte",
              c->attempt->ending == ENDING_EOF ? "EOF" : "a RST",
              duration_text(c->attempt->times[STAGE_TLS]).text);
    lines_add(&verdict->next,
              "if %s is a balancer or a port forward, it probably has no live "
              "backend: check them, and probe each directly",
              c->peer.text);
}

static void stalled(const Case *c, Verdict *verdict) {
    verdict_set(verdict, CAUSE_HANDSHAKE_STALLED, LIKELY,
                "%s accepts the connection and never answers the ClientHello", c->peer.text);
    lines_add(&verdict->evidence, "its kernel acknowledged the ClientHello; nothing followed in %s",
              duration_text(c->attempt->times[STAGE_TLS]).text);
    lines_add(&verdict->next,
              "on %s, see whether %s is frozen or starved of CPU or memory; if "
              "that is a balancer, check its backends",
              c->host.text, service_title(c->path->service));
}

static bool was_closed(const Attempt *attempt) {
    return attempt->ending == ENDING_EOF || attempt->ending == ENDING_RESET;
}

bool rule_handshake(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    if (attempt->ending == ENDING_ALERT) {
        alerted(c, verdict);
        return true;
    }
    if (attempt->stage != STAGE_TLS)
        return false;
    if (attempt->ending == ENDING_GARBLED)
        return not_tls(c, verdict);
    if (attempt->tls.received)
        return false;
    if (was_closed(attempt))
        closed(c, verdict);
    else if (attempt->ending == ENDING_TIMEOUT && !attempt->tcp.unacknowledged)
        stalled(c, verdict);
    else
        return false;
    return true;
}

static bool unanswered(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    TimeText waited = duration_text(attempt->times[STAGE_HEALTH]);
    const char *what = attempt->http.status ? "finish its answer" : "answer the request";
    if (attempt->ending == ENDING_GARBLED) {
        verdict_set(verdict, CAUSE_REQUEST_UNANSWERED, PROVEN, "%s gives no valid HTTP answer",
                    c->peer.text);
        lines_add(&verdict->evidence, "%s", attempt->detail ? attempt->detail : "it is garbled");
        state_reply(c, verdict);
        return true;
    }
    if (!was_closed(attempt) && (attempt->ending != ENDING_TIMEOUT || attempt->tcp.unacknowledged))
        return false;
    verdict_set(verdict, CAUSE_REQUEST_UNANSWERED, LIKELY, "%s does not %s", c->peer.text, what);
    lines_add(&verdict->evidence, "%s, and after %s the server %s",
              attempt->tls.version ? "TLS works" : "TCP works", waited.text,
              was_closed(attempt) ? "closed the connection" : "was still silent");
    suggest_server_log(c, verdict);
    return true;
}

static bool wrong_destination(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    if (attempt->tcp.unacknowledged && attempt->ending == ENDING_TIMEOUT)
        return false;
    verdict_set(verdict, CAUSE_WRONG_DESTINATION, attempt->reply.size ? PROVEN : LIKELY,
                "Something answers at %s, but it does not lead to this node", c->peer.text);
    AUTO_FREE char *start = excerpt(&attempt->reply);
    lines_add(&verdict->evidence,
              "the connection stands, and in place of our token's answer came %s",
              *start                ? start
              : was_closed(attempt) ? "its end"
                                    : "nothing");
    lines_add(&verdict->next,
              "check that %s is this node's, and where its balancer or NAT rule sends port %u",
              c->host.text, c->evidence->peer.port);
    return true;
}

static void credential_rejected(const Case *c, Verdict *verdict) {
    const Certificate *client = c->evidence->client;
    verdict_set(verdict, CAUSE_CREDENTIAL_REJECTED, PROVEN,
                "%s rejects the credential; it is not the network", c->peer.text);
    if (c->attempt->http.token_sent)
        lines_add(&verdict->evidence, "it answered 401 to the token");
    if (c->attempt->tls.certificate_sent && client)
        lines_add(&verdict->evidence, "it answered 401 to the certificate %s, issued by %s",
                  client->subject, client->issuer);
    lines_add(&verdict->next, "check that the credential of %s is current and from this cluster",
              c->path->origin);
}

bool rule_answer(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    if (attempt->stage != STAGE_HEALTH || !attempt_failed(attempt))
        return false;
    if (c->path->challenge)
        return wrong_destination(c, verdict);
    if (attempt->ending != ENDING_DONE)
        return unanswered(c, verdict);
    if (attempt->http.status == 401) {
        credential_rejected(c, verdict);
        return true;
    }
    AUTO_FREE char *body = excerpt(&attempt->http.body);
    verdict_set(verdict, CAUSE_HTTP_ERROR, PROVEN, "%s answers HTTP %d; the path to it works",
                c->peer.text, attempt->http.status);
    lines_add(&verdict->evidence, "HTTP %d after %s%s%s", attempt->http.status,
              duration_text(attempt->times[STAGE_HEALTH]).text, *body ? ": " : "", body);
    suggest_server_log(c, verdict);
    return true;
}

void remark_exchange(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    const Credential *credential = c->path->credential;
    int status = attempt->http.status;
    if (attempt_works(attempt) && status >= 300)
        lines_add(&verdict->evidence, "HTTP %d is an answer, so the path works", status);
    if (attempt->stage == STAGE_TLS && attempt->tls.received && verdict->cause == CAUSE_UNKNOWN)
        lines_add(&verdict->evidence, "the handshake %s after %zu bytes from the server",
                  was_closed(attempt) ? "was closed" : "stopped", attempt->tls.received);
    if (!credential)
        return;
    if (credential->ca_unreadable)
        lines_add_once(&verdict->unchecked, "%s", credential->ca_unreadable);
    if (credential->identity_unreadable)
        lines_add_once(&verdict->unchecked, "%s", credential->identity_unreadable);
    if (credential->token && status && !attempt->http.token_sent)
        lines_add(&verdict->unchecked, "the token: it goes only to a server that was verified");
}
