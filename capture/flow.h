/* One TCP connection as a capture shows it, built up packet by packet. It records; outcome.h
 * interprets. */
#pragma once

#include "capture/ladder.h"
#include "capture/stream.h"

typedef struct Party {
    Address address;
    Stream stream;
    usec_t last_seen; /* of its latest packet */
    bool seen;
    bool sent_syn, sent_fin, sent_reset;
    uint8_t first_ttl, last_ttl; /* before any RST */
    uint8_t reset_ttl;
    uint32_t interface; /* of its first packet; TTLs from elsewhere do not compare */
} Party;

typedef struct Flow {
    Party ends[2];
    usec_t first, last;
    usec_t last_syn;
    usec_t accepted; /* when the SYN was answered */
    usec_t asked;    /* when the client last sent new data while the server had not answered */
    usec_t answered; /* when the server's first data after that was seen */
    usec_t closed;   /* when the first FIN or RST was seen */
    uint8_t syns;    /* copies apart */
    uint8_t syns_after_reply;
    uint8_t turns;   /* how often the sender of new data changed */
    uint8_t speaker; /* the End that last sent new data */
    uint8_t closer;  /* the End that closed first, if `closing` */
    bool closing, closed_by_reset;
    bool midstream; /* it opened before the capture did, so its roles are a guess */
    bool established;
    bool syn_came_in, syn_went_out; /* as far as the frames tell */
    IcmpFacts icmp;                 /* the first error about it */
    Dialogue dialogue;
    Ladder ladder;
} Flow;

/* Whether a flow can begin with this packet. */
bool flow_can_open(const Packet *packet);
/* Initialises the flow from its first packet, which must then be fed to it. */
void flow_open(Flow *flow, const Packet *packet);
/* Whether the packet, which has the flow's addresses, opens a new connection with them. */
bool flow_is_replaced_by(const Flow *flow, const Packet *packet, End from);
/* `from` is the sender; for an ICMP error, that of the segment which it quotes.
 * Returns whether the packet was the answer to the SYN. */
bool flow_feed(Flow *flow, const Packet *packet, End from, Glossary *glossary);
/* How many bytes of a frame that was just fed may be written to a file: its headers, and its part
 * of a TLS handshake. */
uint32_t flow_public_size(const Flow *flow, const Packet *packet, End from);
/* Whether both ends are done with it. */
bool flow_is_over(const Flow *flow);
/* Reads past any gap that the capture will not fill now. */
void flow_end(Flow *flow, Glossary *glossary);
/* Releases what the flow borrowed. */
void flow_close(Flow *flow, Glossary *glossary);
