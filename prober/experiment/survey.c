#include "prober/experiment/survey.h"

#include "prober/experiment/errands.h"
#include "prober/experiment/ping.h"
#include "prober/host/counters.h"

constexpr usec_t WALK_AFTER = 600 * MILLISECOND;

enum {
    MOST_HOPS = 12
};

static const uint16_t control_ports[] = {22, 443, 2379, 2380, 6443, 10250};

struct Survey {
    Address peer;
    Patience patience;
    HostSigns signs;
    Errands errands;
    Ping *ping;
    struct event *walk_timer;
    uint64_t resets_before;
    void (*changed)(void *user);
    void *user;
};

PortAnswer port_answer(const Attempt *attempt) {
    PortAnswer answer = {.port = attempt->peer.port, .time = attempt->times[STAGE_TCP]};
    if (attempt_connected(attempt))
        answer.state = PORT_OPEN;
    else if (attempt->ending == ENDING_RESET)
        answer.state = PORT_REFUSED;
    else if (attempt->ending == ENDING_ICMP &&
             address_same_host(&attempt->icmp.sender, &attempt->peer))
        answer.state = PORT_REJECTED;
    return answer;
}

/* RSTs by which this host refused a connection; its aborted connections send the others. */
static uint64_t refusals_sent(void) {
    uint64_t resets = 0, aborts = 0;
    counter_read("TcpOutRsts", &resets);
    counter_read("TcpExtTCPAbortOnData", &aborts);
    return resets - aborts;
}

static void on_errand(void *user, const Errand *errand) {
    Survey *survey = user;
    HostSigns *signs = &survey->signs;
    const Attempt *attempt = &errand->attempt;
    PortAnswer answer = port_answer(attempt);
    if (!errand->ttl && answer.state != PORT_SILENT) {
        ARRAY_PUSH(&signs->ports, answer);
        if (answer.state == PORT_REFUSED && (int64_t)(refusals_sent() - survey->resets_before) > 0)
            signs->resets_are_ours = true;
    }
    if (errand->ttl > signs->last_hop_distance &&
        icmp_meaning(&attempt->icmp) == ICMP_MEANS_TIME_EXCEEDED) {
        signs->last_hop = attempt->icmp.sender;
        signs->last_hop_distance = errand->ttl;
    }
    survey->changed(survey->user);
}

static void on_ping(void *user, usec_t time) {
    Survey *survey = user;
    survey->signs.ping_answered = true;
    survey->signs.ping_time = time;
    ping_free(TAKE(survey->ping));
    survey->changed(survey->user);
}

static void walk(evutil_socket_t fd, short what, void *user) {
    Survey *survey = user;
    if (survey->signs.ping_answered || survey->signs.ports.count)
        return;
    survey->signs.walked = true;
    for (unsigned ttl = 1; ttl <= MOST_HOPS; ttl++)
        errands_start(&survey->errands,
                      &(DialOrder){.peer = survey->peer, .patience = survey->patience, .ttl = ttl},
                      0);
}

Survey *survey_start(Dialer *dialer, const Address *peer, usec_t patience,
                     void (*changed)(void *user), void *user) {
    Survey *survey = NEW(Survey);
    *survey = (Survey){.peer = *peer,
                       .patience.silence = patience,
                       .errands = {dialer, on_errand, survey},
                       .resets_before = refusals_sent(),
                       .changed = changed,
                       .user = user};
    survey->ping = ping_start(dialer->base, peer, on_ping, survey);
    survey->signs = (HostSigns){.surveyed = true, .pinged = survey->ping};
    FOREACH_STATIC (port, control_ports)
        if (*port != peer->port)
            errands_start(
                &survey->errands,
                &(DialOrder){.peer = address_with_port(peer, *port), .patience = survey->patience},
                0);
    survey->walk_timer = evtimer_new(dialer->base, walk, survey);
    struct timeval delay = duration_timeval(patience > 2 * WALK_AFTER ? WALK_AFTER : patience / 2);
    event_add(survey->walk_timer, &delay);
    return survey;
}

bool survey_complete(const Survey *survey) {
    return !survey->errands.running && !survey->ping;
}

void survey_stop(Survey *survey) {
    errands_stop(&survey->errands, ENDING_TIMEOUT);
    ping_free(TAKE(survey->ping));
    event_del(survey->walk_timer);
    /* A silence proves nothing if whyconn could not send. */
    FOREACH (errand, &survey->errands.all)
        if ((*errand)->attempt.ending == ENDING_TROUBLE)
            *((*errand)->ttl ? &survey->signs.walked : &survey->signs.surveyed) = false;
}

const HostSigns *survey_signs(const Survey *survey) {
    return &survey->signs;
}

void survey_free(Survey *survey) {
    survey_stop(survey);
    errands_clear(&survey->errands);
    event_free(survey->walk_timer);
    ARRAY_CLEAR(&survey->signs.ports);
    free(survey);
}
