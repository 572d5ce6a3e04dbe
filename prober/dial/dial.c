/* Drives a dial through its steps, and keeps its deadlines. */
#include "prober/dial/steps.h"

#include <unistd.h>

/* Two ticks of the coarsest kernel clock. */
constexpr usec_t NOTICEABLE_DELAY = 20 * MILLISECOND;

static const Step *const steps[] = {
    &step_connect,    &step_proxy_tls, &step_connect_tunnel, &step_socks_tunnel, &step_tls,
    &step_tls_listen, &step_request,   &step_grpc,           &step_challenge,
};

/* Beyond TCP, these are at or above what makes a path `server-slow`, so a healthy one never
 * starts an experiment. */
static const usec_t slow_after[STAGE_COUNT] = {
    [STAGE_TCP] = 250 * MILLISECOND,
    [STAGE_PROXY] = SECOND,
    [STAGE_TLS] = SECOND,
    [STAGE_HEALTH] = 1500 * MILLISECOND,
};

Progress dial_end(Dial *dial, Ending ending) {
    dial->attempt->ending = ending;
    return PROGRESS_END;
}

Progress dial_end_with(Dial *dial, Ending ending, const char *detail, ...) {
    va_list arguments;
    va_start(arguments, detail);
    char *text = text_vformat(detail, arguments);
    va_end(arguments);
    free(dial->attempt->detail);
    dial->attempt->detail = text;
    return dial_end(dial, ending);
}

static void note_time(Dial *dial) {
    Attempt *attempt = dial->attempt;
    /* The kernel's own measure leaves out the time until the loop came round to this socket. */
    bool measured =
        attempt->stage == STAGE_TCP && attempt->tcp.round_trip && !attempt->tcp.syn_retransmits;
    usec_t taken = dialer_now(dial->dialer) - dial->stage_began;
    /* Leaving out whyconn's own delays also leaves out what the network did meanwhile. */
    if (!steps[dial->step]->listens)
        attempt->times[attempt->stage] =
            measured || taken < attempt->tcp.round_trip ? attempt->tcp.round_trip : taken;
}

static void release(Dial *dial) {
    Attempt *attempt = dial->attempt;
    if (attempt->ending == ENDING_DONE)
        layers_shut_down(dial);
    if (dial->fd >= 0 && (attempt->stage > STAGE_TCP || attempt->ending != ENDING_DONE))
        tcp_observe(dial);
    layers_clear(dial);
    if (dial->readiness)
        event_free(dial->readiness);
    event_free(dial->timer);
    if (dial->fd >= 0)
        close(dial->fd);
    http_reply_clear(&dial->reply);
    free(dial);
}

static void begin_step(Dial *dial) {
    const Step *step = steps[dial->step];
    Attempt *attempt = dial->attempt;
    dial->advanced = dial->step_began = dialer_now(dial->dialer);
    dial->exchanges = 0;
    if (attempt->stage != step->stage) {
        attempt->stage = step->stage;
        attempt->entered |= 1U << step->stage;
        dial->stage_began = dial->step_began;
        dial->called_slow = false;
    }
    if (step->begin)
        step->begin(dial);
}

/* Returns false after the last step. */
static bool next_step(Dial *dial) {
    size_t next = dial->order.path ? dial->step + 1 : COUNT_OF(steps);
    while (next < COUNT_OF(steps) && !steps[next]->wanted(dial))
        next++;
    if (next == COUNT_OF(steps))
        return false;
    if (dial->attempt->stage == STAGE_TCP)
        dial->callback(dial->user, DIAL_CONNECTED);
    dial->step = next;
    begin_step(dial);
    return true;
}

static usec_t deadline_of(Dial *dial, usec_t now) {
    const Step *step = steps[dial->step];
    const Patience *patience = &dial->order.patience;
    if (step->listens)
        return dial->step_began + step->listens(dial);
    if (step->stage == STAGE_HEALTH)
        return dial->stage_began + patience->answer;
    usec_t deadline = dial->stage_began + patience->silence;
    if (step->stage != STAGE_TLS || now < deadline)
        return deadline;
    tcp_observe(dial);
    bool alive = !dial->attempt->tcp.unacknowledged || dial->attempt->tls.received;
    return alive ? dial->stage_began + patience->handshake : deadline;
}

