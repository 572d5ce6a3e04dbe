/* Tells whether a counter moves because of our connect() calls or because of other traffic, by
 * comparing its rise during them with its pace in between. It does no I/O. */
#pragma once

#include "prober/host/facts.h"

/* One counter, for one round. A zeroed one has not started. */
typedef struct Meter {
    bool started;
    uint64_t first, last;
    usec_t last_time;
    uint64_t idle_rise;
    usec_t idle_time;
} Meter;

/* One path's connect() calls. */
typedef struct Windows {
    unsigned count, moved;
    usec_t time;
} Windows;

/* Takes a reading. `windows` is the path whose connect() came since the last one, or null. */
void meter_note(Meter *meter, uint64_t value, usec_t now, Windows *windows);
Rise meter_rise(const Meter *meter, const Windows *windows);

/* Whether chance cannot explain that the counter rose with the connects. */
bool rise_is_ours(const Rise *rise);
