/* whyconn matrix: every node's paths in one view, from the agents or from saved reports. */
#include "matrix/overview/local.h"
#include "matrix/overview/sources.h"
#include "tools/cli/output.h"

#include <unistd.h>

static GatherOptions gather = {.timeout = 5 * SECOND};
static usec_t max_age;

static const Option options[] = {
    {"agent", OPTION_LIST, &gather.agents, "HOST[:PORT]", "ask this agent for the others"},
    {"secrets", OPTION_TEXT, &gather.secrets, "DIR", "holds the agents' token and ca.crt"},
    {"kubeconfig", OPTION_TEXT, &gather.kubeconfig, "FILE", "ask through this apiserver"},
    {"context", OPTION_TEXT, &gather.context, "NAME", "the kubeconfig's context"},
    {"namespace", OPTION_TEXT, &gather.namespace, "NAME", "where the agents run", 'n'},
    {"timeout", OPTION_DURATION, &gather.timeout, "TIME", "for each agent's answer (5s)"},
    {"max-age", OPTION_DURATION, &max_age, "TIME", "a report is old beyond this"},
    {},
};

static void show_progress(size_t asked, size_t all) {
    static size_t shown = SIZE_MAX;
    if (asked != shown)
        fprintf(stderr, asked < all ? "\r%zu of %zu agents" : "\r\033[K", asked, all);
    shown = asked;
}

static bool agent_runs_here(void) {
    AUTO_CLEAR(local_agents_clear) LocalAgents local = local_agents_find();
    return local.root && access(local.root, X_OK) == 0;
}

static int fill(Overview *overview, int count, char **files, Error *error) {
    bool direct = gather.agents.count || gather.secrets;
    bool proxied = gather.kubeconfig || gather.context || gather.namespace;
    if ((count > 0) + direct + proxied > 1)
        return fail(error, EINVAL,
                    "choose one source: saved reports; --agent and --secrets; or --kubeconfig, "
                    "--context and --namespace");
    int result = 0;
    for (int i = 0; i < count && result == 0; i++)
        result = overview_read(overview, files[i], error);
    if (count)
        return result;
    if (isatty(STDERR_FILENO))
        gather.progress = show_progress;
    return direct || (!proxied && agent_runs_here())
               ? overview_ask_agents(overview, &gather, error)
               : overview_ask_cluster(overview, &gather, error);
}

static int require_a_report(const Overview *overview, Error *error) {
    FOREACH (reporter, &overview->reporters)
        if (!(*reporter)->problem)
            return 0;
    if (!overview->reporters.count)
        return fail(error, ENOENT, "there is no report to show");
    const Reporter *first = *overview->reporters.items;
    if (!first->asked)
        return fail(error, ENOENT, "there is no report to show: %s", first->problem);
    return fail(error, EIO,
                "none of the %zu agents gave a report; %s: %s\n"
                "if the apiserver cannot reach them, run \"sudo whyconn matrix\" on a node",
                overview->reporters.count, first->node, first->problem);
}

static int run(int count, char **operands, Error *error) {
    AUTO_CLEAR(overview_clear) Overview overview = {};
    usec_t start = clock_monotonic();
    int result = fill(&overview, count, operands, error);
    if (result < 0 || (result = require_a_report(&overview, error)) < 0)
        return result;
    overview_conclude(&overview, max_age);
    overview.report.duration = count ? 0 : clock_monotonic() - start;
    Style style = output_style();
    overview_render(stdout, &overview, &style);
    if (output_strict() && !overview_complete(&overview))
        return EXIT_PATH_FAILED;
    return output_exit_status(&overview.report);
}

const Command command_matrix = {
    .name = "matrix",
    .operands = "[REPORT...]",
    .summary = "Show every node's paths, from the agents or from saved reports",
    .options = {options, output_options},
    .examples = "whyconn matrix -o html >matrix.html\n"
                "sudo whyconn matrix --agent 192.0.2.11\n"
                "whyconn matrix sweeps/*.json",
    .run = run,
};
