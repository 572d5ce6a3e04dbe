#include "prober/evidence.h"

#include "prober/diagnose/experiments.h"
#include "prober/host/facts.h"
#include "prober/host/firewall/facts.h"
#include "prober/service.h"
#include "prober/wire.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

typedef struct IcmpKind {
    int family;
    uint8_t type, code;
    IcmpMeaning meaning;
    const char *name;
} IcmpKind;

static const IcmpKind icmp_kinds[] = {
    {AF_INET, ICMP_DEST_UNREACH, ICMP_NET_UNREACH, ICMP_MEANS_UNREACHABLE, "network unreachable"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_HOST_UNREACH, ICMP_MEANS_UNREACHABLE, "host unreachable"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_NET_UNKNOWN, ICMP_MEANS_UNREACHABLE, "network unknown"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_HOST_UNKNOWN, ICMP_MEANS_UNREACHABLE, "host unknown"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_PROT_UNREACH, ICMP_MEANS_PROHIBITED, "protocol unreachable"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_PORT_UNREACH, ICMP_MEANS_PORT_UNREACHABLE,
     "port unreachable"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_NET_ANO, ICMP_MEANS_PROHIBITED, "network prohibited"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_HOST_ANO, ICMP_MEANS_PROHIBITED, "host prohibited"},
    {AF_INET, ICMP_DEST_UNREACH, ICMP_PKT_FILTERED, ICMP_MEANS_PROHIBITED,
     "administratively prohibited"},
    {AF_INET, ICMP_TIME_EXCEEDED, ICMP_EXC_TTL, ICMP_MEANS_TIME_EXCEEDED, "time exceeded"},
    {AF_INET6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOROUTE, ICMP_MEANS_UNREACHABLE, "no route"},
    {AF_INET6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_ADDR, ICMP_MEANS_UNREACHABLE,
     "address unreachable"},
    {AF_INET6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT, ICMP_MEANS_PORT_UNREACHABLE,
     "port unreachable"},
    {AF_INET6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_ADMIN, ICMP_MEANS_PROHIBITED,
     "administratively prohibited"},
    {AF_INET6, ICMP6_DST_UNREACH, 5, ICMP_MEANS_PROHIBITED, "source address failed policy"},
    {AF_INET6, ICMP6_DST_UNREACH, 6, ICMP_MEANS_PROHIBITED, "reject route"},
    {AF_INET6, ICMP6_TIME_EXCEEDED, ICMP6_TIME_EXCEED_TRANSIT, ICMP_MEANS_TIME_EXCEEDED,
     "time exceeded"},
};

static const IcmpKind *icmp_kind(const IcmpFacts *icmp) {
    static const IcmpKind other = {.meaning = ICMP_MEANS_NOTHING, .name = "error"};
    FOREACH_STATIC (kind, icmp_kinds)
        if (kind->family == icmp->sender.family && kind->type == icmp->type &&
            kind->code == icmp->code)
            return kind;
    return &other;
}

IcmpMeaning icmp_meaning(const IcmpFacts *icmp) {
    return icmp_kind(icmp)->meaning;
}

const char *icmp_name(const IcmpFacts *icmp) {
    return icmp_kind(icmp)->name;
}

const char *stage_name(Stage stage) {
    static const char *const names[STAGE_COUNT] = {"dns", "tcp", "proxy", "tls", "health"};
    return names[stage];
}

bool attempt_distrusts(const Attempt *attempt) {
    const TlsFacts *tls = &attempt->tls;
    return tls->trust != TRUST_UNCHECKED &&
           (tls->trust != TRUST_VERIFIED || tls->name_mismatch || tls->expires ||
            !certificate_valid_at(tls->server, attempt->wall));
}

bool attempt_works(const Attempt *attempt) {
    const HttpFacts *http = &attempt->http;
    bool turned_away = http->status == 401 && (http->token_sent || attempt->tls.certificate_sent);
    return attempt->ending == ENDING_DONE && !attempt_distrusts(attempt) && http->status < 500 &&
           !turned_away;
}

bool attempt_failed(const Attempt *attempt) {
    return attempt->ending != ENDING_UNFINISHED && attempt->ending != ENDING_TROUBLE &&
           !attempt_works(attempt);
}

void certificate_free(Certificate *certificate) {
    if (!certificate)
        return;
    free(certificate->subject);
    free(certificate->issuer);
    lines_clear(&certificate->names);
    free(certificate);
}

DnsFacts dns_facts_copy(const DnsFacts *dns) {
    DnsFacts copy = {.outcome = dns->outcome,
                     .files = dns->files,
                     .name = xstrdup(dns->name),
                     .source = xstrdup(dns->source),
                     .time = dns->time};
    lines_merge(&copy.names, &dns->names);
    lines_merge(&copy.complaints, &dns->complaints);
    return copy;
}

void dns_facts_clear(DnsFacts *dns) {
    free(dns->name);
    free(dns->source);
    lines_clear(&dns->names);
    lines_clear(&dns->complaints);
    *dns = (DnsFacts){};
}

void attempt_clear(Attempt *attempt) {
    free(attempt->detail);
    buffer_clear(&attempt->reply);
    certificate_free(attempt->tls.server);
    certificate_free(attempt->tls.expires);
    buffer_clear(&attempt->http.body);
    *attempt = (Attempt){};
}

void attempts_clear(Attempts *attempts) {
    FOREACH (attempt, attempts)
        attempt_clear(attempt);
    ARRAY_CLEAR(attempts);
}

void evidence_clear(Evidence *evidence) {
    dns_facts_clear(&evidence->dns);
    attempts_clear(&evidence->attempts);
    attempts_clear(&evidence->retries);
    certificate_free(evidence->client);
    if (evidence->experiments)
        experiments_free(evidence->experiments);
    if (evidence->host)
        host_facts_free(evidence->host);
    if (evidence->firewall)
        firewall_facts_free(evidence->firewall);
    if (evidence->wire)
        wire_facts_free(evidence->wire);
    if (evidence->service)
        service_facts_free(evidence->service);
    *evidence = (Evidence){};
}
