/* The whyconn command: picks the subcommand and turns its result into the exit status. */
#include "prober/dial/algorithms.h"
#include "tools/cli/command.h"

#include <event2/event.h>
#include <signal.h>
#include <unistd.h>

static const Command *const commands[] = {
    &command_sweep,   &command_probe, &command_capture, &command_analyze,
    &command_explain, &command_agent, &command_matrix,
};

static int print_overview(void) {
    puts("Usage: whyconn [COMMAND] [OPTION...]\n"
         "Probe the paths that a Kubernetes cluster depends on, and say why one fails.\n");
    FOREACH_STATIC (command, commands)
        if (*command)
            printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    puts("\nWithout a command, whyconn sweeps. \"whyconn COMMAND --help\" lists the options.\n"
         "Exit status: 0 no path failed, 1 a path failed, 2 whyconn could not do the job.\n\n"
         "Examples:\n"
         "  sudo whyconn\n"
         "  whyconn probe https://192.0.2.10:6443/readyz --cacert ca.crt");
    return EXIT_HEALTHY;
}

static int dispatch(int argc, char **argv, Error *error) {
    const char *word = argc > 1 ? argv[1] : "-";
    if (text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help"))
        return print_overview();
    if (text_equal(word, "--version") || text_equal(word, "version")) {
        puts("whyconn " WHYCONN_VERSION);
        return EXIT_HEALTHY;
    }
    if (*word == '-')
        return command_run(&command_sweep, argc, argv, error);
    FOREACH_STATIC (command, commands)
        if (*command && text_equal(word, (*command)->name))
            return command_run(*command, argc - 1, argv + 1, error);
    if (strchr(word, ':'))
        return fail(error, EINVAL, "to probe a target, put \"probe\" before it");
    return fail(error, EINVAL, "unknown command \"%s\"; see \"whyconn --help\"", word);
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
