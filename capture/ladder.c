#include "capture/ladder.h"

#include "capture/stream.h"

#include <sys/param.h>

#define TICK ((usec_t)100)

/* The latest rung from the same end, if this one only repeats it. */
static Rung *repeated_rung(Ladder *ladder, const Rung *rung) {
    for (size_t i = ladder->count; i-- > 0;) {
        Rung *other = &ladder->rungs[i];
        if (other->end == rung->end)
            return other->flags == rung->flags && other->size == rung->size &&
                           other->icmp == rung->icmp
                       ? other
                       : NULL;
    }
    return NULL;
}

static void fill_rung(Rung *rung, uint32_t time, const Packet *packet, End from, Said said) {
    *rung = (Rung){
        .time = time,
        .size = (uint16_t)MIN(cursor_length(&packet->payload), UINT16_MAX),
        .flags = packet->flags & (TH_SYN | TH_ACK | TH_FIN | TH_RST),
        .ttl = packet->ttl,
        .end = (uint8_t)from,
        .said = said,
        .icmp = packet->kind == PACKET_ICMP_ERROR,
    };
}

void ladder_add(Ladder *ladder, const Packet *packet, End from, Said said) {
    if (!ladder->count)
        ladder->start = packet->time;
    uint32_t time = (uint32_t)MIN(MAX(packet->time - ladder->start, 0) / TICK, UINT32_MAX);
    Rung rung;
    fill_rung(&rung, time, packet, from, said);
    bool timed = ((usec_t)rung.time - ladder->last_time[from]) * TICK >= SHORTEST_TIMEOUT;
    ladder->last_time[from] = rung.time;
    Rung *same =
        ladder->last_sequence[from] == packet->sequence ? repeated_rung(ladder, &rung) : NULL;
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
    /* Not a copy of `rung`: reading whole what was just written byte by byte stalls the CPU. */
    fill_rung(&ladder->rungs[ladder->count++], time, packet, from, said);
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
                                              : NULL;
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
        AUTO_CLEAR(buffer_clear) Buffer text = {0};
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
