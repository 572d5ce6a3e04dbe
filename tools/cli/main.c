/* The whyconn command: picks the subcommand and turns its result into the exit status. */
#include "prober/dial/algorithms.h"
#include "tools/cli/help.h"

#include <event2/event.h>
#include <signal.h>
#include <unistd.h>

static const Command *const table[] = {
    &command_sweep, &command_probe,  &command_capture, &command_analyze,    &command_explain,
    &command_agent, &command_matrix, &command_help,    &command_completion, &command_manual,
};
const Commands commands = {table, COUNT_OF(table)};

static int dispatch(int argc, char **argv, Error *error) {
    const char *word = argc > 1 ? argv[1] : "-";
    if (text_equal(word, "--help") || text_equal(word, "-h")) {
        help_print_overview();
        return EXIT_HEALTHY;
    }
    if (text_equal(word, "--version") || text_equal(word, "version")) {
        puts("whyconn " WHYCONN_VERSION);
        return EXIT_HEALTHY;
    }
    if (*word == '-')
        return command_run(&command_sweep, argc, argv, error);
    const Command *command;
    int result = command_find(word, &command, error);
    return result < 0 ? result : command_run(command, argc - 1, argv + 1, error);
}

/* libevent's own way out is status 1, which would say that a path failed. */
static void on_fatal(int code) {
    _exit(EXIT_TROUBLE);
}

int main(int argc, char **argv) {
    memory_install();
    event_set_fatal_callback(on_fatal);
    algorithms_install();
    signal(SIGPIPE, SIG_IGN);
    Error error;
    int status = dispatch(argc, argv, &error);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail(&error, errno, "cannot write the output: %m");
    if (status >= 0)
        return status;

    AUTO_CLEAR(lines_clear) Lines lines = lines_split(error.message, "\n");
    FOREACH (line, &lines) {
        fputs(line == lines.items ? "whyconn: " : "  ", stderr);
        text_print_escaped(stderr, *line);
        fputc('\n', stderr);
    }
    return EXIT_TROUBLE;
}
