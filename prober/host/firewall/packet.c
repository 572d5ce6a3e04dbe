#include "prober/host/firewall/packet.h"

enum {
    MOST_FORMS = 32
};

static_assert(offsetof(Fields, padding) + 1 == sizeof(Fields), "packets are compared by memcmp");

Operand operand_at(size_t at, size_t size) {
    Operand operand = {.at = (uint16_t)at, .size = (uint8_t)size};
    memset(operand.mask, 0xff, size);
    return operand;
}

Operand operand_unknown(const char *name, size_t size) {
    Operand operand = operand_at(offsetof(Fields, unknown), size);
    operand.name = name;
    return operand;
}

Operand operand_constant(const void *bytes, size_t size) {
    Operand operand = {.size = (uint8_t)size};
    memcpy(operand.flip, bytes, size);
    return operand;
}

Operand operand_masked(Operand operand, const void *mask, const void *flip) {
    for (size_t i = 0; i < operand.size; i++) {
        operand.mask[i] &= ((const uint8_t *)mask)[i];
        operand.flip[i] &= ((const uint8_t *)mask)[i];
        operand.flip[i] ^= flip ? ((const uint8_t *)flip)[i] : 0;
    }
    operand.outcomes = 0;
    return operand;
}

Operand operand_big_endian(Operand operand) {
    if (htons(1) == 1)
        return operand;
    Operand swapped = operand;
    swapped.swapped = !operand.swapped;
    for (size_t i = 0; i < operand.size; i++) {
        swapped.mask[i] = operand.mask[operand.size - 1 - i];
        swapped.flip[i] = operand.flip[operand.size - 1 - i];
    }
    return swapped;
}

Operand operand_address(int family, Side side) {
    size_t first = family == AF_INET ? 12 : 8, size = family == AF_INET ? 4 : 16;
    return operand_at(offsetof(Fields, network) + first + side * size, size);
}

Operand operand_port(Side side) {
    return operand_at(offsetof(Fields, transport) + side * sizeof(uint16_t), sizeof(uint16_t));
}

Operand operand_tcp_flags(void) {
    return operand_at(offsetof(Fields, transport) + TCP_FLAGS_AT, 1);
}

Bits packet_load(const Packet *packet, const Operand *operand) {
    const uint8_t *value = (const uint8_t *)&packet->value,
                  *known = (const uint8_t *)&packet->known;
    Bits bits = {.size = operand->size};
    for (size_t i = 0; i < operand->size; i++) {
        size_t at = operand->at + (operand->swapped ? operand->size - 1 - i : i);
        bits.known[i] = (uint8_t)(known[at] | ~operand->mask[i]);
        bits.value[i] = ((value[at] & operand->mask[i]) ^ operand->flip[i]) & bits.known[i];
    }
    return bits;
}

void packet_store(Packet *packet, Operand field, const Bits *bits) {
    memcpy((uint8_t *)&packet->value + field.at, bits->value, field.size);
    memcpy((uint8_t *)&packet->known + field.at, bits->known, field.size);
}

void packet_set(Packet *packet, Operand field, const void *bytes) {
    memcpy((uint8_t *)&packet->value + field.at, bytes, field.size);
    memset((uint8_t *)&packet->known + field.at, 0xff, field.size);
}

void packet_forget(Packet *packet, Operand field) {
    packet_store(packet, field, &(Bits){});
}

void packet_copy(Packet *to, Operand to_field, const Packet *from, Operand from_field) {
    Bits bits = packet_load(from, &from_field);
    packet_store(to, to_field, &bits);
}

static bool bits_known(const Bits *bits) {
    for (size_t i = 0; i < bits->size; i++)
        if (bits->known[i] != 0xff)
            return false;
    return true;
}

Address packet_address(const Packet *packet, Side side) {
    Operand host_field = operand_address(packet->value.family, side),
            port_field = operand_port(side);
    Bits host = packet_load(packet, &host_field), port = packet_load(packet, &port_field);
    if (!bits_known(&host))
        return (Address){};
    return address_from_bytes(
        packet->value.family, host.value,
        (uint16_t)(bits_known(&port) ? port.value[0] << 8 | port.value[1] : 0));
}

Truth bits_within(const Bits *bits, const uint8_t *low, const uint8_t *high) {
    uint8_t most[OPERAND_SIZE];
    bool single = memcmp(low, high, bits->size) == 0;
    for (size_t i = 0; i < bits->size; i++) {
        if (single && (bits->value[i] ^ low[i]) & bits->known[i])
            return NO;
        most[i] = (uint8_t)(bits->value[i] | ~bits->known[i]);
    }
    if (memcmp(most, low, bits->size) < 0 || memcmp(bits->value, high, bits->size) > 0)
        return NO;
    bool inside = memcmp(bits->value, low, bits->size) >= 0 && memcmp(most, high, bits->size) <= 0;
    return inside ? YES : MAYBE;
}

static void widen(Packet *packet, const Packet *other) {
    uint8_t *value = (uint8_t *)&packet->value, *known = (uint8_t *)&packet->known;
    for (size_t i = 0; i < sizeof(Fields); i++) {
        uint8_t same = (uint8_t)~(value[i] ^ ((const uint8_t *)&other->value)[i]);
        known[i] &= ((const uint8_t *)&other->known)[i] & same;
        value[i] &= known[i];
    }
}

void packets_add(Packets *packets, const Packet *packet) {
    FOREACH (other, packets)
        if (memcmp(other, packet, sizeof *packet) == 0)
            return;
    if (packets->count < MOST_FORMS)
        ARRAY_PUSH(packets, *packet);
    else
        widen(&packets->items[MOST_FORMS - 1], packet);
}

void packets_merge(Packets *to, const Packets *from) {
    FOREACH (packet, from)
        packets_add(to, packet);
}

void packets_clear(Packets *packets) {
    ARRAY_CLEAR(packets);
}

void packets_move(Packets *to, Packets *from) {
    free(to->items);
    *to = *from;
    *from = (Packets){};
}
