/* The words of a verdict that names netfilter rules. */
#include "prober/diagnose/rules_firewall.h"

#include <inttypes.h>

char *stop_text(const Stop *stop) {
    char *text = text_format("%s: %s", stop->place, stop->text);
    if (stop->comment)
        text_set(&text, "%s (%s)", text, stop->comment);
    return text;
}

/* "drops the replies from 192.0.2.7:443" */
static char *deed_text(const Case *c, const Stop *stop) {
    const char *verb = stop->action == ACTION_REJECT || stop->action == ACTION_RESET ? "rejects"
                       : stop->action == ACTION_DROP                                 ? "drops"
                                                                                     : "blocks";
    if (stop->leg == LEG_REPLY)
        return text_format("%s the replies from %s", verb, c->peer.text);
    if (stop->leg == LEG_DATA)
        return text_format("lets connections to %s open, and then %s their data", c->peer.text,
                           verb);
    return text_format("%s TCP %u to %s", verb, c->evidence->peer.port, c->host.text);
}

bool lacks_endpoints(const Stop *stop) {
    return stop->agent && stop->agent->role == ROLE_KUBE_PROXY &&
           ((stop->map && text_after(stop->map, "no-endpoint-")) ||
            (stop->comment && (text_ends_with(stop->comment, " has no endpoints") ||
                               text_ends_with(stop->comment, " has no local endpoints"))));
}

Cause cause_of(const Stop *stop) {
    if (lacks_endpoints(stop))
        return CAUSE_SERVICE_NO_ENDPOINTS;
    return stop->action == ACTION_QUEUE || (stop->agent && stop->agent->role == ROLE_AGENT)
               ? CAUSE_AGENT_BLOCKED
               : CAUSE_LOCAL_FIREWALL;
}

/* kube-proxy's comments start with "namespace/name:port". */
void blame_service(const Case *c, const Stop *stop, Confidence confidence, Verdict *verdict) {
    const char *comment = stop->comment ? stop->comment : "";
    AUTO_FREE char *service = xstrndup(comment, strcspn(comment, ": "));
    char *slash = strchr(service, '/');
    verdict_set(verdict, CAUSE_SERVICE_NO_ENDPOINTS, confidence,
                "The Service %s%sat %s has no ready endpoint%s", slash ? service : "",
                slash ? " " : "", c->peer.text,
                strstr(comment, " no local ") ? " on this node" : "");
    text_set(&verdict->subject, "%s", slash ? service : c->peer.text);
    if (!slash) {
        lines_add(&verdict->next,
                  "find the Service and check its selector and its pods' readiness: "
                  "kubectl get services,endpointslices -A");
        return;
    }
    *slash = '\0';
    AUTO_FREE char *space = text_shell_quote(service);
    AUTO_FREE char *name = text_shell_quote(slash + 1);
    lines_add(&verdict->next,
              "check its selector and its pods' readiness: kubectl -n %s describe service %s",
              space, name);
}

static char *culprit_text(const Stop *stop) {
    if (stop->agent && stop->agent->role != ROLE_FRONT_END)
        return xstrdup(stop->agent->name);
    if (stop->queue.reader.pid)
        return xstrdup(process_text(&stop->queue.reader).text);
    if (stop->action == ACTION_QUEUE)
        return text_format("The program behind NFQUEUE %u", stop->queue.number);
    return stop->agent ? text_format("This host's firewall (%s)", stop->agent->name)
                       : xstrdup("This host's firewall");
}

static void state_queue(const Stop *stop, unsigned connects, Verdict *verdict) {
    const QueueFacts *queue = &stop->queue;
    ProcessText reader = queue->reader.pid ? process_text(&queue->reader)
                                           : (ProcessText){"a process that cannot be seen"};
    if (!queue->read) {
        lines_add(&verdict->evidence,
                  "no program reads queue %u, so the kernel drops what enters it", queue->number);
        lines_add(&verdict->next, "start the agent that should read queue %u, or remove its rule",
                  queue->number);
        return;
    }
    lines_add(&verdict->evidence, "queue %u is read by %s", queue->number, reader.text);
    if (!queue_is_stuck(stop, connects))
        return;
    lines_add(&verdict->evidence, "it gives no verdicts: %u packets wait", queue->waiting);
    lines_add(&verdict->next, "find out why %s hangs, or restart it", reader.text);
}

static void state_stop(const Stop *stop, unsigned connects, Verdict *verdict) {
    ARRAY_PUSH(&verdict->evidence, stop_text(stop));
    if (stop->traced)
        lines_add(&verdict->evidence, "nftrace saw it drop this connection's packets");
    if (stop->counted && stop->hits)
        lines_add(&verdict->evidence, "its counter rose by %" PRIu64 " during %u connects",
                  stop->hits, connects);
    if (stop->action == ACTION_QUEUE)
        state_queue(stop, connects, verdict);
}

