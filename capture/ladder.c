#include "capture/ladder.h"

#include "capture/stream.h"

#include <sys/param.h>

constexpr usec_t TICK = 100;

static uint16_t size_of(const Packet *packet) {
    return (uint16_t)MIN(cursor_length(&packet->payload), UINT16_MAX);
}

static uint8_t flags_of(const Packet *packet) {
    return packet->flags & (TH_SYN | TH_ACK | TH_FIN | TH_RST);
}

/* The latest rung from the same end, if the packet only repeats it. */
static Rung *repeated_rung(Ladder *ladder, const Packet *packet, End from) {
    if (ladder->last_sequence[from] != packet->sequence)
        return nullptr;
    for (size_t i = ladder->count; i-- > 0;) {
        Rung *rung = &ladder->rungs[i];
        if (rung->end == from)
            return rung->size == size_of(packet) && rung->flags == flags_of(packet) &&
                           rung->icmp == (packet->kind == PACKET_ICMP_ERROR)
                       ? rung
                       : nullptr;
    }
    return nullptr;
}

void ladder_add(Ladder *ladder, const Packet *packet, End from, Said said) {
    if (!ladder->count)
        ladder->start = packet->time;
    uint64_t ticks = (uint64_t)MAX(packet->time - ladder->start, 0) / TICK;
    uint32_t time = (uint32_t)MIN(ticks, UINT32_MAX);
    bool timed = ((usec_t)time - ladder->last_time[from]) * TICK >= SHORTEST_TIMEOUT;
    ladder->last_time[from] = time;
    Rung *same = repeated_rung(ladder, packet, from);
    if (same) {
        if (timed && same->repeats < UINT8_MAX)
            same->repeats++;
        return;
    }
    ladder->last_sequence[from] = packet->sequence;
    if (ladder->count == COUNT_OF(ladder->rungs)) {
        ladder->abridged = true;
        ladder->count--;
    }
    ladder->rungs[ladder->count++] = (Rung){
        .time = time,
        .size = size_of(packet),
        .flags = flags_of(packet),
        .ttl = packet->ttl,
        .end = (uint8_t)from,
        .said = said,
        .icmp = packet->kind == PACKET_ICMP_ERROR,
    };
}

static void describe_segment(const Rung *rung, Buffer *text) {
    static const char *const landmarks[] = {
        [SAID_NOTHING] = "data",
        [SAID_ENCRYPTED] = "encrypted",
        [SAID_PROXY_HEADER] = "PROXY header",
        [SAID_CONNECT] = "CONNECT",
        [SAID_HTTP] = "HTTP",
        [SAID_CERTIFICATE] = "Certificate",
        [SAID_SERVER_HELLO] = "ServerHello",
        [SAID_CLIENT_HELLO] = "ClientHello",
        [SAID_SEALED_ALERT] = "encrypted alert",
        [SAID_ALERT] = "fatal alert",
    };
    const char *flag = rung->flags & TH_RST   ? "RST"
                       : rung->flags & TH_FIN ? "FIN"
                       : rung->flags & TH_SYN ? (rung->flags & TH_ACK ? "SYN-ACK" : "SYN")
                                              : nullptr;
    if (rung->size)
        buffer_format(text, "%s, %u byte%s%s", landmarks[rung->said], rung->size,
                      plural(rung->size), flag ? ", " : "");
    if (flag || !rung->size)
        buffer_format(text, "%s", flag ? flag : "ACK");
    if (rung->flags & (TH_SYN | TH_RST))
        buffer_format(text, ", TTL %u", rung->ttl);
}

void ladder_draw(const Ladder *ladder, const IcmpFacts *icmp, Lines *lines) {
    for (size_t i = 0; i < ladder->count; i++) {
        const Rung *rung = &ladder->rungs[i];
        AUTO_CLEAR(buffer_clear) Buffer text = {};
        if (rung->icmp)
            buffer_format(&text, "ICMP %s from %s", icmp_name(icmp),
                          address_text(&icmp->sender).text);
        else
            describe_segment(rung, &text);
        if (rung->repeats)
            buffer_format(&text, " (%u times)", rung->repeats + 1);
        if (ladder->abridged && i + 1 == ladder->count)
            lines_add(lines, "     ...");
        lines_add(lines, "%8.4f s %s %s", (double)(rung->time * TICK) / SECOND,
                  rung->end == END_CLIENT ? "-->" : "<--", text.data);
    }
}
