"""What the search for a leak costs its JVM and others, and what live mode costs a gunzip."""

import re
import signal
import subprocess
import sys
import time

from tools.bench.framework import Bench, Command, background, measure, read_events
from tools.bench.native_memory import Rig, computed_cost_s, report_worst

SEARCH_MS = 45_000
RUNS = 2
# As bad a neighbour as there is: it does nothing but fault pages in.
FAULTS = """import mmap
for _ in range(40):
    mmap.mmap(-1, 1 << 25, mmap.MAP_PRIVATE)[::4096] = bytes(8192)"""


def time_search(rig: Rig, threads: int) -> None:
    result, events = rig.bench.folder / "stopwatch.txt", rig.bench.folder / "search.jsonl"
    words = ["-XX:TieredStopAtLevel=1", "-Dleak=true", "Stopwatch", str(threads), "1", "0"]
    timed, computed = [], []
    for _ in range(1 if rig.bench.quick else RUNS):
        cpu_s, table = rig.traced([*words, str(SEARCH_MS), str(result)], "-o", str(events))
        if read_events(events, "jvmsnoop.LeakSearch")[-1]["bursts"] < 1:
            raise RuntimeError(f"the search had no burst: {table}")
        timed.append(int(result.read_text()) / 1e9 / cpu_s)
        computed.append(computed_cost_s(table) / cpu_s)
    report_worst(rig, f"a search on {threads} threads, timed by the JVM", timed)
    report_worst(rig, f"a search on {threads} threads, computed", computed)


def compare_neighbour(rig: Rig) -> None:
    """The same JVM leaks throughout, and is either searched or not watched."""
    library = rig.bench.fixtures.library("leak")
    leak = [f"-Dlibrary={library}", "-Dleak=malloc:1024", "-Drate=3000", "Leak"]
    neighbour: Command = [sys.executable, "-c", FAULTS]
    with background(rig.java(leak), "App: ", signal.SIGKILL) as jvm:

        def searched() -> float:
            trace: Command = [rig.bench.binary, "trace", "-p", str(jvm.pid), "-o", "-"]
            with background(trace, "jvmsnoop.LeakSearch"):
                cpu_s = measure(neighbour).cpu_s
            time.sleep(0.5)
            return cpu_s

        pairs = rig.bench.compare(searched, lambda: measure(neighbour).cpu_s, 12)
    rig.bench.report_ratio("a process that only faults, as a search begins", pairs, "s")


def compare_gunzip(rig: Rig) -> None:
    def gunzip_us(*prefix: str) -> float:
        command = [*prefix, *rig.java(["Gunzip"])]
        output = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        if prefix and not re.search(r"java\.util\.zip +480\d\d ", output):
            raise RuntimeError(f"live missed its blocks: {output}")
        return int(re.findall(r"^\d+$", output, re.MULTILINE)[0]) / 1e3

    live = [str(rig.bench.binary), "trace", "--malloc", "live", "--"]
    pairs = rig.bench.compare(lambda: gunzip_us(*live), gunzip_us, 20)
    rig.bench.report_ratio("Gunzip under --malloc live", pairs, "us", at_most=3)


def run(bench: Bench) -> None:
    bench.need_root()
    rig = Rig(bench)
    compare_gunzip(rig)
    compare_neighbour(rig)
    for threads in (1, 8):
        time_search(rig, threads)
