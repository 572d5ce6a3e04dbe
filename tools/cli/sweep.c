/* whyconn sweep: finds this node's paths and probes them. */
#include "matrix/preflight/preflight.h"
#include "tools/cli/output.h"
#include "tools/cli/watching.h"

static DiscoverOptions discover;
static Lines only;
static bool dry_run, wants_preflight;
static PreflightOptions preflight_options = {&discover};

static const Option options[] = {
    {"root", OPTION_TEXT, &discover.root, "DIR", "read the node's files under DIR"},
    {"kubeconfig", OPTION_TEXT, &discover.kubeconfig, "FILE", "probe this kubeconfig's server"},
    {"context", OPTION_TEXT, &discover.context, "NAME", "the kubeconfig's context"},
    {"external-ip", OPTION_LIST, &discover.external_ips, "IP", "an external address of this node"},
    {"cloud", OPTION_TEXT, &discover.cloud, "aws|gcp|azure", "ask the metadata service for it"},
    {"metadata-url", OPTION_TEXT, &discover.metadata_url, "URL", "where that service is"},
    {"nodes", OPTION_FLAG, &discover.nodes, nullptr, "probe every Node's kubelet too"},
    {"only", OPTION_LIST, &only, "KIND", "only these kinds of path"},
    {"dry-run", OPTION_FLAG, &dry_run, nullptr, "list the paths, and send nothing"},
    {"preflight", OPTION_FLAG, &wants_preflight, nullptr,
     "before kubeadm init: test the ways back"},
    {"balancer", OPTION_LIST, &preflight_options.balancers, "HOST[:PORT]",
     "and the way through this"},
    {"wait", OPTION_DURATION, &preflight_options.wait, "TIME", "for it to admit this node"},
    {},
};

static int parse_kinds(unsigned *kinds, Error *error) {
    AUTO_CLEAR(lines_clear) Lines known = {};
    for (PathKind kind = 0; kind <= KIND_APISERVER_KUBELET; kind++)
        lines_add(&known, "%s", kind_name(kind));
    AUTO_FREE char *list = lines_join(&known, ", ");
    FOREACH (name, &only) {
        PathKind kind;
        if (kind_parse(*name, &kind) < 0 || kind > KIND_APISERVER_KUBELET)
            return fail(error, EINVAL, "--only: \"%s\" is not one of %s", *name, list);
        *kinds |= 1U << kind;
    }
    discover.nodes = discover.nodes || *kinds & 1U << KIND_APISERVER_KUBELET;
    return 0;
}

static int make_plan(void *user, Plan *plan, Discovery **discovery, Error *error) {
    return discovery_open(&discover, plan, discovery, error);
}

static int list_paths(unsigned kinds, Error *error) {
    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(discovery_free) Discovery *discovery = nullptr;
    int result = discovery_open(&discover, &plan, &discovery, error);
    if (result < 0)
        return result;
    discovery_finish(discovery);
    AUTO_CLEAR(report_clear) Report report = {};
    sweep_list(&plan, kinds, &report);
    Style style = output_style();
    /* The origins are the point of a dry run. */
    style.format = style.format == FORMAT_TABLE ? FORMAT_WIDE : style.format;
    render(stdout, &report, &style);
    return EXIT_HEALTHY;
}

static int run_preflight(Probing *probing, Error *error) {
    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(preflight_free) Preflight *preflight = nullptr;
    int result = preflight_open(probing->base, &preflight_options, &probing->options, &plan,
                                &preflight, error);
    if (result < 0)
        return result;
    AUTO_CLEAR(report_clear) Report report = {};
    result = probing_sweep(probing, &plan, nullptr, &report, error);
    preflight_conclude(preflight, &report);
    return probing_conclude(probing, &report, result, error);
}

static int check_preflight(Error *error) {
    if (preflight_options.balancers.count && !wants_preflight)
        return fail(error, EINVAL, "--balancer needs --preflight");
    if (preflight_options.wait && !preflight_options.balancers.count)
        return fail(error, EINVAL, "--wait needs --balancer");
    if (wants_preflight && watching_wanted())
        return fail(
            error, EINVAL,
            "--preflight runs once, so it takes none of --watch, --interval and --duration");
    if (dry_run && watching_wanted())
        return fail(
            error, EINVAL,
            "--dry-run sends nothing, so it takes none of --watch, --interval and --duration");
    if (wants_preflight &&
        (dry_run || only.count || discover.nodes || discover.kubeconfig || discover.context))
        return fail(error, EINVAL,
                    "--preflight needs no cluster, so it takes none of --dry-run, --only, --nodes, "
                    "--kubeconfig and --context");
    return 0;
}

static int run(int count, char **operands, Error *error) {
    unsigned kinds = 0;
    int result = parse_kinds(&kinds, error);
    if (result < 0 || (result = check_preflight(error)) < 0)
        return result;
    if (dry_run)
        return list_paths(kinds, error);
    AUTO_CLEAR(probing_clear) Probing probing = {};
    if ((result = probing_open(&probing, 3, discover.root, error)) < 0)
        return result;
    probing.options.kinds = kinds;
    if (wants_preflight)
        return run_preflight(&probing, error);
    return probing_run(&probing, make_plan, nullptr, error);
}

const Command command_sweep = {
    .name = "sweep",
    .summary = "Find this node's paths and probe them",
    .options = {options, probing_options, watching_options, output_options},
    .examples = "sudo whyconn\n"
                "sudo whyconn sweep --preflight --external-ip 203.0.113.7",
    .run = run,
};
