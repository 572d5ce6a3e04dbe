/* Any bytes as saved reports: read, correlated and rendered. What is written reads back. */
#include "matrix/overview/sources.h"
#include "matrix/report/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const char *text, size_t size, Format format, const Report *report) {
    if (memchr(text, '\033', size) || (format == FORMAT_HTML && strcasestr(text, "<script")))
        abort();
    AUTO_CLEAR(report_clear) Report again = {};
    if (format == FORMAT_JSON &&
        (report_load(text, size, "output", &again, nullptr) < 0 ||
         again.rows.count != report->rows.count || again.findings.count != report->findings.count))
        abort();
}

static void render_all(const Report *report, const Overview *overview) {
    for (Format format = FORMAT_TABLE; format <= FORMAT_HTML; format++) {
        AUTO_FREE char *text = nullptr;
        size_t size;
        FILE *out = must(open_memstream(&text, &size));
        Style style = {.format = format, .width = 80};
        if (overview)
            overview_render(out, overview, &style);
        else
            render(out, report, &style);
        fclose(out);
        check(text, size, format, report);
    }
}

/* Each path with a cause is in one finding, and no other path is. */
static void check_findings(const Report *report) {
    AUTO_FREE size_t *mentions = xcalloc(report->rows.count, sizeof *mentions);
    FOREACH (finding, &report->findings)
        FOREACH (index, &finding->rows)
            mentions[*index]++;
    for (size_t i = 0; i < report->rows.count; i++)
        if (mentions[i] != (report->rows.items[i].verdict.cause != CAUSE_NONE))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLEAR(report_clear) Report report = {};
    if (report_load((const char *)data, size, "input", &report, nullptr) == 0)
        render_all(&report, nullptr);

    AUTO_CLEAR(overview_clear) Overview overview = {};
    if (overview_parse(&overview, (const char *)data, size, "input", nullptr) < 0)
        return 0;
    overview_conclude(&overview, 0);
    check_findings(&overview.report);
    render_all(&overview.report, &overview);
    return 0;
}
