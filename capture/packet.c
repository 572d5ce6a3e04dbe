#include "capture/packet.h"

#include <linux/if_ether.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>

enum {
    MOST_LAYERS = 32,
    COOKED_OUTGOING = 4,
    NFLOG_PAYLOAD = 9,
};

typedef enum Layer {
    LAYER_NONE, /* the packet's kind is set, or there is nothing further that we read */
    LAYER_ETHERNET,
    LAYER_VLAN,
    LAYER_COOKED,
    LAYER_COOKED_2,
    LAYER_LOOPBACK,
    LAYER_NFLOG,
    LAYER_IP,
    LAYER_IPV6_OPTIONS,
    LAYER_IPV6_FRAGMENT,
    LAYER_UDP,
    LAYER_VXLAN,
    LAYER_GENEVE,
    LAYER_ICMP,
    LAYER_TCP,
} Layer;

static Layer by_link(uint16_t link) {
    switch (link) {
    case LINK_ETHERNET:
        return LAYER_ETHERNET;
    case LINK_COOKED:
        return LAYER_COOKED;
    case LINK_COOKED_2:
        return LAYER_COOKED_2;
    case LINK_BSD_LOOPBACK:
    case LINK_OPENBSD_LOOPBACK:
        return LAYER_LOOPBACK;
    case LINK_NFLOG:
        return LAYER_NFLOG;
    case LINK_RAW:
    case LINK_RAW_LINUX:
    case LINK_RAW_OPENBSD:
    case LINK_IPV4:
    case LINK_IPV6:
        return LAYER_IP;
    default:
        return LAYER_NONE;
    }
}

static Layer by_ethertype(uint16_t type) {
    switch (type) {
    case ETH_P_IP:
    case ETH_P_IPV6:
        return LAYER_IP;
    case ETH_P_8021Q:
    case ETH_P_8021AD:
    case ETH_P_QINQ1:
        return LAYER_VLAN;
    case ETH_P_TEB:
        return LAYER_ETHERNET;
    default:
        return LAYER_NONE;
    }
}

static Layer by_protocol(uint8_t protocol) {
    static const uint8_t layers[256] = {
        [IPPROTO_TCP] = LAYER_TCP,
        [IPPROTO_UDP] = LAYER_UDP,
        [IPPROTO_ICMP] = LAYER_ICMP,
        [IPPROTO_ICMPV6] = LAYER_ICMP,
        [IPPROTO_IPIP] = LAYER_IP,
        [IPPROTO_IPV6] = LAYER_IP,
        [IPPROTO_HOPOPTS] = LAYER_IPV6_OPTIONS,
        [IPPROTO_ROUTING] = LAYER_IPV6_OPTIONS,
        [IPPROTO_DSTOPTS] = LAYER_IPV6_OPTIONS,
        [IPPROTO_FRAGMENT] = LAYER_IPV6_FRAGMENT,
    };
    return layers[protocol];
}

static Layer decode_ethernet(Cursor *cursor) {
    Cursor header = cursor_fields(cursor, ETH_HLEN);
    cursor_skip(&header, 2 * ETH_ALEN);
    return by_ethertype(cursor_u16(&header));
}

static Layer decode_vlan(Cursor *cursor) {
    cursor_skip(cursor, 2);
    return by_ethertype(cursor_u16(cursor));
}

static Heading heading_of(uint16_t hardware, uint16_t direction) {
    if (hardware == ARPHRD_LOOPBACK)
        return HEADING_LOOPBACK;
    return direction == COOKED_OUTGOING ? HEADING_OUT : HEADING_IN;
}

static Layer decode_cooked(Cursor *cursor, Packet *packet) {
    Cursor header = cursor_fields(cursor, 16);
    uint16_t direction = cursor_u16(&header);
    packet->heading = heading_of(cursor_u16(&header), direction);
    cursor_skip(&header, 10);
    return by_ethertype(cursor_u16(&header));
}

static Layer decode_cooked_2(Cursor *cursor, Packet *packet) {
    Cursor header = cursor_fields(cursor, 20);
    uint16_t type = cursor_u16(&header);
    cursor_skip(&header, 2);
    packet->interface = cursor_u32(&header);
    uint16_t hardware = cursor_u16(&header);
    packet->heading = heading_of(hardware, cursor_u8(&header));
    return by_ethertype(type);
}

/* Its one field is an address family, whose value and byte order vary. IP gives its own version. */
static Layer decode_loopback(Cursor *cursor) {
    cursor_skip(cursor, 4);
    return LAYER_IP;
}

