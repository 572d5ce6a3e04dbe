/* whyconn analyze: diagnoses the connections in a capture file, or in those of both ends. */
#include "matrix/observe/analysis.h"
#include "tools/cli/output.h"

static bool unfiltered;
static volatile sig_atomic_t stop;

static const Option options[] = {
    {"unfiltered", OPTION_FLAG, &unfiltered, NULL,
     "with two files: no capture filter left out a port or a direction"},
    {0},
};

static void ask_to_stop(int signal) {
    stop = true;
}

static int run(int count, char **operands, Error *error) {
    if (count < 1 || count > 2)
        return fail(error, EINVAL,
                    "give one capture file (- for standard input), or one from each end\n"
                    "To read several as one, join them with mergecap.");
    if (count == 2 && text_equal(operands[0], operands[1]))
        return fail(error, EINVAL, "%s is given twice; the two files come from different ends",
                    operands[0]);
    AUTO(reader_free) Reader *first = NULL;
    AUTO(reader_free) Reader *second = NULL;
    int result = reader_open(operands[0], &first, error);
    if (result == 0 && count == 2)
        result = reader_open(operands[1], &second, error);
    if (result < 0)
        return result;

    /* Without SA_RESTART, so that it also ends the wait for a pipe. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = ask_to_stop}, NULL);
    AUTO_CLEAR(report_clear) Report report = {.time = clock_wall()};
    usec_t start = clock_monotonic();
    result = analyze_captures((Reader *[]){first, second}, (size_t)count,
                              &(AnalysisOptions){unfiltered, &stop}, &report, error);
    report.duration = clock_monotonic() - start;
    return result < 0 ? result : output_report(&report);
}

const Command command_analyze = {
    .name = "analyze",
    .operands = "FILE [FILE]",
    .summary = "Diagnose the connections in a capture file, or in both ends' files",
    .options = {options, output_options},
    .examples = "whyconn analyze apiserver.pcap\n"
                "whyconn analyze client.pcap server.pcapng.gz -o wide\n"
                "ssh cp-1 sudo tcpdump -i any -c 9999 -w - port 6443 | whyconn analyze -",
    .run = run,
};
