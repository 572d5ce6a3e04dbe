#include "capture/flow.h"

#include <sys/param.h>

enum {
    /* No window is larger. Numbers further off belong to another connection. */
    LARGEST_WINDOW = 1 << 30,
    /* The most that a SYN can carry, or a RST plausibly skip. */
    NEARBY = 1 << 16,
};

static bool is_syn_ack(const Packet *packet) {
    return (packet->flags & (TH_SYN | TH_ACK | TH_RST)) == (TH_SYN | TH_ACK);
}

bool flow_can_open(const Packet *packet) {
    /* A SYN that a host fails to send is captured only within its own ICMP error. */
    return packet->kind == PACKET_TCP ||
           (packet->kind == PACKET_ICMP_ERROR && (packet->flags & (TH_SYN | TH_ACK)) == TH_SYN);
}

void flow_open(Flow *flow, const Packet *packet) {
    bool midstream = !(packet->flags & TH_SYN) || packet->flags & TH_RST;
    /* Clients' ports are the high ones. */
    bool from_server =
        midstream ? packet->source.port < packet->destination.port : is_syn_ack(packet);
    *flow = (Flow){.first = packet->time, .last = packet->time, .midstream = midstream};
    flow->ends[END_CLIENT].address = from_server ? packet->destination : packet->source;
    flow->ends[END_SERVER].address = from_server ? packet->source : packet->destination;
    if (midstream) {
        dialogue_lose(&flow->dialogue, END_CLIENT);
        dialogue_lose(&flow->dialogue, END_SERVER);
    } else {
        stream_start(&flow->ends[END_CLIENT].stream,
                     from_server ? packet->acknowledgement : packet->sequence + 1);
    }
}

static bool answers_syn(const Flow *flow, const Packet *packet) {
    return packet->flags & TH_ACK &&
           packet->acknowledgement - flow->ends[END_CLIENT].stream.origin < NEARBY;
}

bool flow_is_replaced_by(const Flow *flow, const Packet *packet, End from) {
    if (packet_is_syn(packet))
        return flow->midstream || from != END_CLIENT ||
               packet->sequence + 1 != flow->ends[END_CLIENT].stream.origin;
    return packet->kind == PACKET_TCP && is_syn_ack(packet) &&
           (flow->midstream || from != END_SERVER || !answers_syn(flow, packet));
}

/* Stragglers of an earlier connection on the same ports, and blind RSTs, are not believed. */
static bool belongs(const Flow *flow, const Packet *packet, End from) {
    const Stream *stream = &flow->ends[from].stream;
    if (!stream->started)
        return flow->midstream || flow->established || answers_syn(flow, packet);
    uint32_t offset = stream_offset(stream, packet);
    int32_t ahead = offset_gap(stream->sent, offset);
    if (packet->flags & TH_RST)
        return ahead < NEARBY && offset_gap(stream->acknowledged, offset) > -NEARBY;
    return ahead < LARGEST_WINDOW && ahead > -LARGEST_WINDOW;
}

static void note_syn(Flow *flow, const Packet *packet) {
    const Party *client = &flow->ends[END_CLIENT];
    flow->syn_came_in |= packet->heading == HEADING_IN;
    flow->syn_went_out |= packet->heading == HEADING_OUT;
    if (flow->syns && (packet->time - flow->last_syn < SHORTEST_TIMEOUT ||
                       packet->interface != client->interface || flow->syns == UINT8_MAX))
        return;
    if (flow->ends[END_SERVER].sent_syn && packet->time - flow->accepted >= SHORTEST_TIMEOUT)
        flow->syns_after_reply++;
    flow->syns++;
    flow->last_syn = packet->time;
}

static void note_sender(Party *party, const Packet *packet) {
    if (!party->seen) {
        party->seen = true;
        party->interface = packet->interface;
        party->first_ttl = party->last_ttl = packet->flags & TH_RST ? 0 : packet->ttl;
    }
    bool comparable = packet->interface == party->interface;
    if (packet->flags & TH_RST && !party->sent_reset)
        party->reset_ttl = comparable ? packet->ttl : 0;
    else if (comparable && !party->sent_reset)
        party->last_ttl = packet->ttl;
    party->last_seen = packet->time;
    party->sent_syn |= (packet->flags & (TH_SYN | TH_RST)) == TH_SYN;
    party->sent_fin |= packet->flags & TH_FIN;
    party->sent_reset |= packet->flags & TH_RST;
}

static void note_opening(Flow *flow, const Packet *packet, End from) {
    Party *party = &flow->ends[from];
    if (packet_is_syn(packet)) {
        note_syn(flow, packet);
    } else if (from == END_SERVER && packet->flags & (TH_SYN | TH_RST)) {
        if (is_syn_ack(packet))
            stream_start(&party->stream, packet->sequence + 1);
    } else if (!(packet->flags & TH_RST)) {
        flow->established = true;
    }
}

