"""The collector's cost with 50 idle JVMs, under 10,000 events a second, and after 2,000 JVMs.

Its memory is its resident set, the private pages of its children, and its BPF maps as the kernel
accounts for them. Its CPU time is that of all its threads and children, ended helpers included.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.bench.framework import Bench, Command, background
from tools.bench.tracer_start import cpu_s, family
from tools.testbed.cgroup import Cgroup
from tools.testbed.jdks import Jdk

SMALL_JVM = ["-Xmx16m", "-Xint", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
# Longer than the collector takes to store and judge what it has seen.
SETTLING_S = 3


@dataclass(frozen=True)
class Collector:
    pid: int
    repository: Path

    def _descriptors(self) -> list[str]:
        texts = []
        for path in Path(f"/proc/{self.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                texts.append(path.read_text())
        return texts

    def _maps(self) -> dict[str, str]:
        found = ((re.search(r"^map_id:\s*(\d+)", text, re.M), text) for text in self._descriptors())
        return {match[1]: text for match, text in found if match}

    def descriptor_count(self) -> int:
        return len(self._descriptors())

    def memory_kb(self) -> int:
        resident = re.findall(r"^Rss:\s*(\d+)", self._read("smaps_rollup"), re.M)
        maps = re.findall(r"^memlock:\s*(\d+)", "".join(self._maps().values()), re.M)
        for child in family(self.pid)[1:]:
            with contextlib.suppress(OSError):
                rollup = Path(f"/proc/{child}/smaps_rollup").read_text()
                resident += re.findall(r"^Private_(?:Clean|Dirty):\s*(\d+)", rollup, re.M)
        return (sum(map(int, resident)) * 1024 + sum(map(int, maps))) // 1000

    def map_entries(self) -> int:
        """In hash maps, of the types 1, 5, 9 and 10: an array's entries always exist."""
        hashes = [n for n, t in self._maps().items() if re.search(r"map_type:\s*(1|5|9|10)\n", t)]
        dumps = (["/usr/sbin/bpftool", "-j", "map", "dump", "id", number] for number in hashes)
        return sum(len(json.loads(subprocess.check_output(dump))) for dump in dumps)

    def cpu_s(self) -> float:
        ended_ticks = self._read("stat").rpartition(")")[2].split()[13:15]
        ended_s = sum(map(int, ended_ticks)) / os.sysconf("SC_CLK_TCK")
        return ended_s + sum(map(cpu_s, family(self.pid)))

    def disk_bytes(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self.repository.rglob("*"))

    def _read(self, name: str) -> str:
        return Path(f"/proc/{self.pid}/{name}").read_text()


@contextlib.contextmanager
def collecting(bench: Bench, cgroup: Cgroup, jdk: Jdk, name: str) -> Iterator[Collector]:
    repository = bench.folder / name
    places: Command = ["--repository", repository, "--cgroup", cgroup.path, "--jdk", jdk.home]
    with background([bench.binary, "collect", *places]) as process:
        yield Collector(process.pid, repository)


def stored(bench: Bench, repository: Path, kinds: str) -> list[str]:
    command: Command = [bench.binary, "print", "--json", "--events", kinds, repository]
    return subprocess.check_output(command, text=True).splitlines()


def java(bench: Bench, jdk: Jdk, *main: str) -> Command:
    agent = f"-agentpath:{bench.fixtures.library('scripted')}=env,init:0"
    return [jdk.java, *SMALL_JVM, agent, "-cp", bench.fixtures.classes, *main]


def idle(bench: Bench, jdk: Jdk) -> None:
    cgroup = bench.cgroup()
    with collecting(bench, cgroup, jdk, "idle") as collector, contextlib.ExitStack() as jvms:
        for _ in range(bench.runs(50)):
            command = [*cgroup.enter(), *java(bench, jdk, "App", "serve")]
            jvms.enter_context(background(command, ready="App: ", stop=signal.SIGKILL))
        time.sleep(SETTLING_S)
        disk_bytes, before_s, start = collector.disk_bytes(), collector.cpu_s(), time.monotonic()
        # One whole period of the slowest thing that it does by itself, which is the totals.
        time.sleep(5 if bench.quick else 60)
        share = (collector.cpu_s() - before_s) / (time.monotonic() - start)
        bench.report_count("idle JVMs", len(cgroup.pids()))
        bench.report_count("CPU, in millionths of a core", round(share * 10**6), at_most=500)
        bench.report_count("memory with BPF maps, kB", collector.memory_kb(), at_most=32_000)
        bench.report_count("disk, kB", disk_bytes // 1000)
        bench.report_count("its growth, kB", (collector.disk_bytes() - disk_bytes) // 1000)


def busy(bench: Bench, jdk: Jdk) -> None:
    """Each env gives two events. The JVM slows down with each until a collection frees them."""
    cgroup, rounds, envs = bench.cgroup(), 4, 250
    steps = ",".join([f"churn:{envs},sleep:5"] * rounds)
    command = [*cgroup.enter(), *java(bench, jdk, "App", "serve")]
    attaches = bench.runs(200)
    with (
        collecting(bench, cgroup, jdk, "busy") as collector,
        background(command, ready="App: ", stop=signal.SIGTERM) as jvm,
    ):
        library = bench.fixtures.library("scripted")
        before_s, start = collector.cpu_s(), time.monotonic()
        for _ in range(attaches):
            attach: Command = ["jattach", str(jvm.pid), "load", library, "true", steps]
            subprocess.run(attach, check=True, stdout=subprocess.DEVNULL)
            assert jvm.stdin
            jvm.stdin.write(b"gc\n")
            jvm.stdin.flush()
        wall_s, before_s = time.monotonic() - start, collector.cpu_s() - before_s
    made = 2 * attaches * rounds * envs
    lines = stored(bench, collector.repository, "EnvCreate,EnvDispose")
    bench.report_count("events a second", round(made / wall_s))
    bench.report_count("short of 10,000", max(10_000 - round(made / wall_s), 0), at_most=0)
    # One more env is that of the JVM's start.
    bench.report_count(f"lost or doubled, of {made}", abs(made + 1 - len(lines)), at_most=0)
    bench.report_count("the collector's CPU per event, ns", round(before_s / made * 10**9))


def churn(bench: Bench, jdk: Jdk) -> None:
    cgroup, command = bench.cgroup(), java(bench, jdk, "Hello")
    counts = (20, 180) if bench.quick else (200, 1800)
    readings = []

    def short_jvm(_: int) -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    with collecting(bench, cgroup, jdk, "churn") as collector:
        for count in counts:
            with cgroup.joined(), ThreadPoolExecutor(2) as pool:
                list(pool.map(short_jvm, range(count)))
            time.sleep(SETTLING_S)
            readings.append(
                (collector.memory_kb(), collector.descriptor_count(), collector.map_entries())
            )
    exits = len(stored(bench, collector.repository, "JvmExit"))
    bench.report_count(f"JVMs missed, of {sum(counts)}", sum(counts) - exits, at_most=0)
    # The heap's top moves by whole pages and with the largest burst, even where nothing leaks.
    allowed = {"memory, kB": readings[0][0] // 50, "descriptors": 0, "map entries": 0}
    for (name, slack), before, after in zip(allowed.items(), *readings, strict=True):
        bench.report_count(f"{name} after {counts[0]}", before)
        bench.report_count(f"{name} after {sum(counts)}", after, at_most=before + slack)


def run(bench: Bench) -> None:
    bench.need_root()
    jdk = bench.jdk()
    for part in (idle, busy, churn):
        part(bench, jdk)
