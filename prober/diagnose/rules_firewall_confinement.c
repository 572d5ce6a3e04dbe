/* Security modules and cgroup BPF programs. They judge whyconn's own process, and may treat a
 * component otherwise. */
#include "prober/diagnose/rules_firewall.h"

#include <errno.h>

static void note_own_process(const Case *c, Verdict *verdict) {
    if (c->path->component)
        lines_add(&verdict->unchecked, "whether the same policy applies to %s", c->path->component);
}

void blame_programs(const Case *c, const Programs *programs, const char *deed, Verdict *verdict) {
    const Agent *agent = programs->agent;
    const char *cgroup = c->evidence->firewall->confinement.cgroup;
    AUTO_FREE char *names = lines_join(&programs->names, ", ");
    AUTO_FREE char *quoted = text_shell_quote(cgroup);
    verdict_set(verdict, CAUSE_AGENT_BLOCKED, LIKELY, "A cgroup BPF program%s%s %s %s",
                agent ? " of " : "", agent ? agent->name : "", deed, c->peer.text);
    text_set(&verdict->subject, "%s", names);
    lines_add(&verdict->evidence, "attached for that to %s or above it: %s", cgroup, names);
    note_own_process(c, verdict);
    if (agent)
        lines_add(&verdict->next, "allow TCP %u to %s %s", c->evidence->peer.port, c->host.text,
                  agent->advice);
    lines_add(&verdict->next, "see who attached it: bpftool cgroup show %s effective", quoted);
}

static void blame_module(const Case *c, const Confinement *confinement, Verdict *verdict) {
    const char *module = confinement->selinux    ? "SELinux"
                         : confinement->apparmor ? "AppArmor"
                                                 : "A security module such as Landlock";
    verdict_set(verdict, CAUSE_AGENT_BLOCKED, LIKELY, "%s forbids the connection to %s", module,
                c->peer.text);
    verdict->subject = xstrdup(module);
    note_own_process(c, verdict);
    if (confinement->selinux) {
        lines_add(&verdict->evidence, "SELinux is enforcing, and whyconn runs as %s",
                  confinement->selinux);
        lines_add(&verdict->next, "read the denial: ausearch -m avc -ts recent");
    } else if (confinement->apparmor) {
        lines_add(&verdict->evidence, "whyconn runs under the profile %s", confinement->apparmor);
        lines_add(&verdict->next, "read the denial: journalctl -k -g 'apparmor=.DENIED'");
    } else {
        lines_add(&verdict->evidence, "neither SELinux nor AppArmor is seen to confine whyconn");
        lines_add(&verdict->next, "allow TCP %u in the sandbox that whyconn was started in",
                  c->evidence->peer.port);
    }
}

static void blame_unknown_policy(const Case *c, const Confinement *confinement, Verdict *verdict) {
    verdict_set(verdict, CAUSE_AGENT_BLOCKED, LIKELY,
                "A security policy on this host forbids the connection to %s", c->peer.text);
    note_own_process(c, verdict);
    if (confinement->programs_read)
        lines_add(&verdict->ruled_out, "cgroup BPF: no program is attached to connect()");
    else
        lines_add(&verdict->unchecked, "the BPF programs of whyconn's cgroup (needs root)");
    lines_add(&verdict->next, "look for BPF programs, a seccomp filter or an IPsec policy: "
                              "bpftool prog; grep Seccomp /proc/self/status; ip xfrm policy");
}

bool connect_refused(const Case *c, Verdict *verdict) {
    const FirewallFacts *facts = c->evidence->firewall;
    const Confinement *confinement = &facts->confinement;
    int error = c->attempt->error;
    /* A RST cannot be that quick. It is how SELinux refuses a packet with a SECMARK label. */
    bool by_label = error == ECONNREFUSED && confinement->selinux;
    if (by_label || (error == EACCES && !facts->route_prohibits))
        blame_module(c, confinement, verdict);
    else if (error != EPERM || facts->ipsec_refuses)
        return false;
    else if (confinement->connect.names.count)
        blame_programs(c, &confinement->connect, "refuses the connection to", verdict);
    else
        blame_unknown_policy(c, confinement, verdict);
    lines_add(&verdict->evidence, "the kernel refused at once: %s", strerror(error));
    lines_add(&verdict->ruled_out, "the network: no packet was sent");
    return true;
}

void remark_confinement(const Case *c, Verdict *verdict) {
    const FirewallFacts *facts = c->evidence->firewall;
    if (facts->ipsec_refuses && verdict->cause == CAUSE_UNKNOWN && c->attempt->stage == STAGE_TCP)
        lines_add(&verdict->evidence, "IPsec has held back outgoing packets on this host");
    if (c->attempt->immediate || !facts->confinement.selinux)
        return;
    lines_add(&verdict->ruled_out, "SELinux (enforcing, but it let whyconn call connect())");
    if (c->path->component)
        lines_add(&verdict->unchecked, "what SELinux allows %s itself: ausearch -m avc -ts recent",
                  c->path->component);
}
