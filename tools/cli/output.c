#include "tools/cli/output.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

static unsigned format = UINT_MAX;
static bool strict;

const Option output_options[] = {
    {"output", OPTION_CHOICE, &format, "table|wide|json|html", "the report's format", 'o'},
    {"strict", OPTION_FLAG, &strict, nullptr, "exit 1 for a degraded path too"},
    {},
};

bool output_format_chosen(void) {
    return format != UINT_MAX;
}

bool output_strict(void) {
    return strict;
}

Style output_style(void) {
    Style style = {.format = output_format_chosen() ? format : FORMAT_TABLE};
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0)
        return style;
    const char *no_colour = getenv("NO_COLOR");
    style.colour = !(no_colour && *no_colour) && !text_equal(getenv("TERM"), "dumb");
    style.width = window.ws_col;
    return style;
}

int output_exit_status(const Report *report) {
    if (report_status(report) >= (strict ? STATUS_DEGRADED : STATUS_FAILED))
        return EXIT_PATH_FAILED;
    if (!report->interrupted)
        return EXIT_HEALTHY;
    fputs("whyconn: stopped before every path had a verdict\n", stderr);
    return EXIT_TROUBLE;
}

int output_report(const Report *report) {
    Style style = output_style();
    render(stdout, report, &style);
    return output_exit_status(report);
}
