"""Runs a command as if on Linux 3.10: a seccomp filter refuses what was added later.

    python3 old_kernel.py [--no-netfilter] COMMAND...
"""

import ctypes
import errno
import os
import socket
import struct
import sys

# The last system call of Linux 3.10, then socket, setsockopt and getsockopt.
LAST, SOCKET, *OPTION_CALLS = {"x86_64": (313, 41, 54, 55),
                               "aarch64": (273, 198, 208, 209)}[os.uname().machine]
SOL_PACKET, SOL_NETLINK, NETLINK_NETFILTER = 263, 270, 12
LAST_OPTIONS = {socket.SOL_SOCKET: 45, socket.SOL_TCP: 24, SOL_PACKET: 19, SOL_NETLINK: 7}

LOAD, EQUAL, ABOVE, RETURN = 0x20, 0x15, 0x25, 0x06
NUMBER, FIRST, SECOND, THIRD = 0, 16, 24, 32  # offsets in struct seccomp_data
ALLOW, FAIL_WITH = 0x7fff0000, 0x50000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2


def refuse(error, *conditions):
    """Instructions that fail a call if each (field, comparison, value) holds."""
    program = [(RETURN, 0, 0, FAIL_WITH | error)]
    for field, comparison, value in conditions:
        program = [(LOAD, 0, 0, field), (comparison, 0, len(program), value), *program]
    return program


def install(program):
    code = b"".join(struct.pack("HBBI", *each) for each in [*program, (RETURN, 0, 0, ALLOW)])
    buffer = ctypes.create_string_buffer(code)
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))) == 0


def main(command):
    program = refuse(errno.ENOSYS, (NUMBER, ABOVE, LAST))
    for call in OPTION_CALLS:
        for level, last in LAST_OPTIONS.items():
            program += refuse(errno.ENOPROTOOPT, (NUMBER, EQUAL, call), (SECOND, EQUAL, level),
                              (THIRD, ABOVE, last))
    if command[0] == "--no-netfilter":
        command = command[1:]
        program += refuse(errno.EPROTONOSUPPORT, (NUMBER, EQUAL, SOCKET),
                          (FIRST, EQUAL, socket.AF_NETLINK), (THIRD, EQUAL, NETLINK_NETFILTER))
    install(program)
    # OpenSSL reads /dev/urandom only if uname is old too, and then leaves a mark in shared memory.
    os.execvp("unshare", ["unshare", "--ipc", "setarch", "--uname-2.6", *command])


if __name__ == "__main__":
    main(sys.argv[1:])
