"""A pod on the routed lab's node: a process with a network and a resolv.conf of its own."""

from .hosts import wait_until
from .lab import IPV4, IPV6

NETWORKS = {IPV4: ("198.19.0.", 24), IPV6: ("2001:db8:19::", 64)}


def start_pod(lab, resolv_conf):
    """Returns its pid on the node. Its network namespace and the node's link to it are `pod`."""
    node = lab.node
    node.write("/run/pod.conf", resolv_conf)
    node.sysctl("ipv4/ip_forward", 1)
    node.sysctl("ipv6/conf/all/forwarding", 1)
    node.sh("""
        ip netns add pod
        ip link add pod up type veth peer name eth0 netns pod
        ip -n pod link set eth0 up""")
    for family, (network, length) in NETWORKS.items():
        node.sh(f"""
            ip address add {network}1/{length} dev pod
            ip -n pod address add {network}2/{length} dev eth0 {'nodad' if family is IPV6 else ''}
            ip -n pod route add default via {network}1
            ip link show dev pod; ip -n pod link show dev eth0""")
        lab.router.run("ip", "route", "add", f"{network}0/{length}", "via", family.node)
    node.spawn("nsenter", "--net=/run/netns/pod", "unshare", "--mount", "sh", "-c",
               "mount --bind /run/pod.conf /etc/resolv.conf; echo $$ >pid; exec sleep 600")
    return wait_until(lambda: node.sh("cat pid || true").strip(), "the pod")
