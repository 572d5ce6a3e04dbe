"""`whyconn explain CODE`, and the page that comes from the same table."""

import json
import re

import pytest

from harness import whyconn

PAGE = whyconn.TOP / "docs/causes.md"


@pytest.fixture
def host(empty_lab):
    return empty_lab.host("laptop")


def test_the_page_is_current(host):
    assert whyconn.run(host, "explain", "--causes").stdout == PAGE.read_text(), \
        "run: build/whyconn explain --causes >docs/causes.md"


def test_every_code_prints_its_entry_of_the_page(host):
    entries = re.findall(r"^### (.*?)(?=\n#|\Z)", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    table = (whyconn.TOP / "prober/diagnose/causes.def").read_text()
    codes = re.findall(r'^CAUSE\(\w+, "(.*?)"', table, re.MULTILINE)
    assert codes and sorted(entry.split()[0] for entry in entries) == sorted(codes)
    for entry in entries:
        done = whyconn.run(host, "explain", entry.split()[0])
        assert (done.returncode, done.stdout) == (0, entry)


def test_a_cause_as_json(host):
    cause = json.loads(whyconn.run(host, "explain", "cert-expiring", "-o", "json").stdout)
    assert (cause["cause"], cause["status"]) == ("cert-expiring", "degraded")
    assert "30 days" in cause["meaning"] and "Renew" in cause["remedy"]


@pytest.mark.parametrize("word, advice", [
    ("port-filterd", "did you mean port-filtered?"),
    ("NO_NEIGHBOR", "did you mean no-neighbour?"),
    ("mtu", "did you mean mtu-blackhole?"),
    ("gremlins", "whyconn explain --causes"),
])
def test_a_mistyped_code_is_named(host, word, advice):
    done = whyconn.run(host, "explain", word)
    assert done.returncode == 2 and f'"{word}"' in done.stderr and advice in done.stderr
