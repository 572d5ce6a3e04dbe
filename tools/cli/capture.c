/* whyconn capture: diagnoses other programs' connections as they happen. */
#include "matrix/observe/live.h"
#include "tools/cli/output.h"

#include <limits.h>
#include <unistd.h>

static Lines ports, hosts;
static const char *interface, *file;
static usec_t duration;
static unsigned file_megabytes = 64, files = 4;
static bool payload;
static volatile sig_atomic_t stop;

static const Option options[] = {
    {"port", OPTION_LIST, &ports, "PORT", "watch these TCP ports, not the control plane's"},
    {"host", OPTION_LIST, &hosts, "IP", "watch the connections of these addresses"},
    {"interface", OPTION_TEXT, &interface, "NAME", "watch one interface, not all", 'i'},
    {"duration", OPTION_DURATION, &duration, "TIME", "stop after this long, or else at Ctrl-C"},
    {"write", OPTION_TEXT, &file, "FILE", "keep headers and TLS handshakes as pcapng", 'w'},
    {"file-size", OPTION_NUMBER, &file_megabytes, "MIB", "of each file (64)", .most = 4000},
    {"files", OPTION_NUMBER, &files, "N", "keep FILE, FILE.1 and so on, N in all (4)", .most = 999},
    {"payload", OPTION_FLAG, &payload, nullptr, "keep whole packets, with any secrets in them"},
    {},
};

static void ask_to_stop(int signal) {
    stop = true;
}

static void say_listening(const char *what) {
    if (!isatty(STDERR_FILENO))
        return;
    fputs("Watching ", stderr);
    text_print_escaped(stderr, what);
    fputs("; Ctrl-C stops and reports.\n", stderr);
}

static void say_found(const Row *root) {
    Style style = output_style();
    FILE *out = style_is_document(&style) ? stderr : stdout;
    Mark mark = status_mark(root->verdict.status);
    fprintf(out, "%s ", time_text(clock_wall()).text);
    tint_print(out, mark.tint, style.colour, mark.sign);
    fputc(' ', out);
    text_print_escaped(out, root->verdict.summary);
    fprintf(out, " (%s)\n", cause_info(root->verdict.cause)->code);
    fflush(out);
}

static int watch(const Scope *scope, Error *error) {
    Style style = output_style();
    bool shows_findings = !style_is_document(&style) || isatty(STDERR_FILENO);
    LiveOptions live = {.interface = interface,
                        .scope = scope,
                        .duration = duration,
                        .stop = &stop,
                        .file = file,
                        .files = files,
                        .file_size = (size_t)file_megabytes << 20,
                        .payload = payload,
                        .listening = say_listening,
                        .found = shows_findings ? say_found : nullptr};
    signal(SIGINT, ask_to_stop);
    signal(SIGTERM, ask_to_stop);
    /* A lost terminal must not cost the file its last packets. Under nohup, it goes on. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        signal(SIGHUP, ask_to_stop);

    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    AUTO_CLEAR(report_clear) Report report = {.node = xstrdup(name), .time = clock_wall()};
    int result = live_capture(&live, &report, error);
    int status = report.role ? output_report(&report) : 0;
    return result < 0 ? result : status;
}

static int run(int count, char **operands, Error *error) {
    if (payload && !file)
        return fail(error, EINVAL, "--payload is about the file of -w, and there is none");
    if (files < 2)
        return fail(error, EINVAL, "--files: a ring needs at least 2");
    AUTO_FREE char *expression = lines_join(&(Lines){operands, (size_t)count}, " ");
    AUTO_CLEAR(scope_clear) Scope scope = {};
    int result = scope_parse(&scope, &ports, &hosts, expression, error);
    return result < 0 ? result : watch(&scope, error);
}

const Command command_capture = {
    .name = "capture",
    .operands = "[FILTER]",
    .summary = "Watch live traffic, and diagnose other programs' connections",
    .options = {options, output_options},
    .examples = "sudo whyconn capture --duration 1m\n"
                "sudo whyconn capture --port 443 --host 192.0.2.10 -w apiserver.pcapng\n"
                "sudo whyconn capture -i eth0 'net 198.51.100.0/24 and not port 22'",
    .run = run,
};
