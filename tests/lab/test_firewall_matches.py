"""whyconn reads each kind of match as the kernel does.

Each port has a rule with one match, which answers with ICMP, and the last rule resets the rest. So
a plain connect() shows which of the two the kernel chose."""

import socket

import pytest

from harness.faults_firewall import iptables
from harness.faults_host import target
from harness.lab import IPV4
from harness.whyconn import probe

FIRST_PORT = 7000
AT_A_TIME = 8

IPTABLES = """
-d {network} ; ! -d {network} ; -d {elsewhere} ; -s {node} ; ! -s {node} ; -o eth0 ; -o eth+
-o eth ; ! -o lo ; --syn ; ! --syn ; --tcp-flags SYN,ACK SYN,ACK ; --sport 1:1023 ; ! --sport 1:1023
-m multiport --dports 1,6000:8000 ; -m multiport ! --ports 1,6000:8000 ; -m multiport --sports 1,2
-m conntrack --ctstate NEW ; -m conntrack ! --ctstate NEW,DNAT ; -m state --state ESTABLISHED
-m mark --mark 0 ; -m mark --mark 4/4 ; -m connmark ! --mark 1 ; -m owner --uid-owner 0
-m owner ! --uid-owner 0-9 ; -m owner --gid-owner 7 ; -m addrtype --dst-type LOCAL
-m addrtype --src-type LOCAL ; -m addrtype ! --dst-type UNICAST
-m iprange --dst-range {node}-{server} ; -m iprange ! --src-range {node}-{server}
"""

NFTABLES = """
{nft} daddr {network} ; {nft} daddr != {network} ; {nft} daddr {{ {elsewhere}, {network} }}
{nft} saddr {node}-{server} ; {nft} daddr > {server} ; oifname "eth*" ; oifname != "eth0"
oif lo ; oifname {{ "lo", "eth0" }} ; tcp flags syn ; tcp flags & (syn|ack) == syn|ack
tcp sport < 1024 ; tcp sport >= 1024 ; tcp dport != {{ 1-6999, 8000-65535 }} ; ct state new
ct state {{ established, related }} ; ct status dnat ; ct direction reply ; meta mark & 4 == 0
ct mark 1 ; meta skuid 0 ; meta skuid 1-9 ; meta skgid != 0 ; fib daddr type local
meta nfproto ipv4 ; meta protocol ip6 ; ct original {nft} daddr {server}
{nft} saddr . {nft} daddr {{ {node} . {server} }} ; {nft} daddr . tcp dport {{ {server} . 1-9 }}
"""


def matches_of(text, family):
    network = family.server + ("/31" if family is IPV4 else "/127")
    pieces = text.format(network=network, **vars(family)).strip().replace("\n", ";").split(";")
    return dict(enumerate(pieces, FIRST_PORT))


def kernel_resets(lab, family, port):
    client = lab.node.socket(socket.AF_INET if family is IPV4 else socket.AF_INET6)
    with pytest.raises(OSError) as refusal:
        client.connect((family.server, port))
    return refusal.type is ConnectionRefusedError


def hold_to_the_kernel(lab, family, matches):
    ports = list(matches)
    for start in range(0, len(ports), AT_A_TIME):
        some = ports[start:start + AT_A_TIME]
        report = probe(lab.node, "--no-capture", *(target(family.server, port) for port in some))
        for port, path in zip(some, report["paths"]):
            comment = "the-rest" if kernel_resets(lab, family, port) else f"port-{port}"
            assert (path["cause"], path["confidence"]) == ("local-firewall", "proven"), (
                matches[port], path)
            assert f"({comment})" in path["evidence"][0], (matches[port], path)


@pytest.mark.parametrize("back_end", ["nft", "legacy"])
def test_iptables(lab, family, back_end):
    matches = matches_of(IPTABLES, family)
    prohibited = "icmp-admin-prohibited" if family is IPV4 else "icmp6-adm-prohibited"
    iptables(lab.node, family, back_end, "filter",
             *(f"-A OUTPUT -p tcp --dport {port} {match} -m comment --comment port-{port} "
               f"-j REJECT --reject-with {prohibited}" for port, match in matches.items()),
             "-A OUTPUT -p tcp --syn -m comment --comment the-rest -j REJECT "
             "--reject-with tcp-reset")
    hold_to_the_kernel(lab, family, matches)


def test_nftables(lab, family):
    matches = matches_of(NFTABLES, family)
    lab.node.filter("output",
                    *(f"tcp dport {port} {match} reject with icmpx admin-prohibited "
                      f'comment "port-{port}"' for port, match in matches.items()),
                    'tcp flags & (syn|ack) == syn reject with tcp reset comment "the-rest"')
    hold_to_the_kernel(lab, family, matches)