void state_passage(const Inquest *inquest, Verdict *verdict) {
    const Case *c = inquest->c;
    const FirewallFacts *facts = inquest->facts;
    if (rejected_here(c))
        lines_add(&verdict->evidence, "this host itself answered the SYN with ICMP %s",
                  icmp_name(&c->attempt->icmp));
    else if (inquest->syn == PASSAGE_STOPPED && facts->trace.complete)
        lines_add(&verdict->evidence, "nftrace saw no SYN get past netfilter");
    else if (inquest->syn == PASSAGE_STOPPED && facts->departure == DEPARTURE_HELD)
        lines_add(&verdict->evidence, "the kernel's count of bytes sent shows that connect() sent "
                                      "no SYN");
    else if (inquest->syn == PASSAGE_DOUBTFUL || inquest->reply == PASSAGE_DOUBTFUL)
        if (!inquest->suspects.count)
            lines_add(&verdict->evidence, "this host discarded %s packets meanwhile",
                      inquest->syn == PASSAGE_DOUBTFUL ? "outgoing" : "incoming");
}

/* Null unless they all have one owner and would give one cause. */
static const Stop *spokesman(const Stops *suspects) {
    const Stop *first = suspects->items[0];
    FOREACH (stop, suspects)
        if (cause_of(*stop) != cause_of(first) || (*stop)->agent != first->agent ||
            (*stop)->queue.reader.pid != first->queue.reader.pid ||
            ((*stop)->leg == LEG_REPLY) != (first->leg == LEG_REPLY))
            return nullptr;
    return first;
}

static void summarise(const Inquest *inquest, Confidence confidence, Verdict *verdict) {
    const Case *c = inquest->c;
    const Stop *stop = spokesman(&inquest->suspects);
    text_set(&verdict->subject, "%s", inquest->suspects.items[0]->place);
    if (!stop) {
        verdict_set(verdict, CAUSE_LOCAL_FIREWALL, confidence,
                    "This host's firewall or a security agent blocks TCP %u to %s",
                    c->evidence->peer.port, c->host.text);
    } else if (lacks_endpoints(stop)) {
        blame_service(c, stop, confidence, verdict);
    } else {
        AUTO_FREE char *culprit = culprit_text(stop);
        AUTO_FREE char *deed = deed_text(c, stop);
        verdict_set(verdict, cause_of(stop), confidence, "%s %s", culprit, deed);
    }
}

/* Where the SYN is going when the rule sees it. */
static const Address *destination_at(const Case *c, const Stop *stop) {
    return stop->leg <= LEG_SYN_IN && stop->destination.port ? &stop->destination
                                                             : &c->evidence->peer;
}

static void advise(const Inquest *inquest, const Stop *stop, Verdict *verdict) {
    const Case *c = inquest->c;
    const Address *to = destination_at(c, stop);
    bool broken_queue = stop->action == ACTION_QUEUE &&
                        (!stop->queue.read || queue_is_stuck(stop, inquest->facts->connects));
    if (lacks_endpoints(stop))
        return;
    if (!broken_queue)
        lines_add_once(&verdict->next, "allow %sTCP %u from %s to %s %s",
                       stop->leg == LEG_REPLY ? "the replies to " : "", to->port,
                       address_host_text(&c->attempt->local).text, address_host_text(to).text,
                       stop->agent        ? stop->agent->advice
                       : stop->queue.read ? "in the policy of the program that reads the queue"
                                          : "ahead of that rule, in the tool that manages it");
    lines_add_once(&verdict->next, "see the chain: %s", stop->command);
}

void blame_suspects(const Inquest *inquest, Confidence confidence, Verdict *verdict) {
    const FirewallFacts *facts = inquest->facts;
    const Stops *suspects = &inquest->suspects;
    const Stop *first = suspects->items[0];
    summarise(inquest, confidence, verdict);
    if (suspects->count > 1 && !first->traced)
        lines_add(&verdict->evidence, "it is one of %zu rules", suspects->count);
    for (size_t i = 0; i < suspects->count && i < MOST_NAMED; i++) {
        state_stop(suspects->items[i], facts->connects, verdict);
        advise(inquest, suspects->items[i], verdict);
    }
    if (!inquest->certain && suspects->count == 1)
        lines_add(&verdict->evidence, "no other rule can have stopped these packets");
    state_passage(inquest, verdict);
    const Address *to = destination_at(inquest->c, first);
    if (facts->translated && !address_equal(to, &inquest->c->evidence->peer))
        lines_add(&verdict->evidence, "before that, NAT changes the destination to %s",
                  address_text(to).text);
    if (first->leg == LEG_SYN_OUT || facts->local)
        lines_add(&verdict->ruled_out, "the network: the SYNs never leave this host");
    else if (inquest->reply == PASSAGE_STOPPED || first->traced)
        lines_add(&verdict->ruled_out, "the network: the replies reach this host");
    else if (first->leg == LEG_REPLY)
        lines_add(&verdict->unchecked, "whether the replies get as far as this host");
    if (confidence == LIKELY && !first->legacy && first->action != ACTION_QUEUE &&
        first->leg != LEG_DATA && facts->connects && !facts->trace.complete)
        lines_add(&verdict->next, "to be sure of the rule, run whyconn again with --trace");
}
