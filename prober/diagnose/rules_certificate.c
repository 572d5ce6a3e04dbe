/* The server's certificate and our own. */
#include "prober/diagnose/rules.h"

#include <openssl/ssl.h>

static const char *trusted_source(const Case *c) {
    const Credential *credential = c->path->credential;
    return credential && credential->ca_source ? credential->ca_source : "the system's roots";
}

static const char *client_source(const Case *c) {
    const Credential *credential = c->path->credential;
    return credential && credential->certificate_source ? credential->certificate_source
                                                        : "the configuration";
}

static const char *file_on_disk(const Case *c, const Certificate *certificate) {
    if (c->node)
        FOREACH (component, &c->node->components)
            if (component->serving_certificate_file &&
                memcmp(component->serving_certificate_digest, certificate->digest,
                       sizeof certificate->digest) == 0)
                return component->serving_certificate_file;
    return nullptr;
}

static void state_dates(const Case *c, const Certificate *certificate, Verdict *verdict) {
    lines_add(&verdict->evidence, "%s is valid from %s to %s; this host's clock says %s",
              certificate->subject, time_text(certificate->not_before).text,
              time_text(certificate->not_after).text, time_text(c->attempt->wall).text);
    const char *file =
        certificate == c->evidence->client ? client_source(c) : file_on_disk(c, certificate);
    if (file)
        lines_add(&verdict->evidence, "it is the certificate in %s", file);
}

/* Returns whether the server's clock would accept the certificate that ours does not. */
static bool compare_clocks(const Case *c, const Certificate *certificate, Verdict *verdict) {
    usec_t date = c->attempt->http.date, skew = c->attempt->wall - date;
    if (!date) {
        lines_add(&verdict->unchecked, "whether the clocks agree: the server sent no Date header");
        return false;
    }
    if (llabs(skew) < MINUTE) {
        lines_add(&verdict->ruled_out, "a wrong clock here: the server's Date header agrees");
        return false;
    }
    lines_add(&verdict->evidence, "this host's clock is %s %s the server's Date header",
              duration_text(llabs(skew)).text, skew > 0 ? "ahead of" : "behind");
    return certificate_valid_at(certificate, date);
}

static void suggest_renewal(const Case *c, const Certificate *certificate, Verdict *verdict) {
    if (certificate == c->evidence->client)
        lines_add(&verdict->next, "renew the certificate in %s", client_source(c));
    else
        lines_add(&verdict->next, "renew %s on %s, and restart %s", certificate->subject,
                  c->path->url.host, service_title(c->path->service));
    if (c->path->service != SERVICE_OTHER)
        lines_add(&verdict->next, "with kubeadm, start from: kubeadm certs check-expiration");
}

static void outside_dates(const Case *c, const Certificate *certificate, Verdict *verdict) {
    bool ours = certificate == c->evidence->client;
    AUTO_FREE char *whose = ours
                                ? text_format("The client certificate %s", certificate->subject)
                                : text_format("The certificate of %s%s", c->peer.text,
                                              certificate == c->attempt->tls.server ? "" : "'s CA");
    usec_t now = c->attempt->wall;
    bool expired = now > certificate->not_after;
    if (expired)
        verdict_set(verdict, ours ? CAUSE_CLIENT_CERT_EXPIRED : CAUSE_CERT_EXPIRED, PROVEN,
                    "%s expired %s ago", whose, duration_text(now - certificate->not_after).text);
    else
        verdict_set(verdict, CAUSE_CERT_NOT_YET_VALID, PROVEN, "%s is not valid for another %s",
                    whose, duration_text(certificate->not_before - now).text);
    state_dates(c, certificate, verdict);
    if (compare_clocks(c, certificate, verdict) || !expired)
        lines_add(&verdict->next, "compare the clocks here and on %s first: timedatectl",
                  c->path->url.host);
    else
        suggest_renewal(c, certificate, verdict);
    verdict->subject =
        text_format("%s %lld", certificate->subject, (long long)certificate->not_after);
}

static void untrusted(const Case *c, Verdict *verdict) {
    const TlsFacts *tls = &c->attempt->tls;
    if (tls->trust == TRUST_OTHER_KEY) {
        verdict_set(verdict, CAUSE_CERT_CA_REPLACED, PROVEN,
                    "%s belongs to a rebuilt or different cluster", c->peer.text);
        lines_add(&verdict->evidence, "its CA has the name of the one in %s, but another key",
                  trusted_source(c));
        lines_add(&verdict->next, "check the address; if the CA was replaced, update %s",
                  trusted_source(c));
    } else {
        verdict_set(verdict, CAUSE_CERT_UNTRUSTED, PROVEN,
                    "The certificate of %s is not trusted; its issuer is %s", c->peer.text,
                    tls->server->issuer);
        lines_add(&verdict->evidence, "checked against %s: %s", trusted_source(c),
                  tls->trust_detail);
        lines_add(&verdict->next,
                  "if that issuer is a firewall or balancer, make it pass TLS "
                  "through; if it is the right one, trust it%s",
                  c->path->kind == KIND_CUSTOM ? " with --cacert" : "");
    }
    lines_add(&verdict->evidence, "the server presents %s, issued by %s on %s",
              tls->server->subject, tls->server->issuer, time_text(tls->server->not_before).text);
}

