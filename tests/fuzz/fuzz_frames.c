/* Any frames through the decoders and the flow tracker. The input is laid out as a little-endian
 * pcap file, so that captures serve as seeds. Each frame gets an allocation of its own: a reader's
 * buffer would hide from ASan a read past the frame's end. */
#include "matrix/observe/groups.h"

enum {
    LINK_OFFSET = 20,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void feed(Tracker *tracker, Frame frame) {
    AUTO_FREE uint8_t *bytes = xmalloc(frame.size);
    frame.bytes = memcpy(bytes, frame.bytes, frame.size);
    Packet packet;
    packet_decode(&frame, &packet);
    /* That many bytes would be written to a file. */
    if (tracker_feed(tracker, &packet) > frame.size)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLEAR(grouping_clear) Grouping grouping = {};
    grouping_open(&grouping);
    Cursor input = {.at = data, .size = size, .little_endian = true};
    cursor_skip(&input, LINK_OFFSET);
    for (Frame frame = {.link = (uint16_t)cursor_u32(&input)};;) {
        frame.time = cursor_u32(&input) * SECOND;
        frame.time += cursor_u32(&input);
        frame.size = cursor_u32(&input);
        frame.length = cursor_u32(&input);
        frame.bytes = cursor_take(&input, frame.size);
        if (input.fault)
            break;
        feed(grouping.tracker, frame);
    }
    tracker_finish(grouping.tracker);
    AUTO_CLEAR(report_clear) Report report = {};
    groups_report(&grouping.groups, "frames", &report);
    return 0;
}
