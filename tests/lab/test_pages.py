"""The commands in the README, docs/ and --help run as they are shown."""

import gzip
import pathlib
import re
import subprocess

import pytest

import demo
from harness import logs, pages, whyconn
from harness.captures import tcpdump
from harness.shipped import static_file
from harness.whyconn import TOP

SCRIPTS = pages.scripts_for("lab")
FILE_NAME = re.compile(r"(?<![\w./*$-])(?:/etc/|/var/log/|/var/lib/|(?=\w))[\w./*{,}-]+\.\w+")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """What a file holds, by the end of its name."""
    with demo.Lab(tmp_path_factory.mktemp("samples")) as lab:
        host = demo.build(lab)
        with tcpdump(host, "sample.pcap", "tcp"):
            report = whyconn.run(host, "-o", "json").stdout
        capture = (lab.shared / "sample.pcap").read_bytes()
        client = lab.ca.issue("client")
        return {".pcap": capture, ".pcapng": capture, ".gz": gzip.compress(capture),
                ".json": report, ".txt": "tcp://192.0.2.2:6443\n",
                ".crt": client.crt.read_text(), ".key": client.key.read_text(),
                ".log": logs.klog(logs.refused("192.0.2.2:6443")) + "\n"}


def expand(patterns):
    """A file's name for each brace's alternative and each glob."""
    words = " ".join(patterns).replace("*", "1")
    return subprocess.check_output(["bash", "-c", f"echo {words}"], text=True).split()


def run_on_the_demo(lab, samples, scripts):
    host = demo.build(lab)
    for name in expand(FILE_NAME.findall(" ".join(["sample.log", *scripts]))):
        path = pathlib.PurePath("/run/lab", name)
        if path.suffix in samples and not host.path(path).exists():
            host.write(str(path), samples[path.suffix])
    for script in scripts:
        for name in re.findall(r"build/static/([\w.]+)", script):
            static_file(name)
        pages.run(host, script)


@pytest.mark.parametrize("page", SCRIPTS)
def test_a_page(empty_lab, samples, page):
    run_on_the_demo(empty_lab, samples, SCRIPTS[page])


def test_the_examples_in_help(empty_lab, samples):
    """Those of agent and matrix need the DaemonSet around them."""
    pages_of_help = whyconn.run(empty_lab.host("reader"), "help", "sweep", "probe", "capture",
                                "analyze", "explain", "help", "completion", "manual").stdout
    examples = "".join(re.findall(r"Examples:\n((?:  .+\n)+)", pages_of_help)).splitlines()
    assert len(examples) > 10
    run_on_the_demo(empty_lab, samples, examples)


def test_what_is_left_to_others_exists():
    for page, blocks in pages.manual().items():
        for block in blocks:
            if block.mark.startswith("run by "):
                assert (TOP / block.mark.removeprefix("run by ")).exists(), page
            for command in block.commands:
                for name in re.findall(r"(?<![\w/])(?:tools|tests|\.ci)/[\w./-]+", command):
                    assert (TOP / name).exists(), page


def test_commands_are_told_from_output():
    blocks = pages.parse("\n".join([
        "```\n$ whyconn \\\n  -o json\ncp-1: 5 paths\n```", "```\ncp-1: 5 paths\n```",
        "```yaml\nhelm : 1\n```", "- item\n  ```\n  # first\n  helm list\n  ```",
        "<!-- not run: no reason -->\n```sh\nreboot\n```", "```\ntools/test\nA=1 whyconn\n```"]))
    assert [(block.place, block.script) for block in blocks] == [
        ("lab", "whyconn \\\n  -o json"), ("cluster", "# first\nhelm list"), (None, "reboot"),
        ("lab", "A=1 whyconn")]


@pytest.mark.parametrize("script", ["sudo whyconn --gone | cat", "whyconn capture --gone",
                                    "ssh cp-1 cat gone\ntrue", "touch docs/new", "touch /usr/new"])
def test_a_command_that_fails_is_noticed(empty_lab, script):
    with pytest.raises(AssertionError, match="gone|Read-only"):
        pages.run(empty_lab.host("node"), script)
