#include "capture/classic.h"

#include <sys/param.h>

constexpr uint32_t MAGIC = 0xa1b2c3d4;
constexpr uint32_t MAGIC_NANOSECONDS = 0xa1b23c4d;
/* Some routers still write this variant, whose records have eight more bytes of header. */
constexpr uint32_t MAGIC_MODIFIED = 0xa1b2cd34;

enum {
    FILE_HEADER_SIZE = 24,
    RECORD_HEADER_SIZE = 16,
    /* libpcap's limit. Beyond it, a length is far more likely to be damage. */
    LARGEST_FRAME = 256 << 10,
};

int classic_start(Classic *file, Source *source, Error *error) {
    Cursor header = source_take(source, FILE_HEADER_SIZE, false);
    const uint8_t *first = cursor_peek(&header, 1);
    header.little_endian = first && *first != MAGIC >> 24;
    uint32_t magic = cursor_u32(&header);
    uint16_t major = cursor_u16(&header), minor = cursor_u16(&header);
    cursor_skip(&header, 12); /* time zone, accuracy and snapshot length */
    *file = (Classic){
        .little_endian = header.little_endian,
        .nanoseconds = magic == MAGIC_NANOSECONDS,
        .either_order = minor < 4,
        .record_header_size = magic == MAGIC_MODIFIED ? RECORD_HEADER_SIZE + 8 : RECORD_HEADER_SIZE,
        .link = (uint16_t)cursor_u32(&header), /* the upper half describes the frames' checksums */
    };
    if (magic != MAGIC && magic != MAGIC_NANOSECONDS && magic != MAGIC_MODIFIED)
        return fail(error, EINVAL, "unknown file format");
    if (header.fault)
        return fail(error, EINVAL, "its header is incomplete");
    /* DG/UX had a number of its own for the same format. */
    if (major != 2 && major != 543)
        return fail(error, EINVAL, "it has the unknown version %u.%u", major, minor);
    return 0;
}

static int cut_off(Error *error) {
    return fail(error, ENODATA, "it ends in the middle of a packet");
}

int classic_next(const Classic *file, Source *source, Frame *frame, Error *error) {
    Cursor header = source_take(source, file->record_header_size, file->little_endian);
    if (header.size < file->record_header_size)
        return header.size ? cut_off(error) : 0;
    Cursor fields = cursor_fields(&header, RECORD_HEADER_SIZE);
    uint32_t seconds = cursor_u32(&fields), fraction = cursor_u32(&fields);
    uint32_t first = cursor_u32(&fields), second = cursor_u32(&fields);
    uint32_t size = file->either_order ? MIN(first, second) : first;
    uint32_t length = file->either_order ? MAX(first, second) : second;
    if (size > LARGEST_FRAME)
        return fail(error, EINVAL, "a packet claims %u bytes; the limit is 256 KiB", size);
    /* A crash can leave a file with a tail of zeros. */
    if (!length && !seconds)
        return fail(error, EINVAL, "zeros follow");

    Cursor bytes = source_take(source, size, false);
    *frame = (Frame){.time = seconds * SECOND + (file->nanoseconds ? fraction / 1000 : fraction),
                     .bytes = cursor_take(&bytes, size),
                     .size = size,
                     .length = length,
                     .link = file->link};
    return bytes.fault ? cut_off(error) : 1;
}
