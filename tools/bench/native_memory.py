"""What counting native memory costs a JVM, beside NMT and a bpftrace script that counts the same.

Each ratio is of the JVM's CPU time to that of the untraced run of the same round. Noise hides 0.5%
there, so the budget is judged by a computed figure: the probes' hits and armings times their
calibrated cost, over the JVM's CPU time. The Stopwatch workload checks that figure from outside.
"""

import contextlib
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tools.bench.framework import Bench, Command, Estimate, background, measure, read_events
from tools.testbed import Missing

H2 = Path("/usr/share/java/h2.jar")
ROUNDS = 6
HELLO_ROUNDS = 40
BUDGET_MILLIONTHS = 5000
WORKLOADS = {
    "hello world": ["Hello"],
    "Unsafe loop": ["Loop", "unsafe", "20000000", "1"],
    "Unsafe loop, 8 threads": ["Loop", "unsafe", "40000000", "8"],
    "direct buffers": ["Loop", "direct", "2000000", "1"],
    "Deflater loop": ["Loop", "deflater", "200000", "1"],
    "gzip server": ["Server", "1000"],
    "H2": ["Db", "30000"],
}
# Threads, rounds, quiet and hot milliseconds. With perf events, the first probes come after 30 s.
STOPWATCH_RUNS = {
    "multi": ["1 1 0 2000", "8 1 0 2000", "1 3 1500 200", "8 3 1500 200"],
    "perf": ["1 1 0 36000", "8 1 0 36000"],
}
PER_CALL_OPERATIONS = 500_000
PER_CALL_PAIRS = 30
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def into_file(path: Path, command: Command) -> Command:
    return ["sh", "-c", 'exec "$@" > "$0"', path, *command]


class Rig:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.jdk = bench.jdk()
        self.cgroup = bench.cgroup()
        self.classes = f"{bench.folder}:{bench.fixtures.classes}:{H2}"
        sources = (Path(__file__).parent / "workloads").glob("*.java")
        javac: Command = [self.jdk.tool("javac"), "-d", bench.folder, *sources]
        subprocess.run(javac, check=True, stderr=subprocess.DEVNULL)

    def java(self, words: list[str]) -> Command:
        return [self.jdk.java, "-Xmx256m", "-cp", self.classes, *words]

    def cpu_s(self, words: list[str]) -> float:
        with self.cgroup.joined():
            return measure(self.java(words)).cpu_s

    def traced(self, words: list[str], *flags: str) -> tuple[float, str]:
        """The JVM's CPU time, and what trace printed."""
        output = self.bench.folder / "trace.txt"
        trace = [*self.bench.trace(self.cgroup, self.jdk), *flags]
        with background(into_file(output, trace)):
            cpu_s = self.cpu_s(words)
        return cpu_s, output.read_text()

    @contextlib.contextmanager
    def bpftrace(self) -> Iterator[None]:
        """Calls and bytes per tag, at the entry of both forms of os::malloc."""
        table = subprocess.check_output(["nm", "--just-symbols", self.jdk.libjvm], text=True)
        symbols = re.findall(r"^_ZN2os6mallocE\w+$", table, re.MULTILINE)
        probes = ", ".join(f"uprobe:{self.jdk.libjvm}:{symbol}" for symbol in symbols)
        count = "@calls[arg1 & 255] = count(); @bytes[arg1 & 255] = sum(arg0);"
        program = f'{probes} {{ {count} }} interval:ms:200 {{ printf("armed\\n"); }}'
        with background(["bpftrace", "-B", "line", "-e", program], "armed\n"):
            yield

    def under_bpftrace(self, words: list[str]) -> float:
        with self.bpftrace():
            return self.cpu_s(words)


def computed_cost_s(table: str) -> float:
    found = re.search(r"Counting cost the JVM ([\d.]+)(\w+)", table)
    if not found:
        raise RuntimeError(f"the JVM was never probed: {table}")
    return float(found[1]) * SECONDS[found[2]]


