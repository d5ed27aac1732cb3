"""What one host adds to Prometheus and to the bucket, for the sums in docs/benchmarks.md.

Each JVM has one Java agent and collects once or twice a second. The collector has its defaults.
"""

import contextlib
import http.client
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tools.bench.framework import Bench, Command, background
from tools.testbed.jdks import Jdk

JVMS = 5
# That of the collector's totals, the slowest thing that it writes by itself.
PERIOD_S = 60
# Each is taken to start as large as the first is after a minute, which is too much.
CHUNKS_A_DAY = 24


def scrape(port: int) -> list[str]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode().splitlines(keepends=True)


def chunk_bytes(repository: Path) -> int:
    """By their headers, as a growing file is longer than what will be uploaded."""
    return sum(int.from_bytes(path.read_bytes()[8:16]) for path in repository.glob("*/*"))


def scrape_cpu_ms(port: int, pid: int) -> float:
    # The page is kept for a second. The clock is the process's, as clock_getcpuclockid(3) has it.
    time.sleep(1.1)
    before = time.clock_gettime(~pid << 3 | 2)
    scrape(port)
    return (time.clock_gettime(~pid << 3 | 2) - before) * 1000


@dataclass(frozen=True)
class Host:
    label: str
    repository: Path
    port: int
    pid: int


def start_host(bench: Bench, jdk: Jdk, label: str, *options: str) -> Host:
    cgroup, repository = bench.cgroup(), bench.folder / label
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    places: Command = ["--repository", repository, "--cgroup", cgroup.path, "--jdk", jdk.home]
    collect: Command = [bench.binary, "collect", *places, "--listen", str(port)]
    collector = bench.enter_context(background(collect))
    agent = f"-javaagent:{bench.fixtures.jar('scripted')}"
    java: Command = [jdk.java, "-Xmn8m", "-XX:-UsePerfData", *options, agent, "-cp", bench.folder]
    for _ in range(JVMS):
        command = [*cgroup.enter(), *java, "Steady"]
        bench.enter_context(background(command, "steady", signal.SIGTERM))
    return Host(label, repository, port, collector.pid)


def report_series(bench: Bench, host: Host) -> None:
    lines = scrape(host.port)
    samples = [line for line in lines if not line.startswith("#")]
    of_jvms = sum("jvm_id=" in line for line in samples)
    bench.report_count(f"{host.label}: series of the collector", len(samples) - of_jvms)
    bench.report_count(f"{host.label}: series of a JVM", round(of_jvms / JVMS))
    bench.report_count(f"{host.label}: bytes of a page with {JVMS} JVMs", len("".join(lines)))
    costs = [scrape_cpu_ms(host.port, host.pid) for _ in range(bench.runs(9))]
    bench.report_value(f"{host.label}: the collector's CPU for that page", costs, "ms")


def run(bench: Bench) -> None:
    bench.need_root()
    jdk, source = bench.jdk(), Path(__file__).with_name("Steady.java")
    subprocess.run([jdk.home / "bin/javac", "-d", bench.folder, source], check=True)
    hosts = [
        start_host(bench, jdk, "plain"),
        start_host(bench, jdk, "NMT", "-XX:NativeMemoryTracking=summary"),
    ]
    period_s = 3 if bench.quick else PERIOD_S
    time.sleep(period_s + 2)
    firsts = [chunk_bytes(host.repository) / JVMS for host in hosts]
    time.sleep(period_s)
    lasts = [chunk_bytes(host.repository) / JVMS for host in hosts]
    for host, first, last in zip(hosts, firsts, lasts, strict=True):
        report_series(bench, host)
        bench.report_count(f"{host.label}: bytes of a chunk after a minute", round(first))
        bench.report_count(f"{host.label}: bytes gained in the next", round(last - first))
        daily = (last - first) / period_s * 86400 + first * CHUNKS_A_DAY
        bench.report_count(f"{host.label}: a JVM's kB a day, extrapolated", round(daily / 1000))