static Layer decode_nflog(Cursor *cursor) {
    cursor_skip(cursor, 4);
    /* Attributes are in some host's byte order. Their types are small, which gives it away. */
    const uint8_t *first = cursor_peek(cursor, 4);
    cursor->little_endian = first && first[2];
    while (cursor_length(cursor)) {
        uint16_t length = cursor_u16(cursor), type = cursor_u16(cursor);
        Cursor value = cursor_child(cursor, (size_t)length - 4);
        if (type == NFLOG_PAYLOAD) {
            *cursor = value;
            cursor->little_endian = false;
            /* The rule may have logged only the packet's start. */
            cursor->missing += IP_MAXPACKET;
            return LAYER_IP;
        }
        cursor_skip(cursor, cursor_length(cursor) ? padding_after(length) : 0);
    }
    return LAYER_NONE;
}

static void read_addresses(Cursor *cursor, int family, uint8_t size, Packet *packet) {
    address_set(&packet->source, family, cursor_fields(cursor, size).at);
    address_set(&packet->destination, family, cursor_fields(cursor, size).at);
}

/* Segmentation offload leaves the length zero in large packets. */
static void keep_payload(Cursor *cursor, size_t length, size_t counted_header) {
    if (length)
        *cursor = cursor_child(cursor, length - counted_header);
}

static Layer decode_ipv4(Cursor *cursor, size_t header_size, Packet *packet) {
    Cursor header = cursor_fields(cursor, sizeof(struct iphdr) - 1);
    cursor_skip(&header, 1);
    uint16_t length = cursor_u16(&header);
    cursor_skip(&header, 2);
    uint16_t fragment = cursor_u16(&header);
    packet->ttl = cursor_u8(&header);
    uint8_t protocol = cursor_u8(&header);
    cursor_skip(&header, 2);
    read_addresses(&header, AF_INET, 4, packet);
    cursor_skip(cursor, header_size - sizeof(struct iphdr));
    keep_payload(cursor, length, header_size);
    /* What a first fragment encloses is longer than it, and later ones have no header. */
    if (fragment & IP_MF && protocol != IPPROTO_TCP)
        cursor->missing += IP_MAXPACKET;
    return fragment & IP_OFFMASK ? LAYER_NONE : by_protocol(protocol);
}

static Layer decode_ipv6(Cursor *cursor, Packet *packet) {
    Cursor header = cursor_fields(cursor, sizeof(struct ip6_hdr) - 1);
    cursor_skip(&header, 3);
    uint16_t length = cursor_u16(&header);
    uint8_t protocol = cursor_u8(&header);
    packet->ttl = cursor_u8(&header);
    read_addresses(&header, AF_INET6, 16, packet);
    keep_payload(cursor, length, 0);
    return by_protocol(protocol);
}

static Layer decode_ip(Cursor *cursor, Packet *packet) {
    uint8_t first = cursor_u8(cursor);
    if (first >> 4 == 4)
        return decode_ipv4(cursor, (first & 0xfU) * 4, packet);
    if (first >> 4 == 6)
        return decode_ipv6(cursor, packet);
    cursor_fail(cursor, FAULT_INVALID);
    return LAYER_NONE;
}

static Layer decode_ipv6_options(Cursor *cursor) {
    uint8_t protocol = cursor_u8(cursor);
    cursor_skip(cursor, cursor_u8(cursor) * 8U + 6);
    return by_protocol(protocol);
}

static Layer decode_ipv6_fragment(Cursor *cursor) {
    uint8_t protocol = cursor_u8(cursor);
    cursor_skip(cursor, 1);
    uint16_t offset = cursor_u16(cursor) >> 3;
    cursor_skip(cursor, 4);
    return offset ? LAYER_NONE : by_protocol(protocol);
}

static Layer decode_udp(Cursor *cursor, Packet *packet) {
    cursor_skip(cursor, 2);
    uint16_t port = cursor_u16(cursor);
    cursor_skip(cursor, 4);
    if (packet->icmp.sender.family)
        return LAYER_NONE;
    return port == 4789 || port == 8472 ? LAYER_VXLAN : port == 6081 ? LAYER_GENEVE : LAYER_NONE;
}

static Layer decode_vxlan(Cursor *cursor) {
    cursor_skip(cursor, 8);
    return LAYER_ETHERNET;
}

static Layer decode_geneve(Cursor *cursor) {
    size_t options = (cursor_u8(cursor) & 0x3fU) * 4;
    cursor_skip(cursor, 1);
    uint16_t type = cursor_u16(cursor);
    cursor_skip(cursor, 4 + options);
    return by_ethertype(type);
}

