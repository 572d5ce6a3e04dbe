#include "prober/host/firewall/signals.h"

#include "prober/base/file.h"
#include "prober/host/counters.h"

#include <sys/socket.h>
#include <sys/utsname.h>

enum {
    /* TCP's header with an MSS option alone, and with Linux's usual options. */
    SMALLEST_SYN = 24,
    USUAL_SYN = 40,
    FEWEST_SAMPLES = 3,
};

/* 0 for a counter that this kernel lacks. */
static int64_t counter_in(const Buffer *content, const char *prefix, const char *name) {
    AUTO_FREE char *whole = text_format("%s%s", prefix, name);
    uint64_t value = 0;
    counter_parse(content->data, whole, &value);
    return (int64_t)value;
}

static bool kernel_counts_retransmits(void) {
    struct utsname system;
    return uname(&system) == 0 && strtol(system.release, nullptr, 10) >= 4;
}

Losses losses_read(int family) {
    /* From one reading of the file, or traffic in between would pass for drops. */
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    bool v4 = family == AF_INET;
    uint64_t failed;
    if (file_read(v4 ? "/proc/self/net/snmp" : "/proc/self/net/snmp6", FILE_LIMIT, &content,
                  nullptr) < 0)
        return (Losses){};
    const char *ip = v4 ? "Ip" : "Ip6";
    int64_t forwarded = counter_in(&content, ip, v4 ? "ForwDatagrams" : "OutForwDatagrams");
    Losses losses = {.known = true, .counts_late = strstr(content.data, "OutTransmits")};
    if (counter_read("TcpExtTCPRetransFail", &failed) == 0) {
        losses.counts_retransmits = kernel_counts_retransmits();
        losses.failed_retransmits = (int64_t)failed;
    }
    losses.unsent = counter_in(&content, ip, "OutRequests") + forwarded -
                    counter_in(&content, ip, "OutTransmits");
    losses.undelivered = counter_in(&content, ip, "InReceives") - forwarded;
    static const char *const accounted[] = {"InDelivers", "InAddrErrors", "InHdrErrors",
                                            "InUnknownProtos"};
    FOREACH_STATIC (name, accounted)
        losses.undelivered -= counter_in(&content, ip, *name);
    return losses;
}

Losses losses_since(const Losses *before, const Losses *after) {
    if (!before->known || !after->known)
        return (Losses){};
    Losses change = *after;
    change.counts_retransmits &= before->counts_retransmits;
    change.failed_retransmits -= before->failed_retransmits;
    change.unsent -= before->unsent;
    change.undelivered -= before->undelivered;
    return change;
}

int64_t octets_sent(int family) {
    uint64_t octets;
    return counter_read(family == AF_INET ? "IpExtOutOctets" : "Ip6OutOctets", &octets) < 0
               ? -1
               : (int64_t)octets;
}

Departure departure_of(const Samples *samples, int family) {
    int64_t header = family == AF_INET ? 20 : 40;
    size_t usual = 0;
    FOREACH (sample, samples) {
        if (*sample >= 0 && *sample < header + SMALLEST_SYN)
            return DEPARTURE_HELD;
        usual += *sample == header + USUAL_SYN;
    }
    /* One other packet of just this size may pass for a SYN, but hardly most times. */
    return usual >= FEWEST_SAMPLES && usual * 3 >= samples->count * 2 ? DEPARTURE_SENT
                                                                      : DEPARTURE_UNCLEAR;
}

bool ipsec_refuses(void) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    return file_read("/proc/self/net/xfrm_stat", FILE_LIMIT, &content, nullptr) == 0 &&
           counter_in(&content, "XfrmOut", "PolBlock") +
               counter_in(&content, "XfrmOut", "NoStates");
}
