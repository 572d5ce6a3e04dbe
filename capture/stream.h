/* One direction of a TCP connection: what was sent, what was acknowledged, and its bytes in order.
 * A zeroed Stream has not started. */
#pragma once

#include "capture/dialogue.h"
#include "capture/packet.h"

/* A packet seen again sooner than this is a copy from another interface, or a fast retransmission.
 * Neither shows that the sender's timer ran out. */
constexpr usec_t SHORTEST_TIMEOUT = 100 * MILLISECOND;

typedef struct Held Held;

/* Offsets count from the first byte of data, and wrap. */
typedef struct Stream {
    bool started;    /* `origin` is known */
    bool spoke;      /* it sent data, whether or not that was captured */
    bool long_run;   /* its offsets may have wrapped */
    bool overtaken;  /* the peer signalled that something later than its next byte arrived */
    uint8_t repeats; /* timed retransmissions since the last progress */
    uint32_t repeated_size;
    uint32_t origin;
    uint32_t heard;        /* all before this was passed to the dialogue */
    uint32_t sent;         /* by its sequence numbers and the peer's acknowledgements */
    uint32_t acknowledged; /* by the peer */
    usec_t last_sending;   /* of new data, or of a timed retransmission */
    usec_t waiting_since;  /* for the next acknowledgement */
    Held *held;            /* segments that came early, in order */
} Stream;

/* Where a stream's bytes go. */
typedef struct Listener {
    Dialogue *dialogue;
    End end;
    Glossary *glossary;
} Listener;

static inline int32_t offset_gap(uint32_t from, uint32_t to) {
    return (int32_t)(to - from);
}

static inline uint32_t stream_offset(const Stream *stream, const Packet *packet) {
    return packet->sequence - stream->origin + !!(packet->flags & TH_SYN);
}

/* A FIN takes up one number too, so these two overlook a difference of one. */
static inline uint32_t stream_outstanding(const Stream *stream) {
    int32_t gap = offset_gap(stream->acknowledged, stream->sent);
    return gap > 1 ? (uint32_t)gap : 0;
}

static inline bool stream_has_gap(const Stream *stream) {
    return offset_gap(stream->heard, stream->sent) > 1;
}

void stream_start(Stream *stream, uint32_t origin);
void stream_send(Stream *stream, const Packet *packet, const Listener *listener);
/* `packet` came from the peer. */
void stream_acknowledge(Stream *stream, const Packet *packet);
/* Stops waiting for what the capture has missed, and passes on what came after it. */
void stream_flush(Stream *stream, const Listener *listener);
/* How many unacknowledged bytes the capture lacks before the next that it has. */
uint32_t stream_hole(const Stream *stream);
