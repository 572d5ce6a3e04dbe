"""For the scripts in tests/bench: measuring a command on a host, and printing the comparison."""

import argparse
import contextlib
import json
import os
import pathlib
import statistics
import tempfile
import typing

from .daemon import Daemon, curl
from .lab import Lab

# Some systems' openssl.cnf prefers a dearer key exchange than whyconn and Go use.
PLAIN_OPENSSL = {"OPENSSL_CONF": "/dev/null"}

# The access log shows what each client really negotiated.
NGINX = """
daemon off;
master_process off;
pid /run/nginx.pid;
error_log stderr;
worker_rlimit_nofile 16384;
events { worker_connections 8192; }
http {
    client_body_temp_path /run; proxy_temp_path /run; fastcgi_temp_path /run;
    uwsgi_temp_path /run; scgi_temp_path /run;
    log_format handshake "$ssl_protocol $ssl_curve $ssl_session_reused $connection_requests";
    access_log /run/handshakes.log handshake;
    server {
        listen 80 backlog=4096;
        listen 443 ssl backlog=4096;
        ssl_certificate /run/lab/nginx.crt;
        ssl_certificate_key /run/lab/nginx.key;
        ssl_protocols TLSv1.3;
        ssl_ecdh_curve X25519;
        ssl_session_tickets off;
        return 200 ok;
    }
}
"""
FULL_HANDSHAKE = "TLSv1.3 X25519 . 1"

EXPORTER = "http://127.0.0.1:9115"
MANY = "198.18.0.0/15"


class Cost(typing.NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, user and system
    peak: float  # megabytes resident


def options(description, **defaults):
    """The script's command line: a whole number for each default."""
    parser = argparse.ArgumentParser(description=description,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, value in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=value, help="default: %(default)s")
    return parser.parse_args()


@contextlib.contextmanager
def scratch_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield pathlib.Path(directory)


@contextlib.contextmanager
def routed_lab():
    """The fault lab, whose server also has every address of MANY."""
    with scratch_directory() as directory, Lab(directory) as lab:
        lab.routed()
        lab.router.run("ip", "route", "add", MANY, "via", "198.51.100.2")
        lab.server.run("ip", "route", "add", "local", MANY, "dev", "lo")
        yield lab


def many_addresses(count):
    return [f"198.18.{n // 250}.{n % 250 + 1}" for n in range(count)]


def start_nginx(lab, ca, use_rsa=False):
    """On the server's ports 80 and 443, as server.test."""
    ca.issue("nginx", use_rsa=use_rsa)
    lab.server.write("/run/nginx.conf", NGINX)
    return Daemon(lab.server, "nginx", ["nginx", "-c", "/run/nginx.conf", "-e", "stderr"],
                  curl("http://127.0.0.1")).start().wait_ready()


def start_exporter(host, modules):
    """blackbox_exporter, at EXPORTER."""
    host.write("/run/blackbox.yml", json.dumps({"modules": modules}))
    command = ["prometheus-blackbox-exporter", "--config.file=/run/blackbox.yml"]
    return Daemon(host, "blackbox", command, curl(f"{EXPORTER}/-/healthy")).start().wait_ready()


def measure(host, *command, env=None, timeout=600):
    """Returns the command's Cost and its output, which goes to a file while it runs."""
    with tempfile.TemporaryFile("w+") as out:
        host.popen("time", "--quiet", "--output=/run/cost", "--format=%e %U %S %M", *command,
                   env=env, stdout=out).wait(timeout)
        wall, user, system, kilobytes = map(float, host.path("/run/cost").read_text().split())
        out.seek(0)
        return Cost(wall, user + system, kilobytes / 1024), out.read()


def cpu_so_far(process):
    """The CPU seconds that a running process has used."""
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def take_turns(contenders, rounds):
    """Calls each of {name: function} once a round, so that all meet the same disturbances."""
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return results


def print_machine():
    lines = pathlib.Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")),
                 os.uname().machine)
    print(f"{model}, {os.cpu_count()} cores, Linux {os.uname().release}, "
          f"load {os.getloadavg()[0]:.1f} at the start", flush=True)


def print_comparison(title, unit, samples):
    """A Markdown table of {name: [figure...]}. Each ratio is a median over the first one's."""
    print(f"\n{title}\n\n| | Median ({unit}) | Range | Ratio |\n|---|---|---|---|")
    first = statistics.median(next(iter(samples.values())))
    for name, figures in samples.items():
        median = statistics.median(figures)
        print(f"| {name} | {median:.3g} | {min(figures):.3g} to {max(figures):.3g} "
              f"| {median / first:.2f} |", flush=True)
