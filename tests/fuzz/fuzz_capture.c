/* Any bytes as a capture file, read, analyzed and rendered. With SEPARATOR in them, what is before
 * and after it are the files of two ends. */
#include "matrix/observe/analysis.h"
#include "matrix/report/render.h"

#include <sys/mman.h>
#include <unistd.h>

#define SEPARATOR "the other end"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Reader *reader_of(const uint8_t *start, const uint8_t *end) {
    int fd = memfd_create("capture", MFD_CLOEXEC);
    if (pwrite(fd, start, (size_t)(end - start), 0) != end - start)
        abort();
    return reader_adopt(fd, "capture");
}

static void expect_harmless_output(const Report *report, Format format) {
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    render(out, report, &(Style){.format = format, .width = 80});
    fclose(out);
    if (memchr(text, '\033', size))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = data + size, *middle = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
    AUTO(reader_free) Reader *first = reader_of(data, middle ? middle : end);
    AUTO(reader_free) Reader *second =
        middle ? reader_of(middle + strlen(SEPARATOR), end) : nullptr;
    AUTO_CLEAR(report_clear) Report report = {};
    if (analyze_captures((Reader *[]){first, second}, second ? 2 : 1, size % 2, &report, nullptr) <
        0)
        return 0;
    expect_harmless_output(&report, FORMAT_WIDE);
    expect_harmless_output(&report, FORMAT_JSON);
    return 0;
}