static void on_event(evutil_socket_t fd, short what, void *user);

/* Arranges to be called again, unless the step's time is up. */
static Progress wait_or_expire(Dial *dial) {
    const Step *step = steps[dial->step];
    usec_t now = dialer_now(dial->dialer), wake = deadline_of(dial, now);
    if (now >= wake)
        return step->listens ? PROGRESS_NEXT : dial_end(dial, ENDING_TIMEOUT);

    usec_t slow = dial->stage_began + slow_after[step->stage];
    if (!dial->called_slow && !step->listens) {
        if (now >= slow) {
            dial->called_slow = true;
            dial->callback(dial->user, DIAL_SLOW);
        } else if (slow < wake) {
            wake = slow;
        }
    }
    if (!dial->readiness) {
        dial->readiness = event_new(dial->dialer->base, dial->fd,
                                    EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_event, dial);
        if (event_add(dial->readiness, nullptr) < 0)
            return dial_end_with(dial, ENDING_TROUBLE, "cannot watch a socket: %m");
    }
    struct timeval delay = duration_timeval(wake - now);
    event_add(dial->timer, &delay);
    return PROGRESS_WAIT;
}

/* Time that whyconn took to get round to an answer, or to work on it, is not the peer's. It adds
 * up on a starved node, and under Ctrl-Z. */
static Progress advance(Dial *dial, usec_t began) {
    size_t received = dial->attempt->tcp.received;
    Progress progress = steps[dial->step]->advance(dial);
    usec_t now = dialer_now(dial->dialer), own = now - began, gap = now - dial->advanced;
    if (gap > NOTICEABLE_DELAY && dial->attempt->tcp.received > received) {
        usec_t age = tcp_age_of_data(dial);
        own = age > gap ? gap : age > own ? age : own;
    }
    if (own > NOTICEABLE_DELAY && dial->attempt->stage > STAGE_TCP)
        dial->stage_began += own;
    dial->advanced = now;
    return progress;
}

/* A timer runs the step too: what arrived while whyconn was held up is not a timeout. */
static void on_event(evutil_socket_t fd, short what, void *user) {
    Dial *dial = user;
    Progress progress;
    usec_t woke = dialer_now(dial->dialer);
    do {
        progress = advance(dial, woke > dial->step_began ? woke : dial->step_began);
        if (progress == PROGRESS_WAIT && (progress = wait_or_expire(dial)) == PROGRESS_WAIT)
            return;
        note_time(dial);
    } while (progress == PROGRESS_NEXT && next_step(dial));
    if (progress == PROGRESS_NEXT)
        dial->attempt->ending = ENDING_DONE;

    DialCallback *callback = dial->callback;
    user = dial->user;
    release(dial);
    callback(user, DIAL_ENDED);
}

Dial *dial_start(Dialer *dialer, const DialOrder *order, Attempt *attempt, DialCallback *callback,
                 void *user) {
    Dial *dial = NEW(Dial);
    *dial = (Dial){.dialer = dialer,
                   .order = *order,
                   .attempt = attempt,
                   .callback = callback,
                   .user = user,
                   .fd = -1,
                   .layers = {{.dial = dial, .alert = -1}}};
    *attempt = (Attempt){.peer = order->peer, .wall = clock_wall()};
    dial->timer = evtimer_new(dialer->base, on_event, dial);
    begin_step(dial);
    if (dialer->dialled)
        dialer->dialled(dialer->user, attempt);
    event_active(dial->timer, EV_TIMEOUT, 0);
    return dial;
}

void dial_stop(Dial *dial, Ending ending) {
    note_time(dial);
    dial->attempt->ending = ending;
    release(dial);
}
