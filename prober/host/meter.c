#include "prober/host/meter.h"

enum {
    FEWEST_COINCIDENCES = 3,
};

constexpr double MARGIN = 5;

void meter_note(Meter *meter, uint64_t value, usec_t now, Windows *windows) {
    if (!meter->started) {
        *meter = (Meter){.started = true, .first = value, .last = value, .last_time = now};
        return;
    }
    uint64_t rise = value > meter->last ? value - meter->last : 0;
    usec_t time = now - meter->last_time;
    if (windows) {
        windows->count++;
        windows->moved += rise > 0;
        windows->time += time;
    } else {
        meter->idle_rise += rise;
        meter->idle_time += time;
    }
    meter->last += rise;
    meter->last_time = now;
}

Rise meter_rise(const Meter *meter, const Windows *windows) {
    /* With one more than was seen, a short quiet spell does not pass for a quiet counter. */
    double pace = (double)(meter->idle_rise + 1) / (double)(meter->idle_time + 1);
    return (Rise){.connects = windows->count,
                  .moved = windows->moved,
                  .chance = pace * (double)windows->time,
                  .total = meter->last - meter->first};
}

bool rise_is_ours(const Rise *rise) {
    return rise->moved >= FEWEST_COINCIDENCES && rise->moved > rise->chance * MARGIN;
}
