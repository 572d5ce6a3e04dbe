/* One captured frame, from a file or a live handle. Its bytes are borrowed. */
#pragma once

#include "prober/base/clock.h"

/* The link types of capture files, which are the same on every system. */
enum {
    LINK_BSD_LOOPBACK = 0,
    LINK_ETHERNET = 1,
    LINK_RAW_LINUX = 12, /* these two are a system's own numbers, which old writers let through */
    LINK_RAW_OPENBSD = 14,
    LINK_RAW = 101,
    LINK_OPENBSD_LOOPBACK = 108,
    LINK_COOKED = 113,
    LINK_IPV4 = 228,
    LINK_IPV6 = 229,
    LINK_NFLOG = 239,
    LINK_COOKED_2 = 276,
};

/* The year 9999 ends here. Frames' times lie between 0 and this, so differences cannot overflow. */
constexpr usec_t LATEST_TIME = 253402300799 * SECOND;

typedef struct Frame {
    usec_t time; /* since 1970 */
    const uint8_t *bytes;
    uint32_t size;   /* captured */
    uint32_t length; /* on the wire */
    uint32_t interface;
    uint16_t link;
} Frame;
