/* Random capture files of every dialect must give the frames that libpcap finds in them. */
#include "capture/reader.h"

#include "capture/pcapng.h"
#include "tests/unit/traffic.h"

#include "tests/unit/unit.h"

#include <pcap/pcap.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGEST_FRAME = 256 << 10,
};

typedef struct File {
    uint32_t magic;
    uint16_t minor;
    bool little_endian;
    Buffer bytes;
} File;

static const File dialects[] = {
    {0xa1b2c3d4, 4}, {0xa1b2c3d4, 3}, {0xa1b2c3d4, 2},
    {0xa1b23c4d, 4}, {0xa1b2cd34, 4}, {BLOCK_SECTION},
};

static void add_field(File *file, uint32_t number, unsigned size) {
    add_number(&file->bytes,
               file->little_endian ? __builtin_bswap32(number) >> (32 - 8 * size) : number, size);
}

static void add_words(File *file, const uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        add_field(file, words[i], 4);
}

#define ADD_WORDS(file, ...)                                                                       \
    add_words(file, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)

static void add_header(File *file) {
    bool classic = file->magic != BLOCK_SECTION;
    ADD_WORDS(file, file->magic);
    if (!classic)
        ADD_WORDS(file, 28, BYTE_ORDER_MAGIC);
    add_field(file, classic ? 2 : 1, 2);
    add_field(file, file->minor, 2);
    if (classic) {
        /* Each frame is said to end in a checksum of four bytes. */
        ADD_WORDS(file, 0, 0, LARGEST_FRAME, 0x24000000 | LINK_ETHERNET);
        return;
    }
    ADD_WORDS(file, UINT32_MAX, UINT32_MAX, 28, BLOCK_INTERFACE, 20);
    add_field(file, LINK_ETHERNET, 2);
    add_field(file, 0, 2);
    ADD_WORDS(file, LARGEST_FRAME, 20);
}

static void add_frame(File *file, uint32_t size, unsigned *seed) {
    uint32_t length = size + (uint32_t)random_below(seed, 3);
    uint32_t high = 1 + (uint32_t)random_below(seed, 500000);
    uint32_t low = (uint32_t)random_below(seed, 1000000);
    uint32_t padded = size + (uint32_t)padding_after(size);
    bool classic = file->magic != BLOCK_SECTION;
    bool swapped = file->minor == 2 || (file->minor == 3 && random_below(seed, 2));
    if (classic)
        ADD_WORDS(file, high * 8000, low, swapped ? length : size, swapped ? size : length);
    else
        ADD_WORDS(file, BLOCK_PACKET, 32 + padded, 0, high, low, size, length);
    if (file->magic == 0xa1b2cd34)
        ADD_WORDS(file, 1, 2);
    size_t end = file->bytes.size + (classic ? size : padded);
    while (file->bytes.size < end)
        buffer_add(&file->bytes, (int[16]){rand_r(seed)}, MIN(end - file->bytes.size, 61));
    if (!classic)
        ADD_WORDS(file, 32 + padded);
}

static Reader *reader_of(const Buffer *bytes, bool packed) {
    int fd = memfd_create("capture", MFD_CLOEXEC);
    gzFile out = gzdopen(dup(fd), packed ? "w1" : "wT");
    assert_int_equal(gzwrite(out, bytes->data, (unsigned)bytes->size), bytes->size);
    assert_int_equal(gzclose(out), Z_OK);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    return reader_adopt(fd, "capture");
}

static void expect_frame(const Frame *frame, const struct pcap_pkthdr *header,
                         const uint8_t *bytes) {
    assert_int_equal(frame->time, (uint32_t)header->ts.tv_sec * SECOND + header->ts.tv_usec);
    assert_int_equal(frame->link, LINK_ETHERNET);
    assert_int_equal(frame->length, header->len);
    assert_int_equal(frame->size, header->caplen);
    assert_memory_equal(frame->bytes, bytes, frame->size);
}

/* `trouble` is the notice that is due if libpcap meets an error. Returns the number of frames. */
static size_t compare_with_libpcap(const Buffer *file, bool packed, const char *trouble) {
    char reason[PCAP_ERRBUF_SIZE];
    pcap_t *oracle = pcap_fopen_offline(fmemopen(file->data, file->size, "r"), reason);
    assert_non_null(oracle);
    AUTO(reader_free) Reader *reader = reader_of(file, packed);
    AUTO_CLEAR(lines_clear) Lines notices = {};
    assert_int_equal(reader_start(reader, nullptr), 0);

    struct pcap_pkthdr *header;
    const uint8_t *bytes;
    Frame frame;
    size_t count = 0;
    int result;
    for (; (result = pcap_next_ex(oracle, &header, &bytes)) == 1; count++) {
        assert_int_equal(reader_next(reader, &frame, &notices, nullptr), 1);
        expect_frame(&frame, header, bytes);
    }
    assert_int_equal(reader_next(reader, &frame, &notices, nullptr), 0);
    assert_int_equal(notices.count, result == PCAP_ERROR);
    FOREACH (notice, &notices)
        assert_contains(*notice, trouble);
    pcap_close(oracle);
    return count;
}

static void whole_or_cut_off_it_reads_as_libpcap_does(void **state) {
    for (unsigned round = 0; round < 4 * COUNT_OF(dialects); round++) {
        unsigned seed = round;
        File file = dialects[round / 4];
        file.little_endian = round & 1;
        add_header(&file);
        size_t header_size = file.bytes.size;
        /* Some frames are larger than the reader's window, and many straddle its end. */
        for (unsigned i = 1; i <= 300; i++)
            add_frame(&file, (uint32_t)random_below(&seed, i % 100 ? 1500 : LARGEST_FRAME), &seed);
        assert_int_equal(compare_with_libpcap(&file.bytes, round & 2, "cut off"), 300);
        while (file.bytes.size > header_size) {
            size_t rest = file.bytes.size - header_size;
            file.bytes.size = header_size + (rest > 50 ? random_below(&seed, rest) : rest - 1);
            compare_with_libpcap(&file.bytes, round & 2, "cut off");
        }
        buffer_clear(&file.bytes);
    }
}

static void a_frame_beyond_the_limit_is_damage(void **state) {
    unsigned seed = 1;
    File file = dialects[0];
    add_header(&file);
    add_frame(&file, LARGEST_FRAME, &seed);
    add_frame(&file, LARGEST_FRAME + 1, &seed);
    assert_int_equal(compare_with_libpcap(&file.bytes, false, "damaged after packet 1"), 1);
    buffer_clear(&file.bytes);
}

static void expect_refusal(const Buffer *bytes, const char *reason) {
    AUTO(reader_free) Reader *reader = reader_of(bytes, false);
    Error error;
    assert_int_equal(reader_start(reader, &error), -EINVAL);
    assert_contains(error.message, reason);
}

static void a_bad_header_is_refused_with_its_reason(void **state) {
    File file = dialects[0];
    add_header(&file);
    file.bytes.data[5] = 3;
    expect_refusal(&file.bytes, "unknown version 3.4");
    file.bytes.size--;
    expect_refusal(&file.bytes, "its header is incomplete");
    file.bytes.data[1] = 0;
    expect_refusal(&file.bytes, "unknown file format");
    buffer_clear(&file.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_or_cut_off_it_reads_as_libpcap_does),
        cmocka_unit_test(a_frame_beyond_the_limit_is_damage),
        cmocka_unit_test(a_bad_header_is_refused_with_its_reason),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
