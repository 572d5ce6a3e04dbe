#include "prober/experiment/followup.h"

#include "prober/base/map.h"

enum {
    MOST_INQUIRIES_PER_HOST = 8,
    MOST_PORTS_NOTED = 8,
};

typedef struct Host {
    size_t inquiries;
    Survey *survey;
    ARRAY(PortAnswer) answers; /* that the round's own paths got */
} Host;

struct Followup {
    /* Refusals come first, and must not use up what the silent paths need more. */
    size_t left_for_failed, left_for_slow;
    ARRAY(Inquiry *) inquiries;
    Map by_address;
    ARRAY(Host *) hosts;
};

Followup *followup_new(size_t most_inquiries) {
    Followup *followup = NEW(Followup);
    followup->left_for_failed = followup->left_for_slow = (most_inquiries + 1) / 2;
    return followup;
}

void followup_free(Followup *followup) {
    FOREACH (inquiry, &followup->inquiries)
        inquiry_free(*inquiry);
    FOREACH (host, &followup->hosts) {
        if ((*host)->survey)
            survey_free((*host)->survey);
        ARRAY_CLEAR(&(*host)->answers);
        free(*host);
    }
    ARRAY_CLEAR(&followup->inquiries);
    ARRAY_CLEAR(&followup->hosts);
    map_clear(&followup->by_address);
    free(followup);
}

static Host *host_at(Followup *followup, const Address *address) {
    void **slot = map_slot(&followup->by_address, address->bytes, address_size(address));
    if (!*slot)
        ARRAY_PUSH(&followup->hosts, *slot = NEW(Host));
    return *slot;
}

Inquiry *followup_open(Followup *followup, const InquiryOrder *order, const Attempt *trouble) {
    bool slow = trouble->ending == ENDING_UNFINISHED || trouble->ending == ENDING_TIMEOUT;
    size_t *left = slow ? &followup->left_for_slow : &followup->left_for_failed;
    Host *host = *left ? host_at(followup, &trouble->peer) : nullptr;
    if (!host || host->inquiries == MOST_INQUIRIES_PER_HOST)
        return nullptr;
    --*left;
    host->inquiries++;
    return ARRAY_PUSH(&followup->inquiries, inquiry_open(order));
}

static void nudge_all(void *user) {
    FOREACH (inquiry, &((Followup *)user)->inquiries)
        inquiry_nudge(*inquiry);
}

void followup_pursue(Followup *followup, Inquiry *inquiry, const InquiryOrder *order,
                     const Attempt *trouble) {
    Host *host = host_at(followup, &trouble->peer);
    bool wanted = inquiry_wants_survey(trouble) && !address_is_loopback(&trouble->peer);
    if (wanted && !host->survey)
        host->survey = survey_start(order->dialer, &trouble->peer, order->dial.patience.silence,
                                    nudge_all, followup);
    inquiry_pursue(inquiry, trouble, wanted ? host->survey : nullptr);
}

static bool could_not_connect(const Evidence *evidence) {
    FOREACH (attempt, &evidence->attempts)
        if (attempt->stage == STAGE_TCP && attempt_failed(attempt))
            return true;
    return false;
}

static bool lists_port(const HostSigns *signs, uint16_t port) {
    FOREACH (answer, &signs->ports)
        if (answer->port == port)
            return true;
    return false;
}

static void share_signs(const Host *host, const Probe *probe) {
    Experiments *experiments = experiments_of(probe->evidence);
    HostSigns *signs = &experiments->signs;
    uint16_t own_port = probe->evidence->peer.port;
    experiments->over_budget = !probe->suspect;
    if (host->survey) {
        const HostSigns *surveyed = survey_signs(host->survey);
        *signs = *surveyed;
        memset(&signs->ports, 0, sizeof signs->ports);
        FOREACH (answer, &surveyed->ports)
            if (answer->port != own_port)
                ARRAY_PUSH(&signs->ports, *answer);
    }
    FOREACH (answer, &host->answers)
        if (answer->port != own_port && !lists_port(signs, answer->port))
            ARRAY_PUSH(&signs->ports, *answer);
}

void followup_finish(Followup *followup, const Probes *probes) {
    FOREACH (inquiry, &followup->inquiries)
        inquiry_close(*inquiry, ENDING_UNFINISHED);
    FOREACH (host, &followup->hosts)
        if ((*host)->survey)
            survey_stop((*host)->survey);
    FOREACH (probe, probes)
        if (could_not_connect(probe->evidence))
            host_at(followup, &probe->evidence->peer);
    FOREACH (probe, probes) {
        const Evidence *evidence = probe->evidence;
        Host *host =
            map_get(&followup->by_address, evidence->peer.bytes, address_size(&evidence->peer));
        PortAnswer answer = host ? port_answer(&evidence->attempts.items[0]) : (PortAnswer){};
        if (answer.state != PORT_SILENT && host->answers.count < MOST_PORTS_NOTED)
            ARRAY_PUSH(&host->answers, answer);
    }
    FOREACH (probe, probes)
        if (could_not_connect(probe->evidence))
            share_signs(host_at(followup, &probe->evidence->peer), probe);
}
