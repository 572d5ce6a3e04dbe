"""Stand-ins for security software, on the kernel's real interfaces: NFQUEUE, BPF and Landlock."""

import ctypes
import os
import platform
import struct

from .faults_host import program
from .hosts import LIBC

# Binds a queue and answers each packet with `verdict`: 1 accepts it, 0 drops it.
QUEUE_READER = """
import struct, threading
link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)
def send(kind, attribute, value, flags=1):
    body = struct.pack(">BBH", 0, 0, queue) + struct.pack("HH", 4 + len(value), attribute) + value
    link.send(struct.pack("IHHII", 16 + len(body), 0x300 | kind, flags, 0, 0) + body)
send(2, 1, struct.pack(">BxH", 1, 0), flags=5)
assert link.recv(4096)[16:20] == bytes(4)
send(2, 2, struct.pack(">IB3x", 0, 1))
def judge():
    while packet := link.recv(4096):
        send(1, 2, struct.pack(">I", verdict) + packet[24:28])
threading.Thread(target=judge, daemon=True).start()
"""

# Runs its arguments with every TCP connect() forbidden.
LANDLOCK = """
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
ruleset = libc.syscall(444, struct.pack("QQ", 0, 2), ctypes.c_size_t(16), 0)
assert ruleset >= 0 and libc.prctl(38, 1, 0, 0, 0) == 0 and libc.syscall(446, ruleset, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""
IN_LANDLOCK = ["python3", "-c", LANDLOCK]


def _posing(label, script=""):
    """A prefix under which a command finds a security module's files. Nothing is enforced."""
    return ["unshare", "--mount", "sh", "-ec",
            f"""mount -n -t tmpfs tmpfs /proc/$$/attr; echo '{label}' >/proc/$$/attr/current
                mount -n -t tmpfs tmpfs /sys/fs; {script}
                exec "$@" """, "-"]


AS_IF_SELINUX = _posing("system_u:system_r:lab_t:s0",
                        "mkdir /sys/fs/selinux; echo 1 >/sys/fs/selinux/enforce")
AS_IF_APPARMOR = _posing("lab (enforce)")

# A program's type and the place where it is attached.
BPF_HOOKS = {"ingress": (8, 0), "egress": (8, 1), "connect4": (18, 10), "connect6": (18, 11)}


def queue_reader(host, name, queue, accepts):
    return program(host, name, f"queue, verdict = {queue}, {int(accepts)}\n{QUEUE_READER}")


def landlock_limits_tcp():
    return LIBC.syscall(444, None, ctypes.c_size_t(0), 1) >= 4


def _bpf(command, attributes):
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    if (result := LIBC.syscall(number, command, attributes, len(attributes))) < 0:
        raise OSError(ctypes.get_errno(), "bpf")
    return result


def attach_bpf(cgroup, hook, name, allows):
    """A program that gives one answer to everything. It goes when the cgroup does."""
    kind, place = BPF_HOOKS[hook]
    code = ctypes.create_string_buffer(struct.pack("BBhiBBhi", 0xb7, 0, 0, allows, 0x95, 0, 0, 0))
    licence = ctypes.create_string_buffer(b"Apache-2.0")
    loaded = _bpf(5, struct.pack("IIQQ24x16sII", kind, 2, ctypes.addressof(code),
                                 ctypes.addressof(licence), name.encode(), 0, place))
    folder = os.open(cgroup, os.O_DIRECTORY)
    try:
        _bpf(8, struct.pack("IIII", folder, loaded, place, 0))
    finally:
        os.close(folder)
        os.close(loaded)
