/* Reading the classic pcap format. libpcap can too, but its two stdio calls and its copy for each
 * packet cost as much as reading the file. */
#pragma once

#include "capture/frame.h"
#include "capture/source.h"

typedef struct Classic {
    bool little_endian, nanoseconds;
    bool either_order; /* of a record's two lengths */
    uint8_t record_header_size;
    uint16_t link;
} Classic;

/* Reads the file's header. */
int classic_start(Classic *file, Source *source, Error *error);
/* Returns 1 with a frame that lasts until the next call, 0 at the end, -ENODATA if the file is cut
 * off, or -EINVAL if it is damaged. */
int classic_next(const Classic *file, Source *source, Frame *frame, Error *error);
