"""The formats, files and sizes that `whyconn explain` reads."""

import gzip
import json
import os
import pty
import signal
import subprocess

import pytest

from harness import whyconn
from harness.captures import catches_ctrl_c, process_status
from harness.hosts import wait_until
from harness.logs import bare_connect, explain, klog, refused, zap

ERROR = refused("192.0.2.2:6443")
KLOG = klog(ERROR, 0.25)
EXACT = "2027-03-09T14:05:00Z"
NO_YEAR = "Mar 09 14:05:00"
LOG = "\n".join([KLOG, klog("fine", 1, "I"), klog(ERROR, 61), ""]).encode()


@pytest.fixture
def host(empty_lab):
    return empty_lab.host("laptop")


FORMATS = [
    (ERROR, None, None),
    (KLOG, NO_YEAR, None),
    (klog(f'"Failed to watch" err={json.dumps(ERROR)} logger="UnhandledError"'), NO_YEAR, None),
    (json.dumps({"ts": 1804601100250.123, "msg": "Failed", "err": ERROR}), EXACT, None),
    (json.dumps({"ts": 1804601100.25, "msg": "Failed", "err": ERROR}), EXACT, None),
    (zap("failed", error=ERROR), EXACT, None),
    (f"2027-03-09 14:05:00.250000 W | rafthttp: {ERROR}", "2027-03-09 14:05:00", None),
    (f"2027/03/09 14:05:00 http2 server: {ERROR}", "2027-03-09 14:05:00", None),
    (f'time="2027-03-09T15:05:00+01:00" level=error msg={json.dumps(ERROR)}', EXACT, None),
    (f"2027-03-09T09:05:00.250000001-05:00 stderr F {KLOG}", EXACT, None),
    (json.dumps({"log": KLOG + "\n", "stream": "stderr", "time": EXACT}), EXACT, None),
    (f"[pod/scheduler-cp-1/scheduler] 2027-03-09T14:05:00.25Z {KLOG}", EXACT, "scheduler"),
    (f"Mar 09 14:05:00 cp-1 kubelet[812]: {KLOG}", NO_YEAR, "kubelet"),
    (f"Mar  9 14:05:00 cp-1 kubelet: {ERROR}", "Mar  9 14:05:00", "kubelet"),
    (f"Mär 09 14:05:00 cp-1 kubelet[812]: {KLOG}", NO_YEAR, "kubelet"),
    (f"mars 09 14:05:00.250000 cp-1 kubelet[812]: {ERROR}", "mars 09 14:05:00", "kubelet"),
    (f" 3月 09 14:05:00 cp-1 kubelet[812]: {ERROR}", "3月 09 14:05:00", "kubelet"),
    (f"мар 09 14:05:00 cp-1 kubelet[812]: {ERROR}", "мар 09 14:05:00", "kubelet"),
    (f"Thg 3 09 14:05:00 cp-1 kubelet[812]: {ERROR}", "Thg 3 09 14:05:00", "kubelet"),
    (f"2027-03-09T19:35:00+0530 cp-1 kubelet[812]: {KLOG}", EXACT, "kubelet"),
    (f"Tue 2027-03-09 14:05:00 UTC cp-1 kubelet[812]: {KLOG}", EXACT, "kubelet"),
    (f"Tue 2027-03-09 14:05:00 IST cp-1 kubelet[812]: {KLOG}", "2027-03-09 14:05:00", "kubelet"),
    (f"1804601100.250000 cp-1 kubelet[812]: {KLOG}", EXACT, "kubelet"),
    (f"[ 4711.250000] cp-1 kubelet[812]: {KLOG}", NO_YEAR, "kubelet"),
    (f"Mar 09 15:05:00 cp-1 k3s[812]: {zap('failed', error=ERROR)}", EXACT, "k3s"),
    (json.dumps({"MESSAGE": KLOG, "__REALTIME_TIMESTAMP": "1804601100250000",
                 "SYSLOG_IDENTIFIER": "kubelet"}), EXACT, "kubelet"),
    (klog('"Failed" err=<') + f"\n\tfirst\n\t{ERROR}\n >", NO_YEAR, None),
]


def test_every_format_gives_the_error_and_only_the_time_that_it_has(host):
    for line, time, program in FORMATS:
        row = explain(host, [line]).path(symptom="refused", address="192.0.2.2:6443")
        assert (row.get("first_logged"), row.get("component")) == (time, program), line
        assert row.get("first") == (EXACT if time == EXACT else None), line


