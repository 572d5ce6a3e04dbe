#include "capture/frame.h"

#include <pcap/pcap.h>

uint16_t link_from_pcap(int link) {
    return link == DLT_RAW ? LINK_RAW : (uint16_t)link;
}

Frame frame_from_pcap(const struct pcap_pkthdr *header, const uint8_t *bytes, int link) {
    return (Frame){
        /* The file format's fields are unsigned, which matters from 2038. */
        .time = (uint32_t)header->ts.tv_sec * SECOND + (uint32_t)header->ts.tv_usec,
        .bytes = bytes,
        .size = header->caplen,
        .length = header->len,
        .link = link_from_pcap(link),
    };
}
