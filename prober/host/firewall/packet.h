/* A packet as a netfilter rule sees it, where each bit is either known or not. */
#pragma once

#include "prober/base/address.h"

/* In this order, so that "and" is the lesser and "or" the greater of two. */
typedef enum Truth {
    NO,
    MAYBE,
    YES,
} Truth;

static inline Truth truth_not(Truth truth) {
    return (Truth)(YES - truth);
}

/* nftables' bits, then the two that only iptables counts as states. */
enum {
    STATE_INVALID = 1,
    STATE_ESTABLISHED = 2,
    STATE_RELATED = 4,
    STATE_NEW = 8,
    STATE_UNTRACKED = 64,
    STATE_SNAT = 128,
    STATE_DNAT = 256,
};

enum {
    OPERAND_SIZE = 16,
    TCP_FLAGS_AT = 13,
};

/* Each member has the size and byte order that nftables gives it. No padding is hidden. */
typedef struct Fields {
    uint8_t unknown[OPERAND_SIZE]; /* stands for all that is not modelled */
    uint8_t network[40], transport[20];
    char input_name[16], output_name[16];
    uint8_t original_source[16], original_destination[16];
    uint32_t input, output, mark, uid, gid;
    uint32_t source_type, destination_type; /* RTN_LOCAL, RTN_UNICAST */
    uint32_t state, status, connection_mark;
    uint16_t original_source_port, original_destination_port, ethertype;
    uint8_t family, protocol, direction, packet_type;
    uint8_t untracked; /* a rule said notrack */
    uint8_t padding;
} Fields;

/* A zeroed packet is wholly unknown. A bit that is not known has the value 0. */
typedef struct Packet {
    Fields value, known;
} Packet;

/* Some bytes of a packet, reversed if `swapped`, then `& mask ^ flip`. */
typedef struct Operand {
    uint16_t at; /* offset into Fields */
    uint8_t size;
    bool swapped;
    uint8_t mask[OPERAND_SIZE], flip[OPERAND_SIZE];
    uint32_t outcomes; /* if not 0, it is an unknown number below this, in host order */
    const char *name;  /* static; of an unknown operand */
} Operand;

typedef struct Bits {
    uint8_t value[OPERAND_SIZE], known[OPERAND_SIZE];
    uint8_t size;
} Bits;

Operand operand_at(size_t at, size_t size);
#define FIELD(member) operand_at(offsetof(Fields, member), sizeof(((Fields *)0)->member))
Operand operand_unknown(const char *name, size_t size);
Operand operand_constant(const void *bytes, size_t size);
/* `mask` and `flip` are as long as the operand; `flip` may be null. */
Operand operand_masked(Operand operand, const void *mask, const void *flip);
/* What htonl does to a number. */
Operand operand_big_endian(Operand operand);

typedef enum Side {
    SOURCE,
    DESTINATION,
} Side;

Operand operand_address(int family, Side side);
Operand operand_port(Side side);
Operand operand_tcp_flags(void);

Bits packet_load(const Packet *packet, const Operand *operand);
/* Only the place of `field` counts, not its mask. */
void packet_store(Packet *packet, Operand field, const Bits *bits);
void packet_set(Packet *packet, Operand field, const void *bytes);
void packet_forget(Packet *packet, Operand field);
void packet_copy(Packet *to, Operand to_field, const Packet *from, Operand from_field);
#define PACKET_SET(packet, member, number)                                                         \
    packet_set(packet, FIELD(member), &(typeof((packet)->value.member)){number})
/* No address unless all of it is known. The port is 0 if that is not. */
Address packet_address(const Packet *packet, Side side);

/* Whether the bits, as a big-endian number, lie between two others of their size. */
Truth bits_within(const Bits *bits, const uint8_t *low, const uint8_t *high);

/* The forms that one packet may have by now. Past a limit the last one widens to cover the rest,
 * so the set can lose precision but never a possibility. */
typedef ARRAY(Packet) Packets;

void packets_add(Packets *packets, const Packet *packet);
void packets_merge(Packets *to, const Packets *from);
void packets_clear(Packets *packets);
/* Frees `to` and leaves `from` empty. */
void packets_move(Packets *to, Packets *from);
