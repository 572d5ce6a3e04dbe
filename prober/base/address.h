/* An IPv4 or IPv6 address with a port: a plain value with no padding, fit to be a key. */
#pragma once

#include "prober/base/array.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

typedef struct Address {
    uint8_t bytes[16]; /* network order; IPv4 uses the first four and leaves the rest zero */
    uint32_t scope;    /* interface index of a link-local IPv6 address */
    uint16_t port;     /* host order; 0 for none */
    uint16_t family;   /* AF_INET, AF_INET6, or 0 for no address */
} Address;

typedef ARRAY(Address) Addresses;

typedef union SocketAddress {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

/* An IPv4-mapped IPv6 address becomes the IPv4 address. */
Address address_from_bytes(int family, const void *bytes, uint16_t port);
/* Any other family than IP gives no address. */
Address address_from_socket(const struct sockaddr *socket_address);
socklen_t address_to_socket(const Address *address, SocketAddress *socket_address);
/* A literal without brackets, with an optional %zone. Returns 0 or -EINVAL. */
int address_parse(const char *literal, uint16_t port, Address *address);

static inline size_t address_size(const Address *address) {
    return address->family == AF_INET ? 4 : 16;
}

/* As address_from_bytes, in place and without a port. Every captured packet passes here. */
static inline void address_set(Address *address, int family, const void *bytes) {
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    if (family == AF_INET6 && memcmp(bytes, mapped, sizeof mapped) == 0) {
        family = AF_INET;
        bytes = (const uint8_t *)bytes + sizeof mapped;
    }
    uint64_t words[2] = {};
    memcpy(words, bytes, family == AF_INET ? sizeof(struct in_addr) : sizeof words);
    *address = (Address){.family = (uint16_t)family};
    memcpy(address->bytes, words, sizeof words);
}

static inline Address address_with_port(const Address *address, uint16_t port) {
    Address result = *address;
    result.port = port;
    return result;
}

bool address_equal(const Address *a, const Address *b);
bool address_same_host(const Address *a, const Address *b);
bool address_in_prefix(const Address *address, const Address *prefix, unsigned bits);
bool address_is_loopback(const Address *address);
/* 0.0.0.0 or :: */
bool address_is_wildcard(const Address *address);
bool addresses_contain(const Addresses *addresses, const Address *address);

/* Returned by value, so that `address_text(&a).text` can be an argument. It lives until the end
 * of that statement. */
typedef struct AddressText {
    char text[72];
} AddressText;

/* "192.0.2.1:443", "[2001:db8::1]:443"; without a port, as address_host_text. */
AddressText address_text(const Address *address);
/* "192.0.2.1", "2001:db8::1"; empty for no address. */
AddressText address_host_text(const Address *address);
