#include "prober/base/address.h"

#include "prober/base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>

Address address_from_bytes(int family, const void *bytes, uint16_t port) {
    Address address;
    address_set(&address, family, bytes);
    address.port = port;
    return address;
}

Address address_from_socket(const struct sockaddr *socket_address) {
    const SocketAddress *from = (const void *)socket_address;
    if (socket_address->sa_family == AF_INET)
        return address_from_bytes(AF_INET, &from->v4.sin_addr, ntohs(from->v4.sin_port));
    if (socket_address->sa_family != AF_INET6)
        return (Address){};
    Address address = address_from_bytes(AF_INET6, &from->v6.sin6_addr, ntohs(from->v6.sin6_port));
    address.scope = from->v6.sin6_scope_id;
    return address;
}

socklen_t address_to_socket(const Address *address, SocketAddress *socket_address) {
    memset(socket_address, 0, sizeof *socket_address);
    socket_address->any.sa_family = address->family;
    if (address->family == AF_INET) {
        socket_address->v4.sin_port = htons(address->port);
        memcpy(&socket_address->v4.sin_addr, address->bytes, 4);
        return sizeof socket_address->v4;
    }
    socket_address->v6.sin6_port = htons(address->port);
    socket_address->v6.sin6_scope_id = address->scope;
    memcpy(&socket_address->v6.sin6_addr, address->bytes, 16);
    return sizeof socket_address->v6;
}

int address_parse(const char *literal, uint16_t port, Address *address) {
    uint8_t bytes[16];
    if (inet_pton(AF_INET, literal, bytes) == 1) {
        *address = address_from_bytes(AF_INET, bytes, port);
        return 0;
    }
    const char *zone = strchrnul(literal, '%');
    AUTO_FREE char *bare = xstrndup(literal, (size_t)(zone - literal));
    if (inet_pton(AF_INET6, bare, bytes) != 1)
        return -EINVAL;
    uint64_t scope = 0;
    if (*zone && text_to_unsigned(zone + 1, UINT32_MAX, &scope) < 0 &&
        !(scope = if_nametoindex(zone + 1)))
        return -EINVAL;
    *address = address_from_bytes(AF_INET6, bytes, port);
    address->scope = (uint32_t)scope;
    return 0;
}

bool address_same_host(const Address *a, const Address *b) {
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool address_equal(const Address *a, const Address *b) {
    return a->port == b->port && address_same_host(a, b);
}

bool address_in_prefix(const Address *address, const Address *prefix, unsigned bits) {
    if (address->family != prefix->family || bits > address_size(address) * 8)
        return false;
    unsigned whole = bits / 8, rest = bits % 8;
    return memcmp(address->bytes, prefix->bytes, whole) == 0 &&
           (!rest || (address->bytes[whole] ^ prefix->bytes[whole]) >> (8 - rest) == 0);
}

bool address_is_loopback(const Address *address) {
    if (address->family == AF_INET)
        return address->bytes[0] == 127;
    return address->family == AF_INET6 && memcmp(address->bytes, &in6addr_loopback, 16) == 0;
}

bool address_is_wildcard(const Address *address) {
    return address->family && memcmp(address->bytes, &in6addr_any, 16) == 0;
}

bool addresses_contain(const Addresses *addresses, const Address *address) {
    FOREACH (other, addresses)
        if (address_equal(other, address))
            return true;
    return false;
}

AddressText address_host_text(const Address *address) {
    AddressText result = {""};
    if (address->family)
        inet_ntop(address->family, address->bytes, result.text, sizeof result.text);
    size_t size = strlen(result.text);
    if (address->scope)
        snprintf(result.text + size, sizeof result.text - size, "%%%u", address->scope);
    return result;
}

AddressText address_text(const Address *address) {
    AddressText host = address_host_text(address), result;
    if (!address->port)
        return host;
    snprintf(result.text, sizeof result.text,
             address->family == AF_INET6 ? "[%.60s]:%u" : "%.60s:%u", host.text, address->port);
    return result;
}
