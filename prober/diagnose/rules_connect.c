/* Before a connection stands: the name, and the answer to the SYN. */
#include "prober/diagnose/rules.h"

bool rule_dns(const Case *c, Verdict *verdict) {
    const DnsFacts *dns = &c->evidence->dns;
    if (dns->outcome == DNS_TROUBLE) {
        verdict->status = STATUS_UNKNOWN;
        lines_merge(&verdict->unchecked, &dns->complaints);
        return true;
    }
    if (dns->outcome == DNS_NOT_FOUND) {
        AUTO_FREE char *names = lines_join(&dns->names, ", ");
        verdict_set(verdict, CAUSE_DNS_NOT_FOUND, PROVEN, "The name %s has no address", dns->name);
        lines_add(&verdict->evidence, "it is not in %s, and %s has no address for %s",
                  dns->files.hosts, dns->source, names);
        lines_add(&verdict->next, "correct the name, or add %s to DNS or to %s", dns->name,
                  dns->files.hosts);
        verdict->subject = xstrdup(dns->name);
        return true;
    }
    if (dns->outcome == DNS_FAILING) {
        verdict_set(verdict, CAUSE_DNS_FAILING, PROVEN, "DNS fails, so %s cannot be resolved",
                    dns->name);
        lines_add(&verdict->next,
                  "check that the nameservers in %s are the right ones and are up, and that port "
                  "53 is open to them",
                  dns->files.resolv_conf);
        verdict->subject = lines_join(&dns->complaints, "\n");
        return true;
    }
    return false;
}

void remark_dns(const Case *c, Verdict *verdict) {
    const DnsFacts *dns = &c->evidence->dns;
    if (dns->outcome == DNS_FOUND)
        lines_add(&verdict->evidence, "%s resolves to %s, says %s", dns->name, c->host.text,
                  dns->source);
    if (dns->outcome != DNS_TROUBLE)
        lines_merge(&verdict->evidence, &dns->complaints);
}

static void not_listening(const Case *c, Verdict *verdict) {
    verdict_set(verdict, CAUSE_NOT_LISTENING, LIKELY, "Nothing listens on %s", c->peer.text);
    lines_add(&verdict->evidence, "a RST answered the SYN, so the host is up and reachable");
    lines_add(&verdict->next, "on %s, see whether %s runs and where it listens: ss -ltnp",
              c->host.text, service_title(c->path->service));
    if (c->path->service != SERVICE_OTHER)
        suggest_server_log(c, verdict);
}

static void no_route(const Case *c, Verdict *verdict) {
    verdict_set(verdict, CAUSE_NO_ROUTE, PROVEN, "This host has no route to %s", c->host.text);
    lines_add(&verdict->evidence, "the kernel refused at once: %s", strerror(c->attempt->error));
    lines_add(&verdict->next, "look at the routes and links: ip route get %s; ip -br address",
              c->host.text);
    verdict->subject = xstrdup(c->host.text);
}

static bool icmp_error(const Case *c, Verdict *verdict) {
    const IcmpFacts *icmp = &c->attempt->icmp;
    AddressText sender = address_text(&icmp->sender);
    IcmpMeaning meaning = icmp_meaning(icmp);
    if (meaning == ICMP_MEANS_PROHIBITED || meaning == ICMP_MEANS_PORT_UNREACHABLE) {
        verdict_set(verdict, CAUSE_FIREWALL_REJECT, PROVEN, "A firewall at %s rejects TCP %u to %s",
                    sender.text, c->evidence->peer.port, c->host.text);
        lines_add(&verdict->next, "allow TCP %u from %s to %s in the firewall at %s",
                  c->evidence->peer.port, address_host_text(&c->attempt->local).text, c->host.text,
                  sender.text);
    } else if (address_same_host(&icmp->sender, &c->attempt->local) ||
               (meaning != ICMP_MEANS_UNREACHABLE && meaning != ICMP_MEANS_TIME_EXCEEDED)) {
        /* Where this host's own kernel gave up, only the host's evidence can say why. */
        return false;
    } else if (meaning == ICMP_MEANS_UNREACHABLE &&
               address_same_host(&icmp->sender, &c->attempt->peer)) {
        /* NAT gives an error the address that was dialled, whoever sent it. */
        verdict_set(verdict, CAUSE_HOST_UNREACHABLE, LIKELY,
                    "The address that NAT gives to %s cannot be reached, or a rule says so",
                    c->peer.text);
        lines_add(&verdict->next, "check that the hosts or pods behind %s are up", c->peer.text);
    } else {
        bool loop = meaning == ICMP_MEANS_TIME_EXCEEDED;
        verdict_set(verdict, CAUSE_HOST_UNREACHABLE, loop ? LIKELY : PROVEN,
                    "The router %s cannot reach %s%s", sender.text, c->host.text,
                    loop ? ": packets go round in a loop" : "");
        lines_add(&verdict->next, "check that %s is up, and the routes and reject rules on %s",
                  c->host.text, sender.text);
        verdict->subject = xstrdup(c->host.text);
    }
    lines_add(&verdict->evidence, "%s answered the SYN with ICMP %s (type %u, code %u)",
              sender.text, icmp_name(icmp), icmp->type, icmp->code);
    return true;
}

bool rule_connect(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    if (ended(attempt, STAGE_TCP, ENDING_ICMP))
        return icmp_error(c, verdict);
    if (ended(attempt, STAGE_TCP, ENDING_RESET)) {
        not_listening(c, verdict);
        return true;
    }
    if (ended(attempt, STAGE_TCP, ENDING_ERRNO) && attempt->immediate &&
        (attempt->error == ENETUNREACH || attempt->error == EHOSTUNREACH ||
         attempt->error == EAFNOSUPPORT)) {
        no_route(c, verdict);
        return true;
    }
    return false;
}
