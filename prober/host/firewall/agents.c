#include "prober/host/firewall/agents.h"

#include "prober/base/text.h"

#include <strings.h>

/* The first that fits counts, so kube-router stands before kube-proxy. Process names are cut to
 * the 15 bytes that the kernel keeps. */
static const Agent agents[] = {
    {"Twistlock",
     ROLE_AGENT,
     {"twistlock"},
     {"defender"},
     "in the Prisma Cloud console, under the network firewall's rules"},
    {"Aqua", ROLE_AGENT, {"aqua"}, {"slkd"}, "in the Aqua console, under its firewall policies"},
    {"Illumio",
     ROLE_AGENT,
     {"ILO-"},
     {"venAgentMgr", "venPlatformHand"},
     "in Illumio's policy for this workload"},
    {"CrowdStrike Falcon",
     ROLE_AGENT,
     {nullptr},
     {"falcon-sensor", "falcon-sensor-b"},
     "in the Falcon console",
     true},
    {"OpenSnitch", ROLE_AGENT, {"opensnitch"}, {"opensnitchd"}, "in OpenSnitch's rules"},
    {"Calico",
     ROLE_AGENT,
     {"cali-", "cali:", "calico"},
     {"calico-node", "calico-felix"},
     "in Calico's policy: calicoctl get globalnetworkpolicy,hostendpoint"},
    {"Cilium",
     ROLE_AGENT,
     {"cilium", "cil_"},
     {"cilium-agent"},
     "in Cilium's policy, or give the Service a backend: cilium-dbg monitor --type drop",
     true},
    {"Antrea", ROLE_AGENT, {"antrea"}, {"antrea-agent"}, "in Antrea's network policies", true},
    {"Weave Net", ROLE_AGENT, {"weave"}, {"weave-npc"}, "in the cluster's NetworkPolicies"},
    {"kube-router",
     ROLE_AGENT,
     {"kube-router", "KUBE-POD-FW-", "KUBE-NWPLCY-"},
     {"kube-router"},
     "in the cluster's NetworkPolicies"},
    {"kube-network-policies",
     ROLE_AGENT,
     {"kube-network-policies", "kindnet-network-policies"},
     {nullptr},
     "in the cluster's NetworkPolicies"},
    {"Istio", ROLE_AGENT, {"ISTIO_"}, {nullptr}, "in Istio's traffic settings for this pod"},
    {"firewalld",
     ROLE_FRONT_END,
     {"firewalld", "INPUT_ZONES", "INPUT_direct", "OUTPUT_direct", "IN_public"},
     {"firewalld"},
     "in firewalld: firewall-cmd --list-all-zones; firewall-cmd --list-all-policies"},
    {"ufw", ROLE_FRONT_END, {"ufw-", "ufw6-"}, {nullptr}, "in ufw: ufw status verbose"},
    {"fail2ban",
     ROLE_FRONT_END,
     {"f2b-"},
     {"fail2ban-server"},
     "by lifting the ban: fail2ban-client banned"},
    {"CrowdSec",
     ROLE_FRONT_END,
     {"crowdsec"},
     {nullptr},
     "by lifting the ban: cscli decisions list"},
    {"kube-proxy",
     ROLE_KUBE_PROXY,
     {"kube-"},
     {"kube-proxy", "k3s-server", "k3s-agent", "kubelite"},
     "in the Service, from which kube-proxy writes that rule: check its ports and source ranges"},
};

static_assert(COUNT_OF(agents) <= sizeof(AgentSet) * 8, "an AgentSet has a bit for each");

const Agent *agent_by_prefix(const char *name) {
    FOREACH_STATIC (agent, agents)
        for (const char *const *prefix = agent->prefixes; name && *prefix; prefix++)
            if (strncasecmp(name, *prefix, strlen(*prefix)) == 0)
                return agent;
    return nullptr;
}

const Agent *agent_by_process(const char *name) {
    FOREACH_STATIC (agent, agents)
        for (const char *const *process = agent->processes; *process; process++)
            if (text_equal(name, *process))
                return agent;
    return nullptr;
}

AgentSet agent_bit(const Agent *agent) {
    return agent ? 1u << (agent - agents) : 0;
}

const Agent *agent_take(AgentSet *set) {
    if (!*set)
        return nullptr;
    const Agent *agent = &agents[__builtin_ctz(*set)];
    *set &= ~agent_bit(agent);
    return agent;
}
