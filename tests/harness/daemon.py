"""A real server on a host, which a test can stop, freeze and start again."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from .hosts import wait_until


def require(*programs):
    """Skips the test unless all of these are on the PATH."""
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"not installed: {', '.join(missing)} (see docs/testing.md)")


class Daemon:
    """`ready` is a command that succeeds on the host once the daemon serves.

    `command` and `prefix`, which wraps it, may be changed and count from the next start.
    """

    def __init__(self, host, name, command, ready, prefix=(), env=None):
        self.host = host
        self.name = name
        self.command = list(command)
        self.ready = ready
        self.prefix = list(prefix)
        self.env = env
        self.log = host.directory / f"{name}.log"
        self.process = None

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Returns at once, so that daemons can start side by side. The log is appended to."""
        if not self.running:
            with self.log.open("ab") as out:
                self.process = self.host.popen(*self.prefix, *self.command, env=self.env,
                                               stdout=out, stderr=out, start_new_session=True)
        return self

    def wait_ready(self, seconds=180):
        def serves():
            assert self.running, f"{self.name} on {self.host.name} exited:\n{self.text()[-3000:]}"
            return self.host.run(*self.ready, check=False).returncode == 0
        wait_until(serves, f"{self.name} on {self.host.name}; see {self.log}", seconds, 0.2)
        return self

    def signal(self, number):
        """Goes to the process group, and so reaches a daemon behind its prefix."""
        if self.running:
            os.killpg(self.process.pid, number)

    def stop(self, grace=0):
        """Kills it, after `grace` seconds in which it may heed a SIGTERM."""
        if self.running and grace:
            self.signal(signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
        self.signal(signal.SIGKILL)
        if self.process:
            self.process.wait()

    def text(self):
        """All that it has logged."""
        return self.log.read_text(errors="replace")


def curl(url, *options):
    """A command for `ready`."""
    return ["curl", "--fail", "--silent", "--max-time", "5", *options, url]
