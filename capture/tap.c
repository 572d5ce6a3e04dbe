#include "capture/tap.h"

#include <pcap/pcap.h>

enum {
    BATCH = 16384,
};

struct Tap {
    pcap_t *handle;
    uint16_t link;
    FrameHandler *handler;
    void *user;
    unsigned last_count; /* libpcap's, which wraps */
    uint64_t dropped;
};

static int activate(pcap_t *handle, const char *name, const TapOptions *options, Error *error) {
    pcap_set_snaplen(handle, options->snap_length);
    pcap_set_buffer_size(handle, options->buffer_size);
    pcap_set_immediate_mode(handle, options->immediate);
    pcap_set_timeout(handle, (int)(TAP_DELAY / MILLISECOND));
    int status = pcap_activate(handle);
    if (status == PCAP_ERROR_PERM_DENIED)
        return fail(error, EPERM, "capturing needs root or CAP_NET_RAW");
    if (status == PCAP_ERROR_NO_SUCH_DEVICE)
        return fail(error, ENODEV, "there is no interface %s; \"ip -br link\" lists them", name);
    if (status < 0)
        return fail(error, EIO, "cannot capture on %s: %s", name,
                    *pcap_geterr(handle) ? pcap_geterr(handle) : pcap_statustostr(status));
    /* Only the second version of the cooked header names the interface. */
    if (pcap_datalink(handle) == DLT_LINUX_SLL)
        pcap_set_datalink(handle, DLT_LINUX_SLL2);
    return 0;
}

static int set_filter(pcap_t *handle, const char *filter, Error *error) {
    struct bpf_program program;
    if (pcap_compile(handle, &program, filter, 1, PCAP_NETMASK_UNKNOWN) < 0)
        return fail(error, EINVAL, "the filter is not valid: %s\nSee \"man pcap-filter\".",
                    pcap_geterr(handle));
    int status = pcap_setfilter(handle, &program);
    pcap_freecode(&program);
    return status < 0 ? fail(error, EIO, "cannot set the filter: %s", pcap_geterr(handle)) : 0;
}

int tap_open(const TapOptions *options, Tap **opened, Error *error) {
    const char *name = options->interface ? options->interface : "any";
    char reason[PCAP_ERRBUF_SIZE];
    AUTO(tap_free) Tap *tap = NEW(Tap);
    if (!(tap->handle = pcap_create(name, reason)))
        return fail(error, EIO, "cannot capture on %s: %s", name, reason);
    int result = activate(tap->handle, name, options, error);
    if (result == 0)
        result = set_filter(tap->handle, options->filter, error);
    if (result < 0)
        return result;
    if (pcap_setnonblock(tap->handle, 1, reason) < 0)
        return fail(error, EIO, "cannot capture on %s: %s", name, reason);
    /* libpcap's numbers are those of capture files, but for this one. */
    int link = pcap_datalink(tap->handle);
    tap->link = link == DLT_RAW ? LINK_RAW : (uint16_t)link;
    /* What overflowed before the filter stood was not asked for. */
    tap_dropped(tap);
    tap->dropped = 0;
    *opened = TAKE(tap);
    return 0;
}

void tap_free(Tap *tap) {
    if (tap && tap->handle)
        pcap_close(tap->handle);
    free(tap);
}

int tap_fd(const Tap *tap) {
    return pcap_get_selectable_fd(tap->handle);
}

uint16_t tap_link(const Tap *tap) {
    return tap->link;
}

static void on_frame(u_char *user, const struct pcap_pkthdr *header, const u_char *bytes) {
    const Tap *tap = (const Tap *)user;
    /* The kernel's seconds are unsigned, which matters from 2038. */
    Frame frame = {.time = (uint32_t)header->ts.tv_sec * SECOND + header->ts.tv_usec,
                   .bytes = bytes,
                   .size = header->caplen,
                   .length = header->len,
                   .link = tap->link};
    tap->handler(&frame, tap->user);
}

int tap_read(Tap *tap, FrameHandler *handler, void *user, Error *error) {
    tap->handler = handler;
    tap->user = user;
    int count = pcap_dispatch(tap->handle, BATCH, on_frame, (u_char *)tap);
    return count < 0 ? fail(error, EIO, "the capture ended: %s", pcap_geterr(tap->handle)) : count;
}

uint64_t tap_dropped(Tap *tap) {
    struct pcap_stat counts;
    if (pcap_stats(tap->handle, &counts) == 0) {
        tap->dropped += counts.ps_drop - tap->last_count;
        tap->last_count = counts.ps_drop;
    }
    return tap->dropped;
}
