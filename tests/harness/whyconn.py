"""Running whyconn on a host, and reading its report. Every report is held to the schema."""

import json
import pathlib

import jsonschema

TOP = pathlib.Path(__file__).parents[2]
SCHEMA = jsonschema.Draft7Validator(json.loads((TOP / "docs/report.schema.json").read_text()))

# A sanitizer's report must not pass for "a path failed".
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99"}


class Report(dict):
    def __init__(self, text, returncode=None):
        super().__init__(json.loads(text))
        SCHEMA.validate(self)
        self.returncode = returncode

    def __repr__(self):
        return json.dumps(self, indent=1)

    def paths(self, **fields):
        return [path for path in self["paths"] if fields.items() <= path.items()]

    def path(self, **fields):
        """The one path with these fields."""
        found = self.paths(**fields)
        assert len(found) == 1, self
        return found[0]

    @property
    def causes(self):
        return [finding["cause"] for finding in self["findings"]]

    def expect(self, cause, *phrases, status=None, confidence=None):
        """Asserts that there is one finding, with this cause and these phrases somewhere in it."""
        assert self.causes == [cause], repr(self)
        finding = self["findings"][0]
        text = json.dumps(finding, ensure_ascii=False)
        assert all(phrase in text for phrase in phrases), f"{phrases} {self!r}"
        assert status in (None, finding["status"]), repr(self)
        assert confidence in (None, finding["confidence"]), repr(self)
        assert self.returncode in (None, int(finding["status"] == "failed")), repr(self)
        return finding

    def expect_healthy(self):
        assert self.paths(status="ok"), repr(self)
        assert all(path["status"] in ("ok", "skipped") for path in self["paths"]), repr(self)
        assert not self["findings"] and not self.returncode, self


def start(host, *arguments, env=None, prefix=(), **options):
    """As Host.popen. `prefix` wraps the command."""
    return host.popen(*prefix, "whyconn", *arguments, env={**SANITIZERS, **(env or {})}, **options)


def run(host, *arguments, env=None, prefix=(), **options):
    """As Host.run, for any of whyconn's three exit statuses. `prefix` wraps the command."""
    done = host.run(*prefix, "whyconn", *arguments, env={**SANITIZERS, **(env or {})},
                    check=False, **options)
    assert done.returncode in (0, 1, 2), done.stderr
    return done


def report(host, *arguments, **options):
    done = run(host, *arguments, "-o", "json", **options)
    assert done.returncode != 2, done.stderr
    return Report(done.stdout, done.returncode)


def probe(host, *arguments, **options):
    return report(host, "probe", *arguments, **options)


def sweep(host, *arguments, **options):
    return report(host, "sweep", *arguments, **options)
