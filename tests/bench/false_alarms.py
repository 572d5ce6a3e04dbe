"""Sweeps of a healthy real cluster while every core is kept busy. Needs root.

    tests/isolate python3 tests/bench/false_alarms.py
"""

import collections
import os

from harness import bench, whyconn
from harness.cluster import Cluster


def main():
    options = bench.options(__doc__, sweeps=1000)
    bench.print_machine()
    outcomes = collections.Counter()
    with bench.scratch_directory() as directory, Cluster(directory) as cluster:
        cluster.start_nodes()
        for _ in range(os.cpu_count()):
            cluster.router.popen("timeout", "1h", "sha256sum", "/dev/zero")
        for number in range(options.sweeps):
            report = whyconn.sweep((cluster.control_plane, cluster.workers[0])[number % 2])
            assert report.paths(status="ok"), report
            if report["findings"]:
                print(f"sweep {number} of {report['node']}: {report['findings']}", flush=True)
            outcomes[", ".join(f"{finding['status']}: {finding['cause']}"
                               for finding in report["findings"]) or "no finding"] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count} sweeps with {outcome}")


if __name__ == "__main__":
    main()
