/* whyconn analyze: diagnoses the connections in a capture file, or in those of both ends. */
#include "matrix/observe/analysis.h"
#include "tools/cli/output.h"

#include <signal.h>

static bool unfiltered;
static Reader *readers[2];

static const Option options[] = {
    {"unfiltered", OPTION_FLAG, &unfiltered, nullptr,
     "with two files: no capture filter left out a port or a direction"},
    {},
};

static void stop_reading(int signal) {
    FOREACH_STATIC (reader, readers)
        if (*reader)
            reader_stop(*reader);
}

static int analyze(size_t count, Report *report, Error *error) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = stop_reading, .sa_flags = SA_RESTART},
              nullptr);
    usec_t start = clock_monotonic();
    int result = analyze_captures(readers, count, unfiltered, report, error);
    report->duration = clock_monotonic() - start;
    /* Through sudo, Ctrl-C can come after the end of the pipe that it has caused. */
    signal(SIGINT, SIG_IGN);
    return result;
}

static int run(int count, char **operands, Error *error) {
    if (count < 1 || count > 2)
        return fail(error, EINVAL,
                    "give one capture file (- for standard input), or one from each end\n"
                    "To read several as one, join them with mergecap.");
    if (count == 2 && text_equal(operands[0], operands[1]))
        return fail(error, EINVAL, "%s is given twice; the two files come from different ends",
                    operands[0]);
    AUTO(reader_free) Reader *first = nullptr;
    AUTO(reader_free) Reader *second = nullptr;
    int result = reader_open(operands[0], &first, error);
    if (result == 0 && count == 2)
        result = reader_open(operands[1], &second, error);
    if (result < 0)
        return result;

    readers[0] = first;
    readers[1] = second;
    AUTO_CLEAR(report_clear) Report report = {.time = clock_wall()};
    result = analyze((size_t)count, &report, error);
    return result < 0 ? result : output_report(&report);
}

const Command command_analyze = {
    .name = "analyze",
    .operands = "FILE [FILE]",
    .summary = "Diagnose the connections in a capture file, or in both ends' files",
    .options = {options, output_options},
    .examples = "whyconn analyze apiserver.pcap\n"
                "whyconn analyze client.pcap server.pcapng.gz -o wide\n"
                "ssh cp-1 sudo tcpdump -i any -U -w - port 6443 | whyconn analyze -",
    .run = run,
};
