"""Recording packets with tcpdump or whyconn, and reading them with tshark."""

import contextlib
import pathlib
import signal
import subprocess

from . import whyconn
from .hosts import wait_until


def process_status(process):
    lines = pathlib.Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def catches_ctrl_c(process):
    status = process_status(process)
    return status["Name"] == "whyconn" and int(status["SigCgt"], 16) & 1 << signal.SIGINT - 1


@contextlib.contextmanager
def tcpdump(host, name, *arguments, interface="any"):
    """Records what the block does into `name`, in the lab's shared folder."""
    process = host.spawn("tcpdump", "-Z", "root", "-n", "-i", interface, "--immediate-mode",
                         "-s", "9000", "-B", "16384", "-w", name, *arguments)
    wait_until(lambda: "listening on" in process.log.read_text(), f"tcpdump; see {process.log}")
    yield
    # It does not read what is left when it is told to stop, and sleeps only when nothing is.
    wait_until(lambda: process_status(process)["State"].startswith("S"), "tcpdump to catch up")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0, process.log.read_text()


class Capture:
    """A running `whyconn capture`. It listens by the time that this is made."""

    def __init__(self, host, *arguments, output="json", **options):
        self.out, self.err = (host.directory / f"capture-{len(host.processes)}.{stream}"
                              for stream in ("out", "err"))
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = whyconn.start(host, "capture", "-o", output, *arguments,
                                         stdout=out, stderr=err, **options)
        wait_until(self._listens, "whyconn capture to listen", 60)

    def _listens(self):
        assert self.process.poll() is None, self.err.read_text()
        status = process_status(self.process)
        return (status["Name"], status["NoNewPrivs"], int(status["CapEff"], 16)) == (
            "whyconn", "1", 0)

    def stop(self):
        """Ctrl-C. Returns the exit status."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def report(self):
        assert self.stop() in (0, 1), self.err.read_text()
        return whyconn.Report(self.out.read_text(), self.process.returncode)


def analyze(host, *arguments, **options):
    return whyconn.report(host, "analyze", *arguments, **options)


def tshark(path, *fields, display=None):
    """The fields of each packet that the display filter passes."""
    command = ["tshark", "-n", "-r", path, "-T", "fields", *(["-Y", display] if display else []),
               *(word for field in fields for word in ("-e", field))]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    complaints = [line for line in done.stderr.splitlines() if "Running as user" not in line]
    assert not complaints, complaints
    return [line.split("\t") for line in done.stdout.splitlines()]
