/* One segment under every link type and tunnel, whole and cut short. */
#include "tests/unit/traffic.h"

#include "tests/unit/unit.h"

#include <openssl/crypto.h>

#define MACS "020000000001020000000002"
/* The lengths are zero, as segmentation offload leaves them. */
#define IPV4(protocol) "450000000000000040" protocol "0000cb007101cb007102"
#define IPV6(next)                                                                                 \
    "600000000000" next "4020010db800000000000000000000000120010db8000000000000000000000002"
#define UDP(port) "c000" port "00000000"

static const struct {
    const char *name;
    size_t link;
    const char *prefix;
    Heading heading;
} wrappings[] = {
    {"raw", LINK_RAW, ""},
    {"Ethernet", LINK_ETHERNET, MACS "0800"},
    {"two VLAN tags", LINK_ETHERNET,
     MACS "88a8006481000065"
          "0800"},
    {"cooked", LINK_COOKED, "00040001000602000000000100000800", HEADING_OUT},
    {"cooked v2", LINK_COOKED_2, "0800000000000007000100060200000000010000", HEADING_IN},
    {"BSD loopback", LINK_BSD_LOOPBACK, "02000000"},
    {"NFLOG", LINK_NFLOG,
     "02000000"
     "0800010008000100"
     "31000900"},
    {"big-endian NFLOG", LINK_NFLOG,
     "02000000"
     "0005000a00000000"
     "00310009"},
    {"IP in IP", LINK_RAW, IPV4("04")},
    {"IP in IPv6 with options", LINK_RAW, IPV6("3c") "0400010400000000"},
    {"VXLAN", LINK_RAW, IPV4("11") UDP("12b5") "0800000000000100" MACS "0800"},
    {"Linux's VXLAN on IPv6", LINK_RAW, IPV6("11") UDP("2118") "0800000000000100" MACS "0800"},
    {"Geneve with an option", LINK_RAW,
     IPV4("11") UDP("17c1") "0200655800000100"
                            "0102030100000000" MACS "0800"},
};

static const Segment segment = {END_CLIENT, TH_ACK | TH_PUSH, 7, 9, "hello", 5};

static Buffer wrapped(const char *hex) {
    Buffer bytes = {};
    long size = 0;
    uint8_t *prefix = *hex ? OPENSSL_hexstr2buf(hex, &size) : nullptr;
    buffer_add(&bytes, prefix ? prefix : (const uint8_t *)"", (size_t)size);
    OPENSSL_free(prefix);
    add_ip_packet(&bytes, &segment, 1);
    return bytes;
}

static Packet decode(const Buffer *bytes, size_t size, size_t link) {
    Packet packet;
    packet_decode(&(Frame){.bytes = (const uint8_t *)bytes->data,
                           .size = (uint32_t)size,
                           .length = (uint32_t)bytes->size,
                           .link = (uint16_t)link},
                  &packet);
    return packet;
}

static void every_wrapping_yields_the_segment(void **state) {
    FOREACH_STATIC (wrapping, wrappings) {
        AUTO_CLEAR(buffer_clear) Buffer bytes = wrapped(wrapping->prefix);
        Packet packet = decode(&bytes, bytes.size, wrapping->link);
        if (packet.kind != PACKET_TCP)
            fail_msg("%s gives kind %d", wrapping->name, packet.kind);
        assert_string_equal(address_text(&packet.source).text, "198.18.0.1:40000");
        assert_string_equal(address_text(&packet.destination).text, "192.0.2.2:6443");
        assert_int_equal(packet.sequence, segment.sequence);
        assert_int_equal(packet.heading, wrapping->heading);
        assert_int_equal(packet.header_size, bytes.size - segment.size);
        assert_int_equal(cursor_length(&packet.payload), segment.size);
        assert_memory_equal(packet.payload.at, segment.payload, segment.size);
    }
}

static void cut_short_is_not_invalid(void **state) {
    FOREACH_STATIC (wrapping, wrappings) {
        AUTO_CLEAR(buffer_clear) Buffer bytes = wrapped(wrapping->prefix);
        for (size_t size = 0; size < bytes.size; size++) {
            Packet packet = decode(&bytes, size, wrapping->link);
            if (packet.kind == PACKET_TCP)
                assert_int_equal(cursor_length(&packet.payload), segment.size);
            else if (packet.kind != PACKET_CUT)
                fail_msg("%s, cut to %zu, gives kind %d", wrapping->name, size, packet.kind);
        }
    }
}

static void padding_is_no_payload_and_a_false_length_is_invalid(void **state) {
    AUTO_CLEAR(buffer_clear) Buffer bytes = wrapped("");
    buffer_add(&bytes, "\0\0\0", 3);
    Packet packet = decode(&bytes, bytes.size, LINK_RAW);
    assert_int_equal(cursor_length(&packet.payload), segment.size);
    bytes.data[2] = 1;
    assert_int_equal(decode(&bytes, bytes.size, LINK_RAW).kind, PACKET_INVALID);
}

static void an_icmp_error_names_the_segment_that_it_quotes(void **state) {
    AUTO_CLEAR(buffer_clear) Buffer bytes = wrapped(IPV4("01") "030d000000000000");
    /* The least that a router must quote: the IP header and eight bytes. */
    bytes.size = 20 + 8 + 20 + 8;
    Packet packet = decode(&bytes, bytes.size, LINK_RAW);
    assert_int_equal(packet.kind, PACKET_ICMP_ERROR);
    assert_int_equal(icmp_meaning(&packet.icmp), ICMP_MEANS_PROHIBITED);
    assert_string_equal(address_text(&packet.icmp.sender).text, "203.0.113.1");
    assert_string_equal(address_text(&packet.destination).text, "192.0.2.2:6443");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wrapping_yields_the_segment),
        cmocka_unit_test(cut_short_is_not_invalid),
        cmocka_unit_test(padding_is_no_payload_and_a_false_length_is_invalid),
        cmocka_unit_test(an_icmp_error_names_the_segment_that_it_quotes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
