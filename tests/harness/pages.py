"""The commands that the README and docs/ show, and a shell to run them in. See docs/testing.md."""

import dataclasses
import pathlib
import re
import shutil

from .whyconn import SANITIZERS, TOP

PRELUDE = pathlib.Path(__file__).with_name("pages.sh")
FENCE = re.compile(r"^(?: *<!-- (?P<mark>.*) -->\n+)?(?P<indent> *)```(?P<language>\w*)\n"
                   r"(?P<text>(?:.*\n)*?)(?P=indent)```$", re.MULTILINE)
PROGRAM = re.compile(r"(?:\w+=\S* )*(\S*)")
ELSEWHERE = {"whyconn", "sudo", "ssh", "scp", "journalctl", "helm", "kubectl", "export", "source"}
FOR_THE_CHECKOUT = re.compile(r"(tools|tests|\.ci|build/fuzz)/\S+|meson|ninja|git|cd")
FOR_A_CLUSTER = re.compile(r"\b(kubectl (?!logs)|helm )")


def program(command):
    return PROGRAM.match(command.removeprefix("sudo "))[1]


@dataclasses.dataclass
class Block:
    commands: list
    mark: str

    @property
    def place(self):
        if self.mark.startswith(("not run: ", "run by ")):
            return None
        return "cluster" if any(map(FOR_A_CLUSTER.search, self.commands)) else "lab"

    @property
    def script(self):
        """Without the commands that build or test the checkout, which this test is a part of."""
        return "\n".join(command for command in self.commands
                         if not FOR_THE_CHECKOUT.fullmatch(program(command)))


def _commands(language, text):
    lines = re.split(r"(?<![\\|])\n", text.strip())
    if prompted := [line[2:] for line in lines if line.startswith("$ ")]:
        return prompted
    first = next((program(line) for line in lines if not line.startswith("#")), "")
    known = first in ELSEWHERE or shutil.which(first) or FOR_THE_CHECKOUT.fullmatch(first)
    return lines if language in ("sh", "bash") or (known and not language) else []


def parse(markdown):
    blocks = []
    for fence in FENCE.finditer(markdown):
        text = re.sub(f"^{fence['indent']}", "", fence["text"], flags=re.MULTILINE)
        if commands := _commands(fence["language"], text):
            blocks.append(Block(commands, fence["mark"] or ""))
    return blocks


def manual():
    """{page: its blocks of commands}"""
    paths = sorted([*TOP.glob("README.md"), *TOP.glob("docs/*.md")])
    return {str(path.relative_to(TOP)): parse(path.read_text()) for path in paths}


def scripts_for(place):
    """{page: the scripts of its blocks that run there}"""
    found = {page: [block.script for block in blocks if block.place == place and block.script]
             for page, blocks in manual().items()}
    return {page: scripts for page, scripts in found.items() if scripts}


def run(host, script, **env):
    """Fails at the first command that does. Returns what they print."""
    done = host.run("unshare", "--mount", "bash", "-c", f'source "$0"\n{script}', PRELUDE,
                    env={"TOP": TOP, "HOME": "/run/lab", **SANITIZERS, **env},
                    check=False, timeout=400)
    assert done.returncode == 0, f"{script}\n{done.stdout[-2000:]}{done.stderr}"
    return done.stdout