def test_times_span_new_year_and_a_reversed_log(host):
    lines = [f"E{time}.000000 1 a.go:1] {ERROR}"
             for time in ["1231 23:59:58", "1231 23:59:59", "0101 00:00:02"]]
    for order in lines, lines[::-1]:
        assert explain(host, order).path()["evidence"][0] == \
            "3 lines from Dec 31 23:59:58 to Jan 01 00:00:02 (the log gives no year or zone)"


@pytest.mark.parametrize("content", [
    LOG.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + LOG, LOG.rstrip(), b"\0" * 300000 + LOG,
    gzip.compress(LOG), gzip.compress(LOG[:100]) + gzip.compress(LOG[100:]),
    LOG.replace(b"\n", b"\r"), LOG.replace(b" ", "\N{NO-BREAK SPACE}".encode()),
    b"\x1b[1;31m" + LOG.replace(b"\n", b"\x1b[0m  \n"),
], ids=["crlf", "bom", "no last newline", "nul bytes", "gzip", "two gzips", "cr", "no-break spaces",
        "colours"])
def test_a_file_as_it_was_saved_reads_like_a_clean_one(host, content):
    host.write("/run/log", LOG)
    clean = whyconn.report(host, "explain", "/run/log")
    assert clean.path()["connections"] == 2
    host.write("/run/log", content)
    assert whyconn.report(host, "explain", "/run/log")["paths"] == clean["paths"]
    piped = whyconn.report(host, "explain", prefix=["sh", "-c", 'cat /run/log | "$@"', "sh"])
    assert piped["findings"] == clean["findings"]


@pytest.mark.parametrize("content, message", [
    (LOG.decode().encode("utf-16"), "UTF-16"),
    (gzip.compress(LOG)[:-20], "cut short"),
    (gzip.compress(LOG)[:-8] + bytes(8), "damaged"),
    (b"\x28\xb5\x2f\xfd...", "zstdcat"),
    (b"LPKSHHRH\0\0", "journalctl --file"),
], ids=["utf-16", "cut gzip", "damaged gzip", "zstd", "journal"])
def test_what_cannot_be_read_is_not_called_clean(host, content, message):
    host.write("/run/log", content)
    done = whyconn.run(host, "explain", "/run/log")
    assert (done.returncode, done.stdout) == (2, "")
    assert "/run/log" in done.stderr and message in done.stderr


@pytest.mark.parametrize("name, message", [("/run", "Is a directory"), ("no.log", "No such file")])
def test_a_bad_name_is_named(host, name, message):
    done = whyconn.run(host, "explain", name)
    assert done.returncode == 2 and f"{name}: {message}" in done.stderr


def test_it_does_not_wait_on_a_terminal(host):
    ours, theirs = pty.openpty()
    process = whyconn.start(host, "explain", stdin=theirs, stderr=subprocess.PIPE)
    assert b"pipe a log in" in process.communicate(timeout=60)[1] and process.returncode == 2
    os.close(ours)
    os.close(theirs)


def feed(host):
    return whyconn.start(host, "explain", "-o", "json", stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE)


def test_interrupting_a_followed_log_still_gives_the_report(host):
    process = feed(host)
    wait_until(lambda: catches_ctrl_c(process), "the handler")
    process.send_signal(signal.SIGINT)
    assert whyconn.Report(process.communicate(LOG, 60)[0]).path()["connections"] == 2


def test_memory_grows_with_neither_endpoints_nor_line_length(host):
    process = feed(host)

    def flood(network):
        process.stdin.write("".join(
            f"{bare_connect(f'198.{network}.{n >> 8}.{n & 255}:9')}\n" for n in range(65536)
        ).encode())
        process.stdin.flush()
        return int(process_status(process)["VmHWM"].split()[0])
    before = flood(18)
    process.stdin.write(klog("x" * (40 << 20) + " " + ERROR + "\n").encode())
    assert flood(19) - before < 2048

    report = whyconn.Report(process.communicate(timeout=60)[0])
    assert report.path(address="192.0.2.2:6443")["first_logged"] == NO_YEAR
    assert sum(row["connections"] for row in report.paths(symptom="bare-connect")) == 2 * 65536
    assert "1 line over 256 KiB" in report["notices"][0]
    assert f"the other {2 * 65536 - 200} lines share one row" in report["notices"][1]
