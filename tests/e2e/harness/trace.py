"""A run of jvmsnoop trace that writes both a JFR file and JSON lines."""

import signal

from harness.events import parse_json_lines, read_recording
from harness.process import wait_until

READY = "jvmsnoop: ready"


class Trace:
    def __init__(self, process, jfr, jsonl, reader):
        self.process = process
        self.jfr = jfr
        self.jsonl = jsonl
        self._reader = reader

    def lines(self):
        """The finished JSON lines file."""
        return parse_json_lines(self.jsonl.read_text())

    def wait_for(self, kind, count=1, **fields):
        """Waits until there are that many such events, and returns them."""
        assert "-" in self.process.command, "files appear at the end: start it with live=True"

        def enough():
            found = parse_json_lines(self.process.stdout).of(kind, **fields)
            return len(found) >= count and found

        return wait_until(enough, f"{count} of {kind} {fields}", unless_ended=self.process)

    def wait(self, status=0):
        """For a trace that ends by itself."""
        self.process.wait(status)
        return self

    def stop(self, number=signal.SIGINT, status=0):
        self.process.signal(number)
        return self.wait(status)

    def recording(self, jdk=None):
        """The finished JFR file, as the JDK's own jfr reads it."""
        return read_recording(jdk or self._reader, self.jfr)
