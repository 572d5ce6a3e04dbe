/* SIGINT and SIGTERM as a break of the event loop, so that the work so far can be reported. */
#pragma once

#include <event2/event.h>

typedef struct StopSignals {
    struct event *interrupt, *terminate;
} StopSignals;

/* Until the result is cleared, neither signal ends the process. */
StopSignals stop_signals_catch(struct event_base *base);
void stop_signals_clear(StopSignals *signals);
