#include "prober/base/stop_signals.h"

#include <signal.h>

static void on_signal(evutil_socket_t number, short what, void *base) {
    event_base_loopbreak(base);
}

static struct event *catch_signal(struct event_base *base, int number) {
    struct event *event = evsignal_new(base, number, on_signal, base);
    event_add(event, nullptr);
    return event;
}

StopSignals stop_signals_catch(struct event_base *base) {
    return (StopSignals){catch_signal(base, SIGINT), catch_signal(base, SIGTERM)};
}

void stop_signals_clear(StopSignals *signals) {
    event_free(signals->interrupt);
    event_free(signals->terminate);
}
