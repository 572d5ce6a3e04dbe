#include "capture/pcapng.h"

#include <math.h>

enum {
    LARGEST_BLOCK = 16 << 20,
    MOST_INTERFACES = 65536,
    BLOCK_FRAMING = 12, /* the type, and the length at both ends */
};

static int cut_off(Error *error) {
    return fail(error, ENODATA, "it ends in the middle of a block");
}

/* Returns 1, 0 at the end, or a negative errno. */
static int read_block(Pcapng *file, Source *source, uint32_t *type, Cursor *body, Error *error) {
    Cursor head = source_peek(source, BLOCK_FRAMING, file->little_endian);
    const uint8_t *start = cursor_peek(&head, BLOCK_FRAMING);
    if (head.size < BLOCK_FRAMING)
        return head.size ? cut_off(error) : 0;

    /* A section's type reads the same both ways, and its first field gives the byte order. */
    *type = cursor_u32(&head);
    if (*type == BLOCK_SECTION)
        file->little_endian = head.little_endian = start[8] == (BYTE_ORDER_MAGIC & 0xff);
    uint32_t length = cursor_u32(&head);
    if (*type == BLOCK_SECTION ? cursor_u32(&head) != BYTE_ORDER_MAGIC : !file->in_section)
        return fail(error, EINVAL, "unknown file format");
    if (length < BLOCK_FRAMING || length % 4 || length > LARGEST_BLOCK)
        return fail(error, EINVAL, "a block claims %u bytes; the limit is 16 MiB", length);

    Cursor block = source_take(source, length, file->little_endian);
    if (block.size < length)
        return cut_off(error);
    cursor_skip(&block, 8);
    *body = cursor_child(&block, length - BLOCK_FRAMING);
    return cursor_u32(&block) == length ? 1 : fail(error, EINVAL, "a block's two lengths differ");
}

static bool next_option(Cursor *options, uint16_t *tag, Cursor *value) {
    if (options->size < 4 || (*tag = cursor_u16(options)) == TAG_END)
        return false;
    *value = cursor_prefixed(options, 2);
    cursor_skip(options, padding_after(value->size));
    return !value->fault;
}

static uint64_t read_u64(Cursor *cursor) {
    uint64_t first = cursor_u32(cursor), second = cursor_u32(cursor);
    return cursor->little_endian ? second << 32 | first : first << 32 | second;
}

static void set_resolution(PcapngInterface *interface, uint8_t code) {
    double ticks = pow(code & 0x80 ? 2 : 10, code & 0x7f);
    interface->microseconds_per_tick = 1e6 / ticks;
    interface->ticks_per_microsecond = code >= 6 && code <= 18 ? (uint64_t)(ticks / 1e6) : 0;
}

static void read_interface(Pcapng *file, Cursor *body) {
    if (file->interfaces.count == MOST_INTERFACES) {
        cursor_fail(body, FAULT_INVALID);
        return;
    }
    PcapngInterface *interface = ARRAY_ADD(&file->interfaces);
    interface->link = cursor_u16(body);
    cursor_skip(body, 2);
    interface->snap_length = cursor_u32(body);
    set_resolution(interface, 6);
    Cursor options = *body, value;
    for (uint16_t tag; next_option(&options, &tag, &value);)
        if (tag == TAG_INTERFACE_RESOLUTION)
            set_resolution(interface, cursor_u8(&value));
        else if (tag == TAG_INTERFACE_OFFSET)
            interface->offset = (int64_t)read_u64(&value);
}

static PcapngInterface *interface_at(Pcapng *file, uint32_t index, Cursor *body) {
    if (index < file->interfaces.count)
        return &file->interfaces.items[index];
    cursor_fail(body, FAULT_INVALID);
    return nullptr;
}

/* A time that no calendar has becomes that of the packet before. */
static usec_t read_time(const Pcapng *file, const PcapngInterface *interface, Cursor *body) {
    uint64_t ticks = (uint64_t)cursor_u32(body) << 32;
    ticks |= cursor_u32(body);
    uint64_t whole = interface->ticks_per_microsecond;
    uint64_t microseconds = whole ? ticks / whole : 0;
    double time = whole ? (double)microseconds : (double)ticks * interface->microseconds_per_tick;
    time += (double)interface->offset * SECOND;
    return time >= 0 && time <= (double)LATEST_TIME ? (usec_t)time : file->time;
}

static void read_statistics(Pcapng *file, Cursor *body) {
    PcapngInterface *interface = interface_at(file, cursor_u32(body), body);
    if (!interface)
        return;
    file->end = read_time(file, interface, body);
    uint64_t dropped = 0;
    Cursor options = *body, value;
    for (uint16_t tag; next_option(&options, &tag, &value);)
        if (tag == TAG_STATISTICS_DROPPED || tag == TAG_STATISTICS_SYSTEM_DROPPED)
            dropped += read_u64(&value);
    /* The counts are totals, and may be given more than once. */
    file->dropped += dropped - interface->dropped;
    interface->dropped = dropped;
}

static void read_packet(Pcapng *file, uint32_t type, Cursor *body, Frame *frame) {
    frame->interface = type == BLOCK_PACKET       ? cursor_u32(body)
                       : type == BLOCK_OLD_PACKET ? cursor_u16(body)
                                                  : 0;
    const PcapngInterface *interface = interface_at(file, frame->interface, body);
    if (!interface)
        return;
    if (type == BLOCK_SIMPLE_PACKET) {
        frame->size = frame->length = cursor_u32(body);
        if (interface->snap_length && frame->size > interface->snap_length)
            frame->size = interface->snap_length;
    } else {
        cursor_skip(body, type == BLOCK_OLD_PACKET ? 2 : 0);
        file->time = read_time(file, interface, body);
        frame->size = cursor_u32(body);
        frame->length = cursor_u32(body);
    }
    frame->time = file->time;
    frame->link = interface->link;
    frame->bytes = cursor_take(body, frame->size);
}

/* Returns whether the block was a packet. */
static bool read_body(Pcapng *file, uint32_t type, Cursor *body, Frame *frame) {
    switch (type) {
    case BLOCK_SECTION:
        file->in_section = true;
        file->interfaces.count = 0;
        return false;
    case BLOCK_INTERFACE:
        read_interface(file, body);
        return false;
    case BLOCK_STATISTICS:
        read_statistics(file, body);
        return false;
    case BLOCK_PACKET:
    case BLOCK_OLD_PACKET:
    case BLOCK_SIMPLE_PACKET:
        read_packet(file, type, body, frame);
        return true;
    default:
        return false;
    }
}

int pcapng_next(Pcapng *file, Source *source, Frame *frame, Error *error) {
    for (;;) {
        uint32_t type = 0;
        Cursor body = {};
        int result = read_block(file, source, &type, &body, error);
        if (result <= 0)
            return result;
        bool is_packet = read_body(file, type, &body, frame);
        if (body.fault)
            return fail(error, EINVAL, "a block of type %u is malformed", type);
        if (is_packet)
            return 1;
    }
}

void pcapng_clear(Pcapng *file) {
    ARRAY_CLEAR(&file->interfaces);
    *file = (Pcapng){};
}