def compare_workload(rig: Rig, name: str, words: list[str]) -> None:
    is_hello = words == ["Hello"]
    shares = []

    def governed() -> float:
        cpu_s, table = rig.traced(words)
        # A short run may end before it is probed.
        shares.append(computed_cost_s(table) / cpu_s if "Native memory" in table else 0)
        return cpu_s

    sides: dict[str, Callable[[], float]] = {
        "untraced": lambda: rig.cpu_s(words),
        "governed": governed,
        "NMT summary": lambda: rig.cpu_s(["-XX:NativeMemoryTracking=summary", *words]),
        "NMT detail": lambda: rig.cpu_s(["-XX:NativeMemoryTracking=detail", *words]),
        "bpftrace": lambda: rig.under_bpftrace(words),
    }
    # So short a run shows the probes on agents, which are there in every mode.
    if is_hello:
        sides["--malloc off"] = lambda: rig.traced(words, "--malloc", "off")[0]
    times: dict[str, list[float]] = {side: [] for side in sides}
    for number in range(1 if rig.bench.quick else HELLO_ROUNDS if is_hello else ROUNDS):
        for side in reversed(sides) if number % 2 else sides:
            times[side].append(sides[side]())

    if not is_hello and not any(shares):
        raise RuntimeError(f"{name} was never probed")
    untraced = times.pop("untraced")
    for side, samples in times.items():
        ratio = Estimate.of([a / b for a, b in zip(samples, untraced, strict=True)])
        print(f"  {name}, {side}, A/B: ratio {ratio}", flush=True)
    report_worst(rig, f"{name}, governed, computed", shares)


def report_worst(rig: Rig, label: str, shares: list[float]) -> None:
    label += f", worst of {len(shares)}, in millionths of the JVM's CPU time"
    rig.bench.report_count(label, round(max(shares) * 1e6), at_most=BUDGET_MILLIONTHS)


def time_from_inside(rig: Rig, uprobes: str, shape: str) -> None:
    result = rig.bench.folder / "stopwatch.txt"
    words = ["-XX:TieredStopAtLevel=1", "Stopwatch", *shape.split(), str(result)]
    timed, computed = [], []
    for _ in range(1 if rig.bench.quick else ROUNDS if uprobes == "multi" else 2):
        cpu_s, table = rig.traced(words, "--uprobes", uprobes)
        timed.append(int(result.read_text()) / 1e9 / cpu_s)
        computed.append(computed_cost_s(table) / cpu_s)
    if not any(timed):
        raise RuntimeError(f"Stopwatch {shape} never noticed a probe")
    report_worst(rig, f"Stopwatch {shape}, {uprobes}, timed by the JVM", timed)
    report_worst(rig, f"Stopwatch {shape}, {uprobes}, computed", computed)


def compare_per_call(rig: Rig) -> None:
    words = ["Loop", "unsafe", str(PER_CALL_OPERATIONS), "1"]
    untraced_s = min(rig.cpu_s(words) for _ in range(3))

    def per_call_us(cpu_s: float) -> float:
        return (cpu_s - untraced_s) / PER_CALL_OPERATIONS * 1e6

    def exact() -> float:
        cpu_s, table = rig.traced(words, "--malloc", "exact")
        counts = [int(calls) for calls in re.findall(r"^  (?:Other|Internal) +(\d+)", table, re.M)]
        if max(counts, default=0) < PER_CALL_OPERATIONS:
            raise RuntimeError(f"exact missed calls: {table}")
        return per_call_us(cpu_s)

    pairs = rig.bench.compare(exact, lambda: per_call_us(rig.under_bpftrace(words)), PER_CALL_PAIRS)
    rig.bench.report_ratio("exact against bpftrace, per call", pairs, "us", at_most=1)


def cover_warm_database(rig: Rig) -> None:
    recording = rig.bench.folder / "warm.jsonl"
    with background(rig.java(["Db", "600000", "pause"]), "warm", signal.SIGKILL) as jvm:
        assert jvm.stdin
        with background([rig.bench.binary, "trace", "-p", str(jvm.pid), "-o", recording]):
            jvm.stdin.write(b"x" * 1000)
            jvm.stdin.flush()
            time.sleep(20)
    coverage = read_events(recording, "jvmsnoop.MallocTag")[-1]["coverage"]
    label = "warm H2 for 20 s, governed, time not covered, in thousandths"
    rig.bench.report_count(label, round(1000 * (1 - coverage)), at_most=10)


def run(bench: Bench) -> None:
    bench.need_root()
    if not shutil.which("bpftrace") or not H2.exists():
        raise Missing("no bpftrace or no H2: 'tools/setup.sh bench' installs them")
    rig = Rig(bench)
    cover_warm_database(rig)
    compare_per_call(rig)
    for name, words in WORKLOADS.items():
        compare_workload(rig, name, words)
    for uprobes, shapes in STOPWATCH_RUNS.items():
        for shape in shapes:
            time_from_inside(rig, uprobes, shape)
