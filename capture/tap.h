/* Frames from the live network, through libpcap. It never blocks, and makes no link promiscuous. */
#pragma once

#include "capture/frame.h"
#include "prober/base/error.h"

typedef struct Tap Tap;

typedef struct TapOptions {
    const char *interface; /* null for all */
    const char *filter;
    int snap_length, buffer_size;
    /* Each frame is readable at once, but takes up a whole snap length of the buffer. Otherwise
     * frames are packed, and come up to TAP_DELAY late. */
    bool immediate;
} TapOptions;

constexpr usec_t TAP_DELAY = 50 * MILLISECOND;

/* The frame lasts for the call. */
typedef void FrameHandler(const Frame *frame, void *user);

/* -EPERM means that CAP_NET_RAW is missing. */
int tap_open(const TapOptions *options, Tap **opened, Error *error);
void tap_free(Tap *tap);
DEFINE_AUTO(Tap, tap_free)

/* Readable when frames wait. */
int tap_fd(const Tap *tap);
uint16_t tap_link(const Tap *tap);
/* Hands over a batch of the frames that wait. Returns how many, or a negative errno. */
int tap_read(Tap *tap, FrameHandler *handler, void *user, Error *error);
/* How many frames have so far found the buffer full. */
uint64_t tap_dropped(Tap *tap);