static void name_mismatch(const Case *c, Verdict *verdict) {
    const Certificate *server = c->attempt->tls.server;
    const char *name = path_verified_name(c->path);
    AUTO_FREE char *names = lines_join(&server->names, ", ");
    verdict_set(verdict, CAUSE_CERT_NAME_MISMATCH, PROVEN, "The certificate of %s is not for %s",
                c->peer.text, name);
    lines_add(&verdict->evidence, "the chain is good; %s is for: %s", server->subject,
              *names ? names : "no name at all (Go ignores the common name)");
    lines_add(&verdict->next, "add %s to the certificate%s, or dial one of its names", name,
              c->path->service == SERVICE_APISERVER ? " (kubeadm: apiServer.certSANs)" : "");
}

static bool alert_is_about_certificate(const TlsFacts *tls) {
    switch (tls->alert) {
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
    case SSL_AD_CERTIFICATE_REVOKED:
    case SSL_AD_CERTIFICATE_EXPIRED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_UNKNOWN_CA:
    case SSL_AD_CERTIFICATE_REQUIRED:
        return true;
    case SSL_AD_HANDSHAKE_FAILURE: /* TLS 1.2's word for a missing certificate */
        return !tls->certificate_sent;
    case SSL_AD_DECRYPT_ERROR: /* OpenSSL's word for a signature that its CA did not make */
        return tls->certificate_sent;
    default:
        return false;
    }
}

static void client_rejected(const Case *c, Verdict *verdict) {
    const Credential *credential = c->path->credential;
    const TlsFacts *tls = &c->attempt->tls;
    if (credential && credential->identity_unreadable && !tls->certificate_sent) {
        lines_add(&verdict->evidence, "the server answers, and asks for a client certificate");
        lines_add_once(&verdict->unchecked, "%s", credential->identity_unreadable);
        return;
    }
    verdict_set(verdict, CAUSE_CLIENT_CERT_REJECTED, PROVEN,
                tls->certificate_sent ? "%s rejects the client certificate"
                                      : "%s requires a client certificate, and none was given",
                c->peer.text);
    lines_add(&verdict->evidence, "it asked for a certificate, then sent alert %d (%s)", tls->alert,
              alert_name(tls->alert));
    const Certificate *client = c->evidence->client;
    if (client)
        lines_add(&verdict->evidence, "we presented %s, issued by %s, from %s", client->subject,
                  client->issuer, client_source(c));
    lines_add(&verdict->next, "present a certificate from the CA that %s trusts for clients%s",
              service_title(c->path->service),
              c->path->kind == KIND_CUSTOM ? ", with --cert and --key" : "");
}

static bool server_certificate(const Case *c, Verdict *verdict) {
    const TlsFacts *tls = &c->attempt->tls;
    if (!attempt_distrusts(c->attempt))
        return false;
    if (tls->trust != TRUST_VERIFIED)
        untrusted(c, verdict);
    else if (!certificate_valid_at(tls->server, c->attempt->wall))
        outside_dates(c, tls->server, verdict);
    else if (tls->expires)
        outside_dates(c, tls->expires, verdict);
    else
        name_mismatch(c, verdict);
    return true;
}

static bool client_certificate(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    const Certificate *client = c->evidence->client;
    if (!attempt->tls.certificate_requested)
        return false;
    bool alerted = attempt->ending == ENDING_ALERT && alert_is_about_certificate(&attempt->tls);
    bool refused = alerted || attempt->http.status == 401;
    if (client &&
        (attempt->wall > client->not_after || (refused && attempt->wall < client->not_before)))
        outside_dates(c, client, verdict);
    else if (alerted)
        client_rejected(c, verdict);
    else
        return false;
    return true;
}

bool rule_certificates(const Case *c, Verdict *verdict) {
    if (!server_certificate(c, verdict) && !client_certificate(c, verdict))
        return false;
    verdict->stage = STAGE_TLS;
    return true;
}

static bool expiring(const Case *c, const Certificate *certificate, Verdict *verdict) {
    usec_t left = certificate->not_after - c->attempt->wall;
    if (left < 0 || left >= 30 * DAY ||
        left >= (certificate->not_after - certificate->not_before) / 10)
        return false;
    verdict_set(verdict, CAUSE_CERT_EXPIRING, PROVEN, "The %s certificate %s expires in %s",
                certificate == c->evidence->client ? "client" : "server", certificate->subject,
                duration_text(left).text);
    verdict->stage = STAGE_TLS;
    verdict->subject =
        text_format("%s %lld", certificate->subject, (long long)certificate->not_after);
    state_dates(c, certificate, verdict);
    suggest_renewal(c, certificate, verdict);
    return true;
}

bool rule_expiring(const Case *c, Verdict *verdict) {
    const TlsFacts *tls = &c->attempt->tls;
    if (!attempt_works(c->attempt))
        return false;
    return (tls->trust == TRUST_VERIFIED && expiring(c, tls->server, verdict)) ||
           (tls->certificate_sent && c->evidence->client &&
            expiring(c, c->evidence->client, verdict));
}
