/* whyconn agent: the DaemonSet's listener, or with --collect the collector beside it. */
#include "matrix/agent/agent.h"
#include "tools/cli/probing.h"

#include <limits.h>
#include <unistd.h>

constexpr usec_t DEFAULT_INTERVAL = 30 * SECOND;
#define DEFAULT_LISTEN ":9753"

enum {
    DEFAULT_PEERS = 10
};

static AgentOptions agent = {.interval = DEFAULT_INTERVAL};
static unsigned network;
static usec_t timeout;

static const Option options[] = {
    {"node-name", OPTION_TEXT, &agent.node_name, "NAME", "this Node; by default $NODE_NAME"},
    {"interval", OPTION_DURATION, &agent.interval, "TIME", "between rounds; 30s by default"},
    {"timeout", OPTION_DURATION, &timeout, "TIME", "wait this long in each stage"},
    {"network", OPTION_CHOICE, &network, "host|pod", "the network that it is on"},
    {"kubeconfig", OPTION_TEXT, &agent.access.kubeconfig, "FILE", "how to reach the API"},
    {},
};

static const Option listener_options[] = {
    {"secrets", OPTION_TEXT, &agent.secrets, "DIR", "holds token, tls.crt, tls.key and ca.crt"},
    {"listen", OPTION_TEXT, &agent.listen, "[ADDRESS]:PORT", DEFAULT_LISTEN " by default"},
    {"state", OPTION_TEXT, &agent.state, "DIR", "keep the roster there"},
    {"collected", OPTION_TEXT, &agent.collected, "DIR", "serve the collector's report too"},
    {"peers", OPTION_NUMBER, &agent.peers, "N", "agents to probe; 10 by default", .most = 100},
    {"target", OPTION_LIST, &agent.targets, "URL", "probe this too"},
    {"cacert", OPTION_TEXT, &agent.target_options.ca_file, "FILE", "the CA of those targets"},
    {"apiserver", OPTION_LIST, &agent.access.apiservers, "URL", "try this before the Service IP"},
    {"namespace", OPTION_TEXT, &agent.access.namespace, "NAME", "that of the agents' Service"},
    {},
};

static const Option collector_options[] = {
    {"collect", OPTION_TEXT, &agent.collect, "DIR",
     "be the collector: report there, do not listen"},
    {"root", OPTION_TEXT, &agent.discover.root, "DIR", "collector: the node's files are under DIR"},
    {"external-ip", OPTION_LIST, &agent.discover.external_ips, "IP",
     "collector: an external address of this node"},
    {"cloud", OPTION_TEXT, &agent.discover.cloud, "aws|gcp|azure",
     "collector: ask the metadata service for it"},
    {"metadata-url", OPTION_TEXT, &agent.discover.metadata_url, "URL",
     "collector: where that service is"},
    {},
};

static const Option *first_given(const Option *table) {
    for (; table->name; table++)
        if (table->type == OPTION_LIST     ? ((const Lines *)table->value)->count > 0
            : table->type == OPTION_NUMBER ? *(const unsigned *)table->value > 0
                                           : *(const char **)table->value != nullptr)
            return table;
    return nullptr;
}

static int check_role(Error *error) {
    const Option *stray = first_given(agent.collect ? listener_options : collector_options);
    if (stray && agent.collect)
        return fail(error, EINVAL, "--%s is for the listener, and --collect does not listen",
                    stray->name);
    if (stray)
        return fail(error, EINVAL,
                    "--%s needs --collect: the process that listens holds nothing of the host's",
                    stray->name);
    if (!agent.collect && !agent.secrets)
        return fail(error, EINVAL,
                    "pass --secrets DIR, with token, tls.crt, tls.key and ca.crt in it: the agent "
                    "serves nothing without them");
    return 0;
}

/* A pod on the host's network has the host's name, and any other has its own. */
static int find_node_name(Error *error) {
    static char host[HOST_NAME_MAX + 1];
    const char *name = agent.node_name ? agent.node_name : getenv("NODE_NAME");
    if ((!name || !*name) && network == NETWORK_POD)
        return fail(error, EINVAL, "--network pod needs --node-name or NODE_NAME");
    gethostname(host, sizeof host - 1);
    text_lower(host);
    agent.node_name = name && *name ? name : host;
    return 0;
}

static int run(int count, char **operands, Error *error) {
    AUTO_CLEAR(probing_clear) Probing probing = {};
    int result = check_role(error);
    if (result < 0 || (result = find_node_name(error)) < 0 ||
        (result = probing_open(&probing, 1, agent.discover.root, error)) < 0)
        return result;
    agent.sweep = probing.options;
    agent.sweep.timeout = timeout;
    if (agent.collect) {
        agent.discover.kubeconfig = agent.access.kubeconfig;
        agent.discover.only_needed_files = agent.discover.root != nullptr;
        return collector_run(probing.base, &agent, error);
    }
    /* It has no capability to capture with. */
    agent.sweep.witness = nullptr;
    agent.network = network;
    agent.listen = agent.listen ? agent.listen : DEFAULT_LISTEN;
    agent.peers = agent.peers ? agent.peers : DEFAULT_PEERS;
    return listener_run(probing.base, &agent, error);
}

const Command command_agent = {
    .name = "agent",
    .summary = "Probe from every node as a DaemonSet, and serve metrics and reports",
    .options = {options, listener_options, collector_options},
    .examples = "whyconn agent --secrets /secrets --state /state --collected /handover\n"
                "whyconn agent --collect /handover --root /host\n"
                "whyconn agent --network pod --secrets /secrets --target http://web.shop:8080/",
    .run = run,
};
