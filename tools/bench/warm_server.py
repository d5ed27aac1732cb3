"""What the default probes cost a warm server, which passes none but those of its collections.

No pair of runs can show a tenth of a percent, so that figure is put together from two that can be
measured: the cost of a collection's probes, and how often the server collects. The first comes from
a JVM that does nothing but collect a tiny heap. The plain ratio is given too, as a check.
"""

import contextlib
import re
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.bench.framework import Bench, Command, background, read_events
from tools.bench.tracer_start import cpu_s
from tools.testbed.jdks import Jdk

REQUESTS = 500_000
TINY_HEAP = ["-XX:+UseSerialGC", "-Xmn2m", "-Xmx16m"]
SERVER_HEAP = ["-XX:+UseG1GC", "-Xms256m", "-Xmx256m"]


class Worker:
    """A JVM that does a batch of work for each line of input."""

    def __init__(self, process: "subprocess.Popen[str]", log: Path) -> None:
        self.process = process
        self.log = log

    def collections(self) -> int:
        return len(set(re.findall(r"GC\(\d+\)", self.log.read_text())))

    def batch(self, line: str) -> tuple[float, int]:
        """Its CPU time and its collections."""
        assert self.process.stdin and self.process.stdout
        count, before = self.collections(), cpu_s(self.process.pid)
        print(line, file=self.process.stdin, flush=True)
        if not self.process.stdout.readline():
            raise RuntimeError(f"the JVM has ended: {self.process.args!r}")
        return cpu_s(self.process.pid) - before, self.collections() - count


@contextlib.contextmanager
def worker(jdk: Jdk, log: Path, arguments: Command) -> Iterator[Worker]:
    log.write_text("")
    command: Command = [jdk.java, f"-Xlog:gc:{log}::filecount=0", *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield Worker(process, log)


def compare(
    bench: Bench, arguments: Command, line: str, pairs: int
) -> list[tuple[tuple[float, int], tuple[float, int]]]:
    """One JVM, with and without a trace. CPU times are the JVM's, in which the probes run."""
    recording = bench.folder / "events.jsonl"
    with worker(bench.jdk(), bench.folder / "gc.log", arguments) as jvm:
        trace: Command = [bench.binary, "trace", "-p", str(jvm.process.pid), "--malloc", "off"]

        def traced() -> tuple[float, int]:
            with background([*trace, "-o", recording]):
                cost = jvm.batch(line)
            if len(read_events(recording, "jdk.GarbageCollection")) < cost[1]:
                raise RuntimeError("the trace missed collections")
            return cost

        for _ in range(3):
            jvm.batch(line)
        return bench.compare(traced, lambda: jvm.batch(line), pairs)


def run(bench: Bench) -> None:
    bench.need_root()
    source = Path(__file__).with_name("Server.java")
    subprocess.run([bench.jdk().tool("javac"), "-d", bench.folder, source], check=True)
    server: Command = ["-cp", bench.folder, "Server"]

    pairs = compare(bench, [*TINY_HEAP, *server], "-10000", 30)
    costs_s = [ours / count - plain / plain_count for (ours, count), (plain, plain_count) in pairs]
    bench.report_value("the probes of one collection", [cost * 1e6 for cost in costs_s], "us")

    pairs = compare(bench, [*SERVER_HEAP, *server], str(REQUESTS), 20)
    rate = statistics.median(count / plain for _, (plain, count) in pairs)
    bench.report_count("the server's collections per CPU second", round(rate))
    bench.report_value("their probes", [cost * rate * 100 for cost in costs_s], "%", at_most=0.1)
    bench.report_ratio("the server's CPU time", [(a[0], b[0]) for a, b in pairs], "s")
