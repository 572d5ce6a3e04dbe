"""A running `whyconn --watch`, and the lines that it has written so far."""

import json
import signal

from . import whyconn
from .hosts import wait_until


class Watcher:
    def __init__(self, host, *arguments):
        self.log = host.directory / f"watch-{len(host.processes)}.jsonl"
        with self.log.open("wb") as out:
            self.process = whyconn.start(host, *arguments, "--watch", stdout=out)
        self.taken = 0

    def lines(self):
        return self.log.read_text().split("\n")[:-1]

    def changes(self, **fields):
        events = map(json.loads, self.lines())
        return [event for event in events
                if event["event"] == "change" and fields.items() <= event.items()]

    def wait_for(self, **fields):
        """The next change with these fields, after the last one that was waited for."""
        def find():
            running = self.process.poll() is None
            for count, change in enumerate(self.changes()[self.taken:], self.taken + 1):
                if fields.items() <= change.items():
                    self.taken = count
                    return change
            assert running, self.lines()
        return wait_until(find, f"{fields} in {self.log}", 90, 0.05)

    def stop(self):
        """Ctrl-C. Returns the summary."""
        self.process.send_signal(signal.SIGINT)
        return self.summary()

    def summary(self):
        assert self.process.wait(90) in (0, 1)
        report = whyconn.Report(self.lines()[-1], self.process.returncode)
        assert report["event"] == "summary"
        return report
