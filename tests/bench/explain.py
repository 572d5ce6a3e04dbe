#!/usr/bin/python3
"""How fast `whyconn explain` reads a large log, beside `grep -E` counting a few of its phrases.

Each log is a block of generated lines, repeated to 1000 MB and read from the page cache. Speeds are
by CPU time, and grep reads only the first twentieth.

    tests/isolate tests/bench/explain.py [MEGABYTES]
"""

import os
import random
import subprocess
import sys
import tempfile

from harness.logs import bare_connect, journal, klog, refused, request, zap

GREP = ["grep", "-cE", "connection refused|i/o timeout|handshake error|x509: |deadline exceeded"]
BLOCK = 20000  # lines, which repeat until the log has its size


def healthy(n, chance):
    return journal(klog(f'"SyncLoop (PLEG): event for pod" pod="default/web-{n}" event={{"ID":'
                        f'"{chance.getrandbits(128):x}","Type":"ContainerStarted"}}', n, "I"), n)


def failing(n, chance):
    endpoint = f"192.0.2.{chance.randrange(1, 100)}:6443"
    return chance.choice([
        journal(klog(f"Failed to watch *v1.Node: {refused(endpoint)}", n), n),
        journal(klog(request(endpoint, "context deadline exceeded"), n), n),
        zap("prober detected unhealthy status", n, error=f"dial tcp {endpoint}: i/o timeout")])


LOGS = {
    "1% errors": lambda n, chance: (healthy if n % 100 else failing)(n, chance),
    "all errors": failing,
    "all handshake EOFs": lambda n, chance: bare_connect(f"192.0.2.{n % 4}:{1024 + n}", n / 2),
    "random clients": lambda n, chance: bare_connect(
        f"198.18.{chance.randrange(256)}.{chance.randrange(256)}:{1024 + n}", n * chance.random()),
}


def measure(command):
    """CPU seconds and peak memory in MiB. `time` is small; a child of Python starts at its size."""
    done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command],
                          capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    user, system, peak = map(float, done.stderr.split()[-3:])
    return max(user + system, 0.01), peak / 1024


def grow(log, block, megabytes):
    while log.tell() < megabytes * 1e6:
        log.write(block)
    log.flush()
    return log.tell() / 1e6


def main(megabytes=1000):
    print(f"{'LOG':20} {'MB/s':>6} {'MiB':>5} {'grep MB/s':>10} {'RATIO':>6}")
    for name, make_line in LOGS.items():
        chance = random.Random(1)
        block = "".join(make_line(n, chance) + "\n" for n in range(BLOCK)).encode()
        with tempfile.NamedTemporaryFile() as log:
            sample = grow(log, block, int(megabytes) / 20)
            theirs = sample / measure([*GREP, log.name])[0]
            size = grow(log, block, int(megabytes))
            seconds, peak = measure([os.environ["WHYCONN"], "explain", log.name])
        ours = size / seconds
        print(f"{name:20} {ours:6.0f} {peak:5.1f} {theirs:10.0f} {ours / theirs:6.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
