#include "capture/stream.h"

enum {
    /* How far ahead of a gap segments are kept, and how many. */
    HOLDING_WINDOW = 64 << 10,
    MOST_HELD = 64,
};

struct Held {
    Held *next;
    uint32_t offset;
    uint32_t size, missing;
    uint8_t bytes[];
};

void stream_start(Stream *stream, uint32_t origin) {
    if (stream->started)
        return;
    stream->started = true;
    stream->origin = origin;
}

static void advance(Stream *stream, uint32_t offset, usec_t time) {
    if (offset_gap(stream->sent, offset) <= 0)
        return;
    if (!stream_outstanding(stream))
        stream->waiting_since = time;
    stream->sent = offset;
    stream->spoke |= offset > 1;
    stream->long_run |= offset > INT32_MAX;
    stream->last_sending = time;
}

static void note_repeat(Stream *stream, uint32_t end, const Packet *packet) {
    if (offset_gap(stream->acknowledged, end) <= 0 ||
        packet->time - stream->last_sending < SHORTEST_TIMEOUT)
        return;
    if (stream->repeats < UINT8_MAX)
        stream->repeats++;
    stream->repeated_size = (uint32_t)cursor_length(&packet->payload);
    stream->last_sending = packet->time;
}

/* Passes on what is new in the bytes at `offset`, after whatever gap precedes them. */
static void deliver(Stream *stream, uint32_t offset, const Cursor *whole, const Listener *to) {
    Cursor bytes = cursor_copy(whole);
    int64_t gap = offset_gap(stream->heard, offset);
    if (gap + (int64_t)cursor_length(&bytes) <= 0)
        return;
    stream->heard = offset + (uint32_t)cursor_length(&bytes);
    if (gap > 0)
        dialogue_hear(to->dialogue, to->end, &(Cursor){.at = bytes.at, .missing = (size_t)gap},
                      to->glossary);
    else
        cursor_skip(&bytes, (size_t)-gap);
    dialogue_hear(to->dialogue, to->end, &bytes, to->glossary);
}

static void release_first(Stream *stream, const Listener *to) {
    Held *held = stream->held;
    stream->held = held->next;
    deliver(stream, held->offset,
            &(Cursor){.at = held->bytes, .size = held->size, .missing = held->missing}, to);
    glossary_return(to->glossary, held, sizeof *held + held->size);
}

/* Returns false if there is no room. */
static bool hold(Stream *stream, uint32_t offset, Cursor bytes, Glossary *glossary) {
    Held **place = &stream->held;
    unsigned count = 0;
    for (Held *other = stream->held; other; other = other->next, count++) {
        if (other->offset == offset && other->size >= bytes.size)
            return true;
        if (offset_gap(other->offset, offset) >= 0)
            place = &other->next;
    }
    bool fits = count < MOST_HELD && offset_gap(stream->heard, offset) < HOLDING_WINDOW;
    Held *held = fits ? glossary_borrow(glossary, sizeof *held + bytes.size) : nullptr;
    if (!held)
        return false;
    *held = (Held){*place, offset, (uint32_t)bytes.size, (uint32_t)bytes.missing};
    memcpy(held->bytes, bytes.at, bytes.size);
    *place = held;
    return true;
}

void stream_send(Stream *stream, const Packet *packet, const Listener *listener) {
    uint32_t offset = stream_offset(stream, packet);
    uint32_t end = offset + (uint32_t)cursor_length(&packet->payload);
    advance(stream, end, packet->time);
    if (end == offset || packet->flags & TH_RST)
        return;
    stream->spoke |= offset_gap(0, end) > 0;
    note_repeat(stream, end, packet);

    if (offset_gap(stream->heard, offset) > 0) {
        if (hold(stream, offset, packet->payload, listener->glossary))
            return;
        stream_flush(stream, listener);
    }
    deliver(stream, offset, &packet->payload, listener);
    while (stream->held && offset_gap(stream->heard, stream->held->offset) <= 0)
        release_first(stream, listener);
}

void stream_acknowledge(Stream *stream, const Packet *packet) {
    uint32_t offset = packet->acknowledgement - stream->origin;
    advance(stream, offset, packet->time);
    int32_t progress = offset_gap(stream->acknowledged, offset);
    if (progress > 0) {
        stream->acknowledged = offset;
        stream->waiting_since = packet->time;
        stream->repeats = 0;
        stream->overtaken = false;
    } else if (!progress && packet->flags == TH_ACK && !cursor_length(&packet->payload)) {
        stream->overtaken |= stream_outstanding(stream) > 0;
    }
}

void stream_flush(Stream *stream, const Listener *listener) {
    while (stream->held)
        release_first(stream, listener);
}

uint32_t stream_hole(const Stream *stream) {
    if (!stream_has_gap(stream) || offset_gap(stream->acknowledged, stream->heard))
        return 0;
    return (stream->held ? stream->held->offset : stream->sent) - stream->heard;
}
