#include "capture/reader.h"

#include "capture/pcapng.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>
#include <unistd.h>
#include <zlib.h>

enum {
    /* Real captures shrink up to a few dozen times, and a gzip bomb a thousand times. */
    MOST_EXPANSION = 200,
    FREE_EXPANSION = 256 << 20,
};

struct Reader {
    char *name;
    gzFile source; /* zlib passes through what is not gzip */
    uint64_t bytes, frames;
    int trouble; /* errno that ended the reading of `source` */
    FILE *in;
    pcap_t *classic; /* owns `in`; NULL for pcapng */
    int link;
    Pcapng pcapng;
    char buffer[128 << 10];
};

static bool is_bomb(const Reader *reader) {
    if (reader->bytes < FREE_EXPANSION || gzdirect(reader->source))
        return false;
    z_off_t packed = gzoffset(reader->source);
    return packed > 0 && reader->bytes / MOST_EXPANSION > (uint64_t)packed;
}

static ssize_t read_source(void *cookie, char *buffer, size_t size) {
    Reader *reader = cookie;
    if (is_bomb(reader))
        reader->trouble = EFBIG;
    if (reader->trouble)
        return 0;
    int got = gzread(reader->source, buffer, (unsigned)size), status = Z_OK;
    if (got <= 0)
        gzerror(reader->source, &status);
    if (status == Z_MEM_ERROR)
        out_of_memory();
    if (status != Z_OK)
        reader->trouble = status == Z_ERRNO ? errno : status == Z_BUF_ERROR ? ENODATA : EBADMSG;
    if (got <= 0)
        return 0;
    reader->bytes += (uint64_t)got;
    return got;
}

/* Trouble with the file as a whole, as opposed to damage at some point in it. */
static int check_source(const Reader *reader, Error *error) {
    if (reader->trouble == EFBIG)
        return fail(error, EFBIG, "%s expands more than %d times; if it is genuine, gunzip it",
                    reader->name, MOST_EXPANSION);
    if (reader->trouble && reader->trouble != ENODATA && reader->trouble != EBADMSG)
        return fail(error, reader->trouble, "cannot read %s: %s", reader->name,
                    strerror(reader->trouble));
    return 0;
}

static int refuse(const Reader *reader, const char *reason, Error *error) {
    int result = check_source(reader, error);
    if (result < 0)
        return result;
    if (!reader->bytes && !reader->trouble)
        return fail(error, EINVAL, "%s is empty", reader->name);
    return fail(error, EINVAL,
                "%s is not a pcap or pcapng file: %s\n"
                "Capture with \"tcpdump -w FILE\", and copy the file as binary. Of compressed "
                "files, only gzip is read.",
                reader->name, reader->trouble ? "its gzip data is damaged" : reason);
}

int reader_adopt(int fd, const char *name, Reader **result, Error *error) {
    AUTO(reader_free) Reader *reader = NEW(Reader);
    reader->name = xstrdup(name);
    reader->source = must(gzdopen(fd, "rb"));
    gzbuffer(reader->source, sizeof reader->buffer / 4);
    reader->in = must(fopencookie(reader, "r", (cookie_io_functions_t){.read = read_source}));
    setvbuf(reader->in, reader->buffer, _IOFBF, sizeof reader->buffer);
    __fsetlocking(reader->in, FSETLOCKING_BYCALLER);

    char reason[PCAP_ERRBUF_SIZE];
    if (ungetc(getc(reader->in), reader->in) == (BLOCK_SECTION & 0xff))
        reader->pcapng.in = reader->in;
    else if ((reader->classic = pcap_fopen_offline(reader->in, reason)))
        reader->link = pcap_datalink(reader->classic);
    else
        return refuse(reader, reason, error);
    *result = TAKE(reader);
    return 0;
}

int reader_open(const char *path, Reader **reader, Error *error) {
    bool standard = text_equal(path, "-");
    if (standard && isatty(STDIN_FILENO))
        return fail(error, EINVAL, "standard input is a terminal; pipe a capture into it");
    int fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, errno, "cannot read %s: %m", path);
    return reader_adopt(fd, standard ? "standard input" : path, reader, error);
}

void reader_free(Reader *reader) {
    if (!reader)
        return;
    if (reader->classic)
        pcap_close(reader->classic);
    else
        fclose(reader->in);
    gzclose(reader->source);
    pcapng_clear(&reader->pcapng);
    free(reader->name);
    free(reader);
}

static int next_classic(Reader *reader, Frame *frame, Error *error) {
    struct pcap_pkthdr *header;
    const uint8_t *bytes;
    int result = pcap_next_ex(reader->classic, &header, &bytes);
    if (result == PCAP_ERROR_BREAK)
        return 0;
    if (result < 0)
        return fail(error, feof(reader->in) ? ENODATA : EINVAL, "%s", pcap_geterr(reader->classic));
    /* A crash can leave a file with a tail of zeros. */
    if (!header->len && !header->ts.tv_sec)
        return fail(error, EINVAL, "zeros follow");
    *frame = frame_from_pcap(header, bytes, reader->link);
    return 1;
}

int reader_next(Reader *reader, Frame *frame, Lines *notices, Error *error) {
    Error damage;
    int result = reader->classic ? next_classic(reader, frame, &damage)
                                 : pcapng_next(&reader->pcapng, frame, &damage);
    if (result > 0) {
        reader->frames++;
        return 1;
    }
    if (!reader->classic && !reader->pcapng.in_section)
        return refuse(reader, "its header is incomplete or unknown", error);
    if (reader->trouble == EBADMSG)
        result = fail(&damage, EINVAL, "its gzip data is corrupt");
    if (result == -EINVAL)
        lines_add(notices, "%s is damaged after packet %" PRIu64 " (%s); the rest was not read",
                  reader->name, reader->frames, damage.message);
    else if (result < 0 || reader->trouble)
        lines_add(notices, "%s is cut off after packet %" PRIu64 "; the results are for that part",
                  reader->name, reader->frames);
    return check_source(reader, error);
}

const char *reader_name(const Reader *reader) {
    return reader->name;
}

uint64_t reader_dropped(const Reader *reader) {
    return reader->pcapng.dropped;
}

usec_t reader_end(const Reader *reader) {
    return reader->pcapng.end;
}
