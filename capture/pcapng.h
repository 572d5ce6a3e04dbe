/* Reading pcapng. libpcap can too, but refuses a file whose interfaces differ in link type. */
#pragma once

#include "capture/frame.h"
#include "capture/source.h"
#include "prober/base/array.h"

enum {
    BLOCK_SECTION = 0x0a0d0d0a,
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_STATISTICS = 5,
    BLOCK_PACKET = 6,
    BYTE_ORDER_MAGIC = 0x1a2b3c4d,

    TAG_END = 0,
    TAG_COMMENT = 1,
    TAG_SECTION_APPLICATION = 4,
    TAG_INTERFACE_RESOLUTION = 9,
    TAG_INTERFACE_OFFSET = 14,
    TAG_STATISTICS_DROPPED = 5,
    TAG_STATISTICS_SYSTEM_DROPPED = 7,
};

typedef struct PcapngInterface {
    uint16_t link;
    uint32_t snap_length;
    double microseconds_per_tick;
    uint64_t ticks_per_microsecond; /* 0 unless that is a whole number */
    int64_t offset;                 /* seconds */
    uint64_t dropped;
} PcapngInterface;

/* A zeroed Pcapng is before its first block. */
typedef struct Pcapng {
    bool in_section, little_endian;
    ARRAY(PcapngInterface) interfaces;
    usec_t time;      /* of the last packet */
    usec_t end;       /* when the capture stopped, if the file says so */
    uint64_t dropped; /* by the capturing program's own account */
} Pcapng;

/* As classic_next. */
int pcapng_next(Pcapng *file, Source *source, Frame *frame, Error *error);
void pcapng_clear(Pcapng *file);
