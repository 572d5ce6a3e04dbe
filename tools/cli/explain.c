/* whyconn explain: the connection errors in logs, or the meaning of a cause. */
#include "matrix/logs/explain.h"
#include "matrix/logs/targets.h"
#include "matrix/report/causes.h"
#include "tools/cli/output.h"
#include "tools/cli/probing.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static bool wants_causes, wants_probes;

static const Option options[] = {
    {"probe", OPTION_FLAG, &wants_probes, nullptr, "also probe the endpoints that the log names"},
    {"causes", OPTION_FLAG, &wants_causes, nullptr, "print every cause, as Markdown"},
    {},
};

static int complain_of_missing(const char *name, Error *error) {
    Cause near = cause_resembling(name);
    if (near)
        return fail(error, ENOENT, "\"%s\" is neither a file nor a cause; did you mean %s?", name,
                    cause_info(near)->code);
    return fail(error, ENOENT,
                "\"%s\" is neither a file nor a cause; \"whyconn explain --causes\" lists them",
                name);
}

static int read_file(Digest *digest, const char *name, Error *error) {
    int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0)
        return digest_read(digest, fd, name, error);
    if (errno == ENOENT && !strpbrk(name, "./"))
        return complain_of_missing(name, error);
    return fail(error, errno, "%s: %m", name);
}

static void do_nothing(int number) {
}

static int read_input(Digest *digest, Error *error) {
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail(error, errno, "standard input: %m");
    /* In "journalctl -f | whyconn explain", Ctrl-C ends the writer. Outliving it gives the report;
     * a second Ctrl-C ends whyconn. */
    struct sigaction before,
        once = {.sa_handler = do_nothing, .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    bool piped = lseek(fd, 0, SEEK_CUR) < 0 && !isatty(fd);
    sigaction(SIGINT, piped ? &once : nullptr, &before);
    int result = digest_read(digest, fd, "standard input", error);
    sigaction(SIGINT, &before, nullptr);
    return result;
}

static int read_logs(Digest *digest, int count, char **names, Error *error) {
    if (!count && isatty(STDIN_FILENO))
        return fail(error, EINVAL,
                    "name a log file or a cause, or pipe a log in:\n"
                    "journalctl -u kubelet | whyconn explain");
    int result = count ? 0 : read_input(digest, error);
    for (int i = 0; i < count && result >= 0; i++)
        result = text_equal(names[i], "-") ? read_input(digest, error)
                                           : read_file(digest, names[i], error);
    return result;
}

static int probe_endpoints(const Digest *digest, Report *report, Error *error) {
    AUTO_CLEAR(probing_clear) Probing probing = {};
    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(targets_free) Targets *targets = nullptr;
    target_options.second_hand = true;
    int result = targets_open(&target_options, &plan, &targets, error);
    if (result < 0 || (result = probing_open(&probing, 1, nullptr, error)) < 0)
        return result;
    digest_plan(digest, targets, &plan);
    AUTO_CLEAR(report_clear) Report probed = {};
    result = probing_sweep(&probing, &plan, nullptr, &probed, error);
    digest_join(report, &probed);
    return probing_conclude(&probing, report, result, error);
}

static int check_probing(bool about_causes, Error *error) {
    const Option *given = option_given(credential_options);
    given = given ? given : option_given(probing_options);
    if (given && !wants_probes)
        return fail(error, EINVAL, "--%s needs --probe", given->name);
    if (wants_probes && about_causes)
        return fail(error, EINVAL, "--probe needs a log, not a cause");
    return 0;
}

static int run(int count, char **operands, Error *error) {
    Cause cause = count == 1 ? cause_find(operands[0]) : CAUSE_NONE;
    int result = check_probing(wants_causes || cause, error);
    if (result < 0)
        return result;
    if (wants_causes) {
        if (count)
            return fail(error, EINVAL, "--causes takes no log and no cause");
        render_cause_page(stdout);
        return EXIT_HEALTHY;
    }
    if (cause) {
        Style style = output_style();
        render_cause(stdout, cause, &style);
        return EXIT_HEALTHY;
    }
    AUTO_CLEAR(digest_clear) Digest digest = {};
    if ((result = read_logs(&digest, count, operands, error)) < 0)
        return result;
    AUTO_CLEAR(report_clear) Report report = digest_report(&digest);
    report.time = clock_wall();
    return wants_probes ? probe_endpoints(&digest, &report, error) : output_report(&report);
}

const Command command_explain = {
    .name = "explain",
    .operands = "[LOG... | CAUSE]",
    .summary = "Explain the connection errors in a log, or one cause",
    .options = {options, credential_options, probing_options, output_options},
    .examples = "journalctl -u kubelet | whyconn explain\n"
                "whyconn explain /var/log/containers/kube-apiserver-*.log\n"
                "whyconn explain kubelet.log --probe\n"
                "whyconn explain port-filtered",
    .run = run,
};
