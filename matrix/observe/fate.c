#include "matrix/observe/fate.h"

/* What the connections from one host to another, or to one port of it, show of the two captures. */
typedef struct Route {
    bool leads_there;     /* here is the client's end, and there is on their way */
    bool translated;      /* the server has another address there */
    bool overlooked;      /* one that was answered here is missing there */
    bool short_of_server; /* there, the server's packets have already passed a router */
    bool answers_here, answers_there;
    bool one_way_here, one_way_there; /* that capture lacks answers that did get through */
} Route;

typedef struct RouteKey {
    uint32_t hosts[2], port;
} RouteKey;

static RouteKey key_of(const Sighting *sighting, bool with_port) {
    return (RouteKey){{sighting->hosts[END_CLIENT], sighting->hosts[END_SERVER]},
                      with_port ? sighting->ports[END_SERVER] + 1U : 0};
}

static Route *route_of(const Comparison *comparison, const Sighting *sighting, bool with_port) {
    RouteKey key = key_of(sighting, with_port);
    return map_get(&comparison->routes, &key, sizeof key);
}

void comparison_ask(Comparison *comparison, const Sighting *failure) {
    for (int with_port = 0; with_port <= 1; with_port++) {
        RouteKey key = key_of(failure, with_port);
        void **slot = map_slot(&comparison->routes, &key, sizeof key);
        if (!*slot)
            *slot = ARRAY_PUSH(&comparison->all_routes, NEW(Route));
    }
}

/* Whether the capture there was running at this time of ours. */
static bool covers(const Comparison *comparison, usec_t time) {
    time += comparison->offset;
    return comparison->timed && comparison->there->first < time && time < comparison->there->last;
}

static const Sighting *counterpart(const Comparison *comparison, const Sighting *own) {
    return sightings_find(&comparison->there->sightings, own,
                          comparison->timed ? own->first + comparison->offset : 0);
}

static void survey(const Comparison *comparison, const Sighting *own, const Sighting *other,
                   Route *route) {
    bool answered = own->ttls[END_SERVER];
    route->answers_here |= answered;
    if (!other) {
        route->overlooked |= own->accepted && covers(comparison, own->first);
        return;
    }
    if (!sightings_are_twins(own, other) ||
        !sighting_is_nearer_client(own, other, comparison->here_is_first))
        return;
    uint8_t ttl_there = other->ttls[END_SERVER];
    route->leads_there = true;
    route->translated |= own->hosts[END_SERVER] != other->hosts[END_SERVER];
    route->answers_there |= ttl_there > 0;
    route->short_of_server |= ttl_there && ttl_hops(ttl_there);
    route->one_way_there |= own->accepted && !ttl_there && covers(comparison, own->last);
    route->one_way_here |= other->accepted && !answered && !course_failed(own->course) &&
                           own->course != COURSE_ENDS_EARLY;
}

void comparison_survey(Comparison *comparison) {
    FOREACH (own, &comparison->here->sightings.all) {
        Route *host = route_of(comparison, own, false), *port = route_of(comparison, own, true);
        if (!host)
            continue;
        const Sighting *other = counterpart(comparison, own);
        survey(comparison, own, other, host);
        if (port)
            survey(comparison, own, other, port);
    }
}

typedef struct Question {
    const Comparison *comparison;
    const Sighting *own, *other;
    const Route *host, *port;
    Signature *signature;
} Question;

static Fate conclude(const Question *q, Fate fate, bool covered, const View *lacking) {
    q->signature->fate_certain = (covered || lacking->unfiltered) && !lacking->lossy;
    return fate;
}

static Fate never_arrived(const Question *q) {
    const View *there = q->comparison->there;
    bool in_time = covers(q->comparison, q->own->first) || covers(q->comparison, q->own->last_syn);
    bool port_seen = q->port->leads_there || there->ports[q->own->ports[END_SERVER]];
    bool port_likely = there->unfiltered || (there->varied && !q->host->overlooked);
    /* What is overlooked on the same port went to another backend, or past the capture. */
    if (!q->host->leads_there || !in_time || !(port_seen || port_likely) || q->port->overlooked ||
        there->sightings.overflowed)
        return FATE_UNCOVERED;
    if (q->own->course == COURSE_SYN_UNANSWERED)
        return conclude(q, FATE_SYN_LOST, port_seen, there);
    bool refused = q->signature->stage == STAGE_TCP && q->signature->ending == ENDING_RESET;
    return refused && !q->host->translated ? conclude(q, FATE_FORGED, port_seen, there)
                                           : FATE_UNSEEN;
}

static Fate unanswered(const Question *q) {
    const Comparison *comparison = q->comparison;
    if (q->other->ttls[END_SERVER]) {
        bool asked_again =
            q->own->last_syn + comparison->offset - q->other->first >= SHORTEST_TIMEOUT;
        return !asked_again || q->host->one_way_here
                   ? FATE_UNCOVERED
                   : conclude(q, FATE_REPLY_LOST, q->host->answers_here, comparison->here);
    }
    if (q->host->one_way_there || comparison->there->last - q->other->first < SHORTEST_TIMEOUT)
        return FATE_UNCOVERED;
    return q->host->short_of_server
               ? FATE_SAME
               : conclude(q, FATE_SYN_UNUSED, q->host->answers_there, comparison->there);
}

static Fate in_mid_connection(const Question *q) {
    const Comparison *comparison = q->comparison;
    const Sighting *own = q->own, *other = q->other;
    if (!own->accepted || !other->accepted)
        return FATE_SAME;
    if (q->signature->ending == ENDING_RESET && own->resets[END_SERVER] &&
        !other->resets[END_SERVER] && covers(comparison, own->last))
        return conclude(q, FATE_FORGED, true, comparison->there);
    if (own->course == COURSE_UNDELIVERED && q->signature->culprit == END_CLIENT &&
        offset_gap(other->heard[END_CLIENT], own->heard[END_CLIENT]) > 0 &&
        covers(comparison, own->stuck + SHORTEST_TIMEOUT))
        return conclude(q, FATE_DATA_LOST, true, comparison->there);
    if (other->course == COURSE_UNDELIVERED &&
        offset_gap(own->heard[END_SERVER], other->heard[END_SERVER]) > 0 &&
        other->stuck + SHORTEST_TIMEOUT - comparison->offset < comparison->here->last) {
        q->signature->culprit = END_SERVER;
        return conclude(q, FATE_DATA_LOST, true, comparison->here);
    }
    return FATE_SAME;
}

bool comparison_settle(const Comparison *comparison, const Sighting *failure,
                       Signature *signature) {
    Question question = {.comparison = comparison,
                         .own = failure,
                         .other = counterpart(comparison, failure),
                         .host = route_of(comparison, failure, false),
                         .port = route_of(comparison, failure, true),
                         .signature = signature};
    const Sighting *other = question.other;
    Fate fate = FATE_SAME;
    if (!other)
        fate = never_arrived(&question);
    else if (!other->syns || !comparison->timed)
        fate = FATE_UNCOVERED;
    else if (sighting_is_nearer_client(failure, other, comparison->here_is_first))
        fate = failure->course == COURSE_SYN_UNANSWERED ? unanswered(&question)
                                                        : in_mid_connection(&question);
    else if (course_failed(other->course))
        return false;
    signature->fate = (uint8_t)fate;
    return true;
}

void comparison_clear(Comparison *comparison) {
    FOREACH (route, &comparison->all_routes)
        free(*route);
    ARRAY_CLEAR(&comparison->all_routes);
    map_clear(&comparison->routes);
}
