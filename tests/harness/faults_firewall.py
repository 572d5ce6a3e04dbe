"""Faults in this host's firewall and agents. Each breaks a routed lab and returns the target."""

import signal

from .faults_host import PORT, program, target
from .guards import queue_reader
from .lab import IPV4, endpoint
from .servers import Server, silent

QUEUE = 7


def serve(lab, family):
    Server(lab.server, PORT, silent)
    return target(family.server)


def iptables(host, family, back_end, table, *lines):
    """Adds chains (":NAME -") and rules ("-A NAME ...") by iptables-`back_end`."""
    command = f"{'iptables' if family is IPV4 else 'ip6tables'}-{back_end}-restore"
    host.run(command, "--noflush", input="\n".join([f"*{table}", *lines, "COMMIT\n"]), timeout=300)


def service_ip(family, number=1):
    high, low = divmod(number, 250)
    return f"198.18.{high}.{low + 1}" if family is IPV4 else f"2001:db8:5::{high}:{low + 1}"


def kube_proxy_rules(host, family, back_end, services):
    """Seven rules a Service, shaped as kube-proxy writes them. All lead to the lab's server."""
    chains = [":KUBE-SERVICES -", ":KUBE-POSTROUTING -", ":KUBE-MARK-MASQ -"]
    rules = ["-A OUTPUT -j KUBE-SERVICES", "-A PREROUTING -j KUBE-SERVICES",
             "-A POSTROUTING -j KUBE-POSTROUTING", "-A KUBE-MARK-MASQ -j MARK --or-mark 0x4000",
             "-A KUBE-POSTROUTING -m mark ! --mark 0x4000/0x4000 -j RETURN",
             "-A KUBE-POSTROUTING -j MARK --xor-mark 0x4000", "-A KUBE-POSTROUTING -j MASQUERADE"]
    for n in range(services):
        comment = f"-m comment --comment default/service-{n}"
        match = f"-d {service_ip(family, n)} -p tcp --dport 443 {comment}"
        chains += [f":KUBE-SVC-{n} -", f":KUBE-SEP-{n} -"]
        rules += [f"-A KUBE-SERVICES {match} -j KUBE-SVC-{n}",
                  f"-A KUBE-SVC-{n} {match} ! -s {family.elsewhere} -j KUBE-MARK-MASQ",
                  *(f"-A KUBE-SVC-{n} {comment} -m statistic --mode random --probability {share} "
                    f"-j KUBE-SEP-{n}" for share in (0.33, 0.5)),
                  f"-A KUBE-SVC-{n} {comment} -j KUBE-SEP-{n}",
                  f"-A KUBE-SEP-{n} -s {family.server} {comment} -j KUBE-MARK-MASQ",
                  f"-A KUBE-SEP-{n} -p tcp {comment} -j DNAT "
                  f"--to-destination {endpoint(family.server, PORT)}"]
    iptables(host, family, back_end, "nat", *chains, *rules)


def reject_service(host, family, chain):
    """kube-proxy's rule for a Service with no endpoints."""
    iptables(host, family, "nft", "filter", ":KUBE-SERVICES -",
             f"-A {chain} -m conntrack --ctstate NEW -j KUBE-SERVICES",
             f"-A KUBE-SERVICES -d {service_ip(family)} -p tcp --dport 443 -m comment "
             '--comment "shop/cart:https has no endpoints" -j REJECT')


def twistlock(lab, family, match, accepts=True):
    """An agent that is given the outgoing SYNs that `match`. Returns its process."""
    iptables(lab.node, family, "nft", "mangle", ":TWISTLOCK-NET-OUTPUT -",
             "-A OUTPUT -j TWISTLOCK-NET-OUTPUT",
             f"-A TWISTLOCK-NET-OUTPUT -p tcp --syn {match} -j NFQUEUE --queue-num {QUEUE}")
    return queue_reader(lab.node, "defender", QUEUE, accepts)


def chatter(host, address, port):
    """A thousand datagrams a second, for two minutes at most."""
    program(host, "chatter", f"""
import contextlib, threading, time
out = socket.socket(socket.{'AF_INET6' if ':' in address else 'AF_INET'}, socket.SOCK_DGRAM)
def send():
    for _ in range(120000):
        with contextlib.suppress(OSError):
            out.sendto(bytes(100), {(address, port)})
        time.sleep(0.001)
threading.Thread(target=send, daemon=True).start()""")


def output_drop(lab, family):
    lab.node.filter("output", "tcp dport 9 drop",
                    f"{family.nft} daddr {family.server} tcp dport {PORT} drop")
    return serve(lab, family)


def output_reject(lab, family):
    iptables(lab.node, family, "nft", "filter", f"-A OUTPUT -p tcp --dport {PORT} -j REJECT")
    return serve(lab, family)


def output_reset(lab, family):
    iptables(lab.node, family, "legacy", "filter",
             f"-A OUTPUT -p tcp --dport {PORT} -j REJECT --reject-with tcp-reset")
    return serve(lab, family)


def input_forgets_replies(lab, family):
    iptables(lab.node, family, "legacy", "filter", ":INPUT DROP", "-A INPUT -i lo -j ACCEPT",
             "-A INPUT -p tcp --dport 22 -j ACCEPT", "-A INPUT -p ipv6-icmp -j ACCEPT")
    return serve(lab, family)


def calico_policy_denies(lab, family):
    iptables(lab.node, family, "nft", "filter", ":cali-OUTPUT -", ":cali-po-default.deny -",
             "-A OUTPUT -j cali-OUTPUT", "-A cali-OUTPUT -j MARK --set-xmark 0/0x10000",
             "-A cali-OUTPUT -m mark --mark 0/0x10000 -j cali-po-default.deny",
             f"-A cali-po-default.deny -p tcp -m multiport --dports 2379:2380,{PORT} -j DROP")
    return serve(lab, family)


def agent_drops(lab, family):
    twistlock(lab, family, f"--dport {PORT}", accepts=False)
    return serve(lab, family)


def agent_hangs(lab, family):
    twistlock(lab, family, f"--dport {PORT}").send_signal(signal.SIGSTOP)
    return serve(lab, family)


def agent_left_its_queue(lab, family):
    iptables(lab.node, family, "legacy", "filter",
             f"-A OUTPUT -p tcp --dport {PORT} -j NFQUEUE --queue-num {QUEUE}")
    return serve(lab, family)


def service_without_endpoints(lab, family):
    reject_service(lab.node, family, "OUTPUT")
    program(lab.node, "kube-proxy", "")
    return target(service_ip(family), 443)


def security_group_beside_an_idle_agent(lab, family):
    twistlock(lab, family, "--dport 80", accepts=False)
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    return serve(lab, family)


FAULTS = [
    (output_drop, "local-firewall"),
    (output_reject, "local-firewall"),
    (output_reset, "local-firewall"),
    (input_forgets_replies, "local-firewall"),
    (calico_policy_denies, "agent-blocked"),
    (agent_drops, "agent-blocked"),
    (agent_hangs, "agent-blocked"),
    (agent_left_its_queue, "agent-blocked"),
    (service_without_endpoints, "service-no-endpoints"),
    (security_group_beside_an_idle_agent, "port-filtered"),
]