static void note_speaker(Flow *flow, End from, usec_t time) {
    if ((!flow->turns || flow->speaker != from) && flow->turns < UINT8_MAX)
        flow->turns++;
    flow->speaker = (uint8_t)from;
    if (flow->dialogue.ends[END_SERVER].language || flow->answered)
        flow->answered = flow->answered ? flow->answered : time;
    else if (from == END_CLIENT)
        flow->asked = time;
}

/* Where the handshake was missed, the numbers can still be followed, but the bytes not read. */
static void join_late(Flow *flow, End end, uint32_t sequence) {
    if (flow->ends[end].stream.started)
        return;
    stream_start(&flow->ends[end].stream, sequence);
    dialogue_lose(&flow->dialogue, end);
}

static void follow_streams(Flow *flow, const Packet *packet, End from, Glossary *glossary) {
    Stream *own = &flow->ends[from].stream, *peer = &flow->ends[other_end(from)].stream;
    if (!(packet->flags & (TH_SYN | TH_RST))) {
        join_late(flow, from, packet->sequence);
        if (packet->flags & TH_ACK)
            join_late(flow, other_end(from), packet->acknowledgement);
    }
    if (peer->started && packet->flags & TH_ACK)
        stream_acknowledge(peer, packet);
    if (!own->started)
        return;
    uint32_t heard = own->heard;
    stream_send(own, packet, &(Listener){&flow->dialogue, from, glossary});
    if (own->heard != heard)
        note_speaker(flow, from, packet->time);
}

static void note_closing(Flow *flow, const Packet *packet, End from) {
    flow->dialogue.client_closed |= from == END_CLIENT;
    if (flow->closing)
        return;
    flow->closing = true;
    flow->closer = (uint8_t)from;
    flow->closed = packet->time;
    flow->closed_by_reset = packet->flags & TH_RST;
}

static void feed_error(Flow *flow, const Packet *packet, End from) {
    if (!flow->icmp.sender.family)
        flow->icmp = packet->icmp;
    if (flow->icmp.type == packet->icmp.type && flow->icmp.code == packet->icmp.code)
        ladder_add(&flow->ladder, packet, other_end(from), SAID_NOTHING);
}

bool flow_feed(Flow *flow, const Packet *packet, End from, Glossary *glossary) {
    if (packet->kind == PACKET_ICMP_ERROR) {
        feed_error(flow, packet, from);
        return false;
    }
    if (!belongs(flow, packet, from))
        return false;
    bool answer = from == END_SERVER && !flow->midstream && !flow->established &&
                  !flow->ends[from].seen && packet->flags & (TH_SYN | TH_RST);
    if (answer)
        flow->accepted = packet->time;
    flow->first = MIN(flow->first, packet->time);
    flow->last = MAX(flow->last, packet->time);
    if (!flow->established || packet_is_syn(packet))
        note_opening(flow, packet, from);
    note_sender(&flow->ends[from], packet);

    Speech *speech = &flow->dialogue.ends[from];
    speech->said = SAID_NOTHING;
    follow_streams(flow, packet, from, glossary);
    if (packet->flags & (TH_FIN | TH_RST))
        note_closing(flow, packet, from);
    ladder_add(&flow->ladder, packet, from, speech->said);
    return answer;
}

uint32_t flow_public_size(const Flow *flow, const Packet *packet, End from) {
    const Speech *speech = &flow->dialogue.ends[from];
    const Stream *stream = &flow->ends[from].stream;
    uint32_t offset = stream_offset(stream, packet);
    /* Offsets come round again after 4 GiB. */
    if (packet->kind != PACKET_TCP || packet->flags & TH_RST || !stream->started ||
        stream->long_run || offset < speech->public_from || offset >= speech->public_until)
        return packet->header_size;
    return packet->header_size + (uint32_t)MIN(packet->payload.size, speech->public_until - offset);
}

bool flow_is_over(const Flow *flow) {
    const Party *client = &flow->ends[END_CLIENT], *server = &flow->ends[END_SERVER];
    return client->sent_reset || server->sent_reset || (client->sent_fin && server->sent_fin);
}

void flow_end(Flow *flow, Glossary *glossary) {
    /* Bytes that the peer never acknowledged did not reach it either: that gap is evidence. */
    for (End end = END_CLIENT; end <= END_SERVER; end++)
        if (!stream_hole(&flow->ends[end].stream))
            stream_flush(&flow->ends[end].stream, &(Listener){&flow->dialogue, end, glossary});
}

void flow_close(Flow *flow, Glossary *glossary) {
    for (End end = END_CLIENT; end <= END_SERVER; end++)
        stream_flush(&flow->ends[end].stream, &(Listener){&flow->dialogue, end, glossary});
    dialogue_clear(&flow->dialogue, glossary);
}
