"""A private repository, and the collectors that write to it."""

import json
import signal

from harness.events import parse_json_lines, read_recording
from harness.process import wait_until
from harness.trace import READY
from tools.testbed import jdks


class Repository:
    def __init__(self, lab, path=None):
        self.lab = lab
        self.path = path or lab.folder / "repository"

    def collect_command(self, cgroup, *arguments, jdk=None):
        """It watches only that cgroup, and arms only that JDK in advance."""
        places = ["--repository", self.path, "--cgroup", cgroup.path]
        return [
            self.lab.binary,
            "collect",
            *places,
            "--jdk",
            jdk.home if jdk else "none",
            *arguments,
        ]

    def collect(self, cgroup, *arguments, jdk=None, prefix=(), env=None):
        """Starts a collector, and waits until it is ready."""
        command = self.collect_command(cgroup, *arguments, jdk=jdk)
        process = self.lab.start(*prefix, *command, env=env)
        process.wait_for_output(READY)
        return process

    def export(self, *arguments, status=0):
        return self.lab.jvmsnoop("export", "--repository", self.path, *arguments, status=status)

    def lines(self, *arguments, status=0):
        return parse_json_lines(self.export("-o", "-", *arguments, status=status).stdout)

    def recording(self, *arguments, jdk=None, status=0):
        """An export, as the JDK's own jfr reads it."""
        path = self.lab.folder / "export.jfr"
        self.export("-o", path, *arguments, status=status)
        return read_recording(jdk or jdks.default(), path)

    def jvms(self, *arguments):
        """What export --list says, by jvmId."""
        lines = self.export("--list", "--json", *arguments).stdout.splitlines()
        return {jvm["jvmId"]: jvm for jvm in map(json.loads, lines)}

    def wait_for(self, kind, count=1, **fields):
        """Waits until that many such events are on disk, and returns them."""

        def enough():
            found = self.lines(status=None).of(kind, **fields)
            return len(found) >= count and found

        return wait_until(enough, f"{count} of {kind} {fields} in the repository")

    def chunks(self, jvm_id="*", ending=".jfr"):
        return sorted(self.path.glob(f"{jvm_id}/*{ending}"))

    def size(self):
        return sum(path.lstat().st_blocks * 512 for path in self.path.rglob("*"))


def stop(collector, status=0):
    collector.signal(signal.SIGTERM)
    return collector.wait(status)


def crash(collector):
    collector.signal(signal.SIGKILL)
    return collector.wait(-signal.SIGKILL)
