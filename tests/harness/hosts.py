"""Hosts: each has its own network, mounts, processes and name, and an empty environment."""

import concurrent.futures
import ctypes
import os
import pathlib
import shlex
import socket
import subprocess
import time

LIBC = ctypes.CDLL(None, use_errno=True)

# Runs as the host's first process, with its name, its folder, the shared folder, and then the
# folders that must stay in sight. /etc is an overlay, so a test can write any file there.
BOOT = """
set -e
hostname "$1"
mkdir "$2/layers"
mount -t tmpfs tmpfs "$2/layers"
mkdir "$2/layers/upper" "$2/layers/work" "$2/layers/run"
mount -t tmpfs -o mode=755 tmpfs "$2/layers/run"
cd "$2/layers/run"
mkdir bin lab
touch bin/whyconn
mount --bind "$WHYCONN" bin/whyconn
mount --bind "$3" lab
cd ..
shift 3
for kept; do mkdir -p "kept$kept"; mount --rbind "$kept" "kept$kept"; done
# A user namespace cannot copy the real root's folders up, so it starts with its own.
[ -O /etc ] || (cd /etc; find . -type d -print0 2>/dev/null) | (cd upper; xargs -0 mkdir -p)
ln -s /run/resolv.conf upper/resolv.conf
echo "nameserver 127.0.0.1" >run/resolv.conf
printf "127.0.0.1 localhost\\n::1 localhost\\n" >upper/hosts
echo "hosts: files dns" >upper/nsswitch.conf
mount -n -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work /etc
mount -n --rbind run /run
for place in /var/lib /var/log; do mount -n -t tmpfs -o mode=755 tmpfs $place; done
for kept; do mkdir -p "$kept"; mount -n -c --rbind "kept$kept" "$kept"; done
mount -n -t sysfs sysfs /sys || true
ip link set lo up
for kind in all default; do echo 0 >/proc/sys/net/ipv6/conf/$kind/accept_dad; done
echo ready
exec env --ignore-signal=CHLD sleep infinity  # so that orphans are reaped
"""

# A host has its own /run, /var/lib and /var/log, but the checkout may be under one of them.
KEPT = [folder for folder in (str(pathlib.Path(__file__).resolve().parents[2]),
                              os.environ.get("WHYCONN_DEPS", ""))
        if folder.startswith(("/run/", "/var/lib/", "/var/log/")) and os.path.isdir(folder)]

NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def wait_until(condition, what, seconds=20, pause=0.02):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return result


def really_root():
    return pathlib.Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]


def as_nobody():
    """A command prefix. A user namespace has one user only, who then just loses every privilege."""
    other_user = ["--reuid=65534", "--regid=65534", "--clear-groups"] if really_root() else []
    return NO_CAPABILITIES + other_user


class Host:
    def __init__(self, name, directory, shared):
        """`shared` is a directory that every host of the lab sees as /run/lab."""
        if not os.environ.get("WHYCONN_ISOLATED"):
            raise RuntimeError("run this through tests/isolate")
        self.name = name
        self.directory = directory
        self.processes = []
        self.cleanups = []
        directory.mkdir()
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child",
             "--mount-proc", "sh", "-c", BOOT, "boot", name, directory, shared, *KEPT],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        with self.holder.stdout as out:
            assert out.readline() == b"ready\n", f"host {name} did not start"
        holder = self.holder.pid
        self.pid = int(pathlib.Path(f"/proc/{holder}/task/{holder}/children").read_text())

    def close(self):
        for cleanup in reversed(self.cleanups):
            cleanup()
        for process in [*self.processes, self.holder]:
            process.kill()
            process.wait()

    def within(self, namespace, function):
        """Calls the function on a thread that has entered one of the host's namespaces."""
        def enter_and_call():
            with open(f"/proc/{self.pid}/ns/{namespace}") as handle:
                if LIBC.setns(handle.fileno(), 0):
                    raise OSError(ctypes.get_errno(), "setns")
            return function()
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_call).result()

    def socket(self, *arguments):
        """A socket of the test's own process on this host's network, closed with the host."""
        made = self.within("net", lambda: socket.socket(*arguments))
        self.cleanups.append(made.close)
        return made

    def popen(self, *command, env=None, nobody=False, **options):
        """The Popen is the command itself, so signals and exit statuses are its own."""
        settings = {"PATH": "/run/bin:" + os.environ["PATH"], **(env or {})}
        line = ["nsenter", "-t", self.pid, "--net", "--mount", "--uts",
                *(as_nobody() if nobody else []), "env", "-i", "-C", "/run/lab",
                *(f"{name}={value}" for name, value in settings.items()), *command]
        options.setdefault("stdin", subprocess.DEVNULL)
        process = self.within("pid", lambda: subprocess.Popen(list(map(str, line)), **options))
        self.processes.append(process)
        return process

    def run(self, *command, input=None, check=True, timeout=60, **options):
        process = self.popen(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=subprocess.PIPE, encoding="utf-8", **options)
        out, err = process.communicate(input, timeout)
        assert not (check and process.returncode), f"{shlex.join(map(str, command))}: {out}{err}"
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options).stdout

    def spawn(self, *command, **options):
        """Starts a daemon. Its output is in the file `.log` of the result."""
        log = self.directory / f"{pathlib.Path(command[0]).name}-{len(self.processes)}.log"
        with log.open("wb") as out:
            process = self.popen(*command, stdout=out, stderr=out, **options)
        process.log = log
        return process

    def path(self, name):
        """One of the host's files, as the test reaches it."""
        return pathlib.Path(f"/proc/{self.pid}/root{name}")

    def write(self, name, content, mode=0o644):
        path = self.path("/run/resolv.conf" if name == "/etc/resolv.conf" else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_uid != os.getuid() and not really_root():
            path.unlink()  # the machine's own, under /etc, which a user namespace cannot copy up
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)

    def sysctl(self, name, value):
        """Only for settings that belong to the network namespace."""
        self.within("net", lambda: pathlib.Path("/proc/sys/net", name).write_text(str(value)))

    def nft(self, ruleset):
        self.run("nft", "-f", "-", input=ruleset)

    def filter(self, hook, *rules):
        """Appends nftables rules to the chain `hook` of the table `inet lab`."""
        self.nft(f"table inet lab {{\nchain {hook} {{\ntype filter hook {hook} priority 0\n"
                 + "\n".join(rules) + "\n}\n}\n")

    def wait_listening(self, port, protocol="tcp"):
        wait_until(lambda: self.run("ss", "-Hln", f"--{protocol}", f"sport = :{port}").stdout,
                   f"port {port} on {self.name}")
