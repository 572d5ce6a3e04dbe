"""The time from start to exit of `whyconn` on the nodes of a healthy real cluster. Needs root.

    tests/isolate python3 tests/bench/healthy_sweep.py
"""

import json
import time

from harness import bench, whyconn
from harness.cluster import Cluster


def milliseconds(host, runs):
    whyconn.sweep(host).expect_healthy()
    host.run("hyperfine", "--shell=none", "--warmup=3", f"--runs={runs}",
             "--export-json=/run/times.json", "whyconn", timeout=600)
    times = json.loads(host.path("/run/times.json").read_text())["results"][0]["times"]
    return [1000 * seconds for seconds in times]


def main():
    options = bench.options(__doc__, runs=50)
    bench.print_machine()
    with bench.scratch_directory() as directory, Cluster(directory) as cluster:
        cluster.start_nodes()
        time.sleep(20)  # the controllers are busy with the new Nodes
        bench.print_comparison("A healthy node's sweep", "ms", {
            "control plane": milliseconds(cluster.control_plane, options.runs),
            "worker": milliseconds(cluster.workers[0], options.runs)})


if __name__ == "__main__":
    main()
