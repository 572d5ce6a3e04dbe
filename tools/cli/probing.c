#include "tools/cli/probing.h"

#include "prober/base/file.h"
#include "prober/base/stop_signals.h"
#include "prober/host/firewall/firewall.h"
#include "tools/cli/output.h"
#include "tools/cli/watching.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

constexpr usec_t PROGRESS_PERIOD = 300 * MILLISECOND;

static usec_t timeout;
static unsigned count;
static const char *netns, *capture_file;
static bool trace, no_capture;

const Option probing_options[] = {
    {"timeout", OPTION_DURATION, &timeout, "TIME", "wait this long in each stage"},
    {"count", OPTION_NUMBER, &count, "N", "attempts for each path", .most = 1000},
    {"netns", OPTION_TEXT, &netns, "PATH", "probe from this network namespace"},
    {"trace", OPTION_FLAG, &trace, nullptr, "prove a firewall rule by nftrace"},
    {"capture", OPTION_TEXT, &capture_file, "FILE", "save the probes' packets as pcapng"},
    {"no-capture", OPTION_FLAG, &no_capture, nullptr, "do not look at packets"},
    {},
};

TargetOptions target_options;

const Option credential_options[] = {
    {"cacert", OPTION_TEXT, &target_options.ca_file, "FILE", "trust this CA, not the system's"},
    {"cert", OPTION_TEXT, &target_options.certificate_file, "FILE", "the client certificate"},
    {"key", OPTION_TEXT, &target_options.key_file, "FILE", "its key, if not in the same file"},
    {"servername", OPTION_TEXT, &target_options.server_name, "NAME", "send and verify this name"},
    {"insecure", OPTION_FLAG, &target_options.insecure, nullptr, "accept any certificate", 'k'},
    {},
};

static int enter_namespace(const char *path, Error *error) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return fail(error, errno, "--netns %s: %m", path);
    if (setns(fd, CLONE_NEWNET) == 0)
        return 0;
    if (errno == EINVAL)
        return fail(error, EINVAL,
                    "--netns %s: not a network namespace, such as /proc/PID/ns/net or "
                    "/run/netns/NAME",
                    path);
    return fail(error, errno, "--netns %s: entering it needs root: %m", path);
}

/* The file in /etc that a program in the chosen namespace, or on the node, would read. */
static char *name_file(const char *root, const char *name) {
    char *path = text_format("/etc/%s", name);
    AUTO_FREE char *other = nullptr;
    if (netns && text_ends_with(netns, "/ns/net")) {
        AUTO_FREE char *process_root =
            text_format("%.*s/root", (int)(strlen(netns) - strlen("/ns/net")), netns);
        other = file_locate(process_root, path);
        free(path);
        return TAKE(other);
    }
    if (netns)
        other = text_format("/etc/netns/%s/%s", basename(netns), name);
    else
        other = file_locate(root, path);
    if (access(other, F_OK) == 0)
        text_set(&path, "%s", other);
    return path;
}

int probing_open(Probing *probing, unsigned attempts, const char *root, Error *error) {
    if (capture_file && no_capture)
        return fail(error, EINVAL, "--capture and --no-capture contradict each other");
    int result = netns ? enter_namespace(netns, error) : 0;
    if (result < 0 || (trace && (result = firewall_trace_check(error)) < 0))
        return result;
    if (!(probing->base = event_base_new()))
        return fail(error, errno, "cannot start the event loop: %m");
    probing->resolv_conf = name_file(root, "resolv.conf");
    probing->hosts = name_file(root, "hosts");
    if (watching_wanted())
        attempts = 1;
    probing->options = (SweepOptions){.attempts = count ? count : attempts,
                                      .timeout = timeout,
                                      .names = {probing->resolv_conf, probing->hosts},
                                      .trace = trace};
    if (no_capture)
        return 0;
    result = witness_open(probing->base, capture_file, &probing->options.witness, error);
    /* These formats draw packets where they may. */
    Format format = output_style().format;
    if (result == 0 && (format == FORMAT_WIDE || format == FORMAT_HTML))
        witness_watch_all(probing->options.witness, nullptr);
    return result;
}

void probing_clear(Probing *probing) {
    witness_close(probing->options.witness, nullptr);
    if (probing->base)
        event_base_free(probing->base);
    free(probing->resolv_conf);
    free(probing->hosts);
    *probing = (Probing){};
}

static void on_ended(void *base) {
    event_base_loopbreak(base);
}

static void on_progress(evutil_socket_t fd, short what, void *sweep) {
    size_t ended, all;
    sweep_progress(sweep, &ended, &all);
    fprintf(stderr, "\r%zu of %zu probed; Ctrl-C shows what is known\033[K", ended, all);
}

int probing_sweep(Probing *probing, Plan *plan, Discovery *discovery, Report *report,
                  Error *error) {
    struct event_base *base = probing->base;
    SweepOptions options = probing->options;
    options.ended = on_ended;
    options.user = base;
    AUTO_CLEAR(stop_signals_clear) StopSignals signals = stop_signals_catch(base);

    Sweep *sweep = sweep_start(base, plan, discovery, &options);
    struct event *progress = event_new(base, -1, EV_PERSIST, on_progress, sweep);
    struct timeval period = duration_timeval(PROGRESS_PERIOD);
    bool watched = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
    if (watched)
        event_add(progress, &period);
    event_base_dispatch(base);
    if (watched)
        fputs("\r\033[K", stderr);
    event_free(progress);

    int result = sweep_finish(sweep, report, error);
    return result;
}

int probing_close_capture(Probing *probing, Error *error) {
    return witness_close(TAKE(probing->options.witness), error);
}

int probing_conclude(Probing *probing, const Report *report, int swept, Error *error) {
    int closed = probing_close_capture(probing, error);
    int status = output_report(report);
    return closed < 0 ? closed : swept < 0 ? swept : status;
}

int probing_run(Probing *probing, PlanMaker *make_plan, void *user, Error *error) {
    if (watching_wanted())
        return watching_run(probing, make_plan, user, error);
    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(discovery_free) Discovery *discovery = nullptr;
    int result = make_plan(user, &plan, &discovery, error);
    if (result < 0)
        return result;
    AUTO_CLEAR(report_clear) Report report = {};
    result = probing_sweep(probing, &plan, discovery, &report, error);
    return probing_conclude(probing, &report, result, error);
}
