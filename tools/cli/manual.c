/* whyconn manual: the man page, from the command tables. */
#include "tools/cli/help.h"

static const char opening[] = ".TH WHYCONN 1 \"\" \"whyconn " WHYCONN_VERSION "\"\n"
                              ".nh\n"
                              ".SH NAME\n"
                              "whyconn \\- say why a path in a Kubernetes cluster fails\n"
                              ".SH SYNOPSIS\n"
                              "\\fBwhyconn\\fR [\\fICOMMAND\\fR] [\\fIOPTION\\fR...]\n"
                              ".br\n"
                              "\\fBkubectl whyconn\\fR [\\fICOMMAND\\fR] [\\fIOPTION\\fR...]\n"
                              ".SH DESCRIPTION\n"
                              "whyconn probes the paths that a Kubernetes cluster depends on.\n"
                              "For one that fails it gives the cause, the evidence,\n"
                              "what was ruled out and the next step.\n"
                              "It finds the paths in the node's processes and files,\n"
                              "so the apiserver may be down.\n"
                              ".PP\n"
                              "Without a command, whyconn sweeps.\n"
                              "It works without root, and then says what it could not check.\n"
                              "A \\fITIME\\fR is written as 500ms, 5s, 2m or 8h.\n"
                              ".SH COMMANDS\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B HTTPS_PROXY, HTTP_PROXY, NO_PROXY\n"
    "The proxy for named targets, by Go's rules.\n"
    "A node's paths use the settings of the program that depends on them.\n"
    ".TP\n.B KUBECONFIG\n"
    "The cluster, on a machine that is not a node.\n"
    ".TP\n.B SSL_CERT_FILE, SSL_CERT_DIR\n"
    "The authorities to trust in place of the system's.\n"
    ".TP\n.B NO_COLOR\n"
    "Turns colour off.\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\n"
    "No path failed. Under \\fB\\-\\-strict\\fR, none was degraded either.\n"
    ".TP\n.B 1\n"
    "A path failed.\n"
    ".TP\n.B 2\n"
    "whyconn could not do the job, and says why on standard error.\n"
    ".SH SEE ALSO\n"
    ".BR kubectl (1),\n"
    ".BR pcap\\-filter (7)\n";

/* One line of text, after the roff of `before`. */
static void print_line(const char *before, const char *text) {
    printf("%s\\&", before);
    for (; *text; text++)
        switch (*text) {
        case '-':
            fputs("\\-", stdout);
            break;
        case '\\':
            fputs("\\e", stdout);
            break;
        case '\'':
            fputs("\\(aq", stdout);
            break;
        default:
            putchar(*text);
        }
    puts("\\fR");
}

static void print_command(const Command *command) {
    AUTO_FREE char *synopsis = help_synopsis(command);
    printf(".SS whyconn %s ", command->name);
    print_line("", synopsis);
    print_line("", command->summary);
    AUTO_CLEAR(options_clear) Options options = command_options(command);
    FOREACH (option, &options) {
        if (*option == &help_option)
            continue;
        AUTO_FREE char *usage = help_option_usage(*option);
        print_line(".TP\n\\fB", usage);
        print_line("", (*option)->help);
    }
    puts(".PP\nExamples:\n.RS 4\n.nf");
    AUTO_CLEAR(lines_clear) Lines examples = lines_split(command->examples, "\n");
    FOREACH (example, &examples)
        print_line("", *example);
    puts(".fi\n.RE");
}

static int run(int count, char **operands, Error *error) {
    fputs(opening, stdout);
    FOREACH (command, &commands)
        print_command(*command);
    fputs(closing, stdout);
    return EXIT_HEALTHY;
}

const Command command_manual = {
    .name = "manual",
    .summary = "Print the man page",
    .examples = "whyconn manual >whyconn.1",
    .run = run,
};
