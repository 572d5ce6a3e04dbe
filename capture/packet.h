/* Decoding a frame down to its innermost TCP or ICMP header, through VLAN tags and tunnels. */
#pragma once

#include "capture/cursor.h"
#include "capture/frame.h"
#include "prober/evidence.h"

#include <netinet/tcp.h>

typedef enum PacketKind {
    PACKET_TCP,
    PACKET_ICMP_ERROR, /* about a TCP segment, which the addresses, `sequence` and `flags` describe
                        */
    PACKET_ECHO_REPLY,
    PACKET_OTHER_ICMP,
    PACKET_OTHER,
    PACKET_CUT,
    PACKET_INVALID,
    PACKET_UNKNOWN_LINK,
    PACKET_KIND_COUNT,
} PacketKind;

/* As the capturing host sees it. Only cooked frames tell. */
typedef enum Heading {
    HEADING_UNKNOWN,
    HEADING_IN,
    HEADING_OUT,
    HEADING_LOOPBACK,
} Heading;

enum {
    /* Lower TTLs are those of a traceroute. */
    ORDINARY_TTL = 33,
};

/* It borrows the frame's bytes. */
typedef struct Packet {
    PacketKind kind;
    usec_t time;
    uint32_t interface; /* the kernel's index where the frame has one, or else the file's */
    Heading heading;
    uint16_t link;
    uint32_t header_size; /* of the frame: the bytes that hold nobody's data */

    Address source, destination;
    uint8_t ttl;
    uint8_t flags; /* TH_SYN and the like */
    uint32_t sequence, acknowledgement;
    Cursor payload;
    IcmpFacts icmp;
} Packet;

void packet_decode(const Frame *frame, Packet *packet);

/* The first packet of a connection. */
static inline bool packet_is_syn(const Packet *packet) {
    return packet->kind == PACKET_TCP && (packet->flags & (TH_SYN | TH_ACK | TH_RST)) == TH_SYN;
}