static Layer decode_icmp(Cursor *cursor, Packet *packet) {
    if (packet->icmp.sender.family)
        return LAYER_NONE;
    bool v4 = packet->source.family == AF_INET;
    uint8_t type = cursor_u8(cursor), code = cursor_u8(cursor);
    cursor_skip(cursor, 6);
    bool echo_reply = type == (v4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY);
    packet->kind = echo_reply ? PACKET_ECHO_REPLY : PACKET_OTHER_ICMP;
    if (v4 ? type != ICMP_DEST_UNREACH && type != ICMP_TIME_EXCEEDED : type & ICMP6_INFOMSG_MASK)
        return LAYER_NONE;
    packet->icmp = (IcmpFacts){.sender = packet->source, .type = type, .code = code};
    /* The quotation is the start of a longer packet. */
    cursor->missing += IP_MAXPACKET;
    return LAYER_IP;
}

static Layer decode_tcp(Cursor *cursor, Packet *packet) {
    bool quoted = packet->icmp.sender.family;
    Cursor header = cursor_fields(cursor, 8);
    packet->source.port = cursor_u16(&header);
    packet->destination.port = cursor_u16(&header);
    packet->sequence = cursor_u32(&header);
    packet->kind = quoted ? PACKET_ICMP_ERROR : PACKET_TCP;
    /* Old routers quote no more than this. */
    if (quoted && cursor->size < 6)
        return LAYER_NONE;
    header = cursor_fields(cursor, 6);
    packet->acknowledgement = cursor_u32(&header);
    size_t header_size = (size_t)(cursor_u8(&header) >> 4) * 4;
    packet->flags = cursor_u8(&header);
    if (header_size < sizeof(struct tcphdr))
        cursor_fail(cursor, FAULT_INVALID);
    cursor_skip(cursor, header_size - 14);
    packet->payload = cursor_copy(cursor);
    return LAYER_NONE;
}

/* Reads one header, leaves the cursor on what that encloses, and names it. */
static Layer decode(Layer layer, Cursor *cursor, Packet *packet) {
    switch (layer) {
    case LAYER_ETHERNET:
        return decode_ethernet(cursor);
    case LAYER_VLAN:
        return decode_vlan(cursor);
    case LAYER_COOKED:
        return decode_cooked(cursor, packet);
    case LAYER_COOKED_2:
        return decode_cooked_2(cursor, packet);
    case LAYER_LOOPBACK:
        return decode_loopback(cursor);
    case LAYER_NFLOG:
        return decode_nflog(cursor);
    case LAYER_IP:
        return decode_ip(cursor, packet);
    case LAYER_IPV6_OPTIONS:
        return decode_ipv6_options(cursor);
    case LAYER_IPV6_FRAGMENT:
        return decode_ipv6_fragment(cursor);
    case LAYER_UDP:
        return decode_udp(cursor, packet);
    case LAYER_VXLAN:
        return decode_vxlan(cursor);
    case LAYER_GENEVE:
        return decode_geneve(cursor);
    case LAYER_ICMP:
        return decode_icmp(cursor, packet);
    case LAYER_TCP:
        return decode_tcp(cursor, packet);
    case LAYER_NONE:
        break;
    }
    return LAYER_NONE;
}

/* With all of it inline, the cursor stays in registers. */
__attribute__((flatten)) void packet_decode(const Frame *frame, Packet *packet) {
    Layer layer = by_link(frame->link);
    /* Copying takes a few vector moves, where zeroing would be a slow string instruction. */
    static Packet blank;
    *packet = blank;
    packet->kind = layer ? PACKET_OTHER : PACKET_UNKNOWN_LINK;
    packet->time = frame->time;
    packet->interface = frame->interface;
    packet->link = frame->link;
    Cursor cursor = cursor_of(frame->bytes, frame->size);
    cursor.missing = frame->length > frame->size ? frame->length - frame->size : 0;
    for (int depth = 0; layer && depth < MOST_LAYERS; depth++) {
        layer = decode(layer, &cursor, packet);
        if (cursor.fault) {
            packet->kind = packet->icmp.sender.family  ? PACKET_OTHER_ICMP
                           : cursor.fault == FAULT_CUT ? PACKET_CUT
                                                       : PACKET_INVALID;
            return;
        }
        packet->header_size = (uint32_t)(cursor.at - frame->bytes);
    }
}
