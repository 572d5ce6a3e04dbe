"""Help, the man page, the shells' completions and the messages for mistakes."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness.hosts import wait_until
from harness.whyconn import SANITIZERS

WHYCONN = os.environ["WHYCONN"]


def run(*arguments):
    return subprocess.run([WHYCONN, *arguments], capture_output=True, text=True, env=SANITIZERS)


def output(*arguments):
    done = run(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text.partition("Examples:")[0]))


@pytest.fixture(scope="module")
def full_help():
    names = re.findall(r"^  ([a-z]+)  ", output("--help"), re.MULTILINE)
    assert {"sweep", "probe", "explain"} < set(names)
    return {name: output("help", name) for name in names}


def test_help_fits_a_screen_and_names_every_option(full_help):
    pages = {name: output(name, "--help") for name in full_help}
    for page in [output("--help"), *pages.values()]:
        assert len(page.splitlines()) <= 24, page
        assert all(len(line) <= 80 for line in page.splitlines()), page
        assert re.search("Examples:\n  .*whyconn", page), page
    for name, page in pages.items():
        assert options_in(page) == options_in(full_help[name])


def test_the_man_page_is_valid_and_has_every_option(full_help):
    page = subprocess.run(["mandoc", "-Werror", "-Tascii"], input=output("manual"), text=True,
                          capture_output=True, check=True).stdout
    sections = re.split(r"^   whyconn (\w+)", re.sub(".\b", "", page), flags=re.MULTILINE)
    described = dict(zip(sections[1::2], map(options_in, sections[2::2])))
    assert described == {name: options_in(text) - {"--help"} for name, text in full_help.items()}


@pytest.mark.parametrize("line, message", [
    ("swep", 'unknown command "swep"; did you mean sweep?'),
    ("analyse", "did you mean analyze?"),
    ("help prboe", "did you mean probe?"),
    ("frobnicate", 'unknown command "frobnicate"; see "whyconn --help"'),
    ("https://user:secret@192.0.2.1", 'put "probe" before it'),
    ("-o json https://user:secret@192.0.2.1", 'put "probe" before it'),
    ("-o json probe", "the command comes first: whyconn probe"),
    ("sweep now", 'unexpected argument "now"'),
    ("--timout 5s", "unknown option --timout; did you mean --timeout?"),
    ("probe --ca-cert ca.crt", "did you mean --cacert?"),
    ("--cacert ca.crt", '--cacert is an option of "whyconn probe", not of sweep'),
    ("--password=secret", 'unknown option --password; see "whyconn sweep --help"'),
    ("capture -write", "unknown option -write; did you mean --write?"),
    ("-Z", "unknown option -Z"),
    ("--timeout", "--timeout needs a value"),
    ("--strict=yes", "--strict takes no value"),
    ("--timeout soon", '--timeout: "soon" is not a duration'),
    ("--count 0", '--count: "0" is not a number from 1 to 1000'),
    ("-o yaml", '--output: "yaml" is not one of table|wide|json'),
    ("completion fish", '"fish" is not one of bash|zsh'),
    ("--\x1b[2J", "unknown option --\\x1b[2J"),
])
def test_a_mistake_is_named(line, message):
    done = run(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "secret" not in done.stderr


COMPLETIONS = {
    "swe": "sweep", "--dry": "--dry-run", "probe --cace": "probe --cacert",
    "probe -o js": "probe -o json", "--output=wi": "--output=wide",
    "sweep --only etcd-p": "sweep --only etcd-peer", "--root fo": "--root folder",
    "probe --cacert file": "probe --cacert file.crt", "analyze file": "analyze file.crt",
    "explain port-filt": "explain port-filtered", "explain file.": "explain file.crt",
    "help ana": "help analyze", "completion z": "completion zsh",
}
COMPINIT = "autoload compinit; compinit -uD"


@pytest.mark.parametrize("shell, setup", [
    (["bash", "--norc"], "source _whyconn"),
    (["zsh", "-f"], f"{COMPINIT}; source _whyconn"),
    (["zsh", "-f"], f"fpath+=$PWD; {COMPINIT}"),
], ids=["bash", "zsh-sourced", "zsh-installed"])
def test_a_real_shell_completes(tmp_path, shell, setup):
    (tmp_path / "_whyconn").write_text(output("completion", shell[0]))
    (tmp_path / "file.crt").touch()
    (tmp_path / "folder").mkdir()
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen([*shell, "-i"], stdin=terminal, stdout=terminal, stderr=terminal,
                               cwd=tmp_path, start_new_session=True,
                               env={"PATH": os.environ["PATH"], "TERM": "xterm", "PS1": "ready>"})
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 65536))
        return text in screen

    try:
        for line in [setup, 'whyconn() { echo "$*" >>ran; }',
                     *(f"whyconn {typed}\t" for typed in COMPLETIONS)]:
            # A terminal's own line editing would swallow keys typed before the shell's is ready.
            wait_until(lambda: shows(b"\x1b[?2004h"), "a prompt", 60)
            screen.clear()
            os.write(keyboard, f"{line}\n".encode())
        wait_until(lambda: shows(b"\x1b[?2004h"), "a prompt", 60)
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
    ran = [line.rstrip("/=") for line in (tmp_path / "ran").read_text().splitlines()]
    assert ran == list(COMPLETIONS.values())
