"""Large recordings, and what the benchmarks of the commands that read them have in common."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.bench.framework import Bench, Command, measure
from tools.testbed import Missing, jdks

SIZE = 100_000_000
COPIES = 10
# Small TLABs make many allocation events, so that the recording grows in seconds.
JVM_OPTIONS = ["-XX:+UseG1GC", "-Xmx64m", "-XX:TLABSize=4k", "-XX:-ResizeTLAB"]
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Recordings:
    jfr: Path  # The JDK's tool.
    small: Path
    large: Path  # COPIES of the small one, end to end.


def generate(bench: Bench) -> Recordings:
    major = max(jdks.installed(), default=0)
    if major < 21:
        raise Missing("needs JDK 21 or later, for jfr view: run 'make bench JDKS=all'")
    jdk = jdks.find(major)
    small, large = bench.folder / "small.jfr", bench.folder / "large.jfr"
    program = Path(__file__).with_name("Recorded.java")
    subprocess.run([jdk.java, *JVM_OPTIONS, program, small, str(SIZE)], check=True)
    with open(large, "wb") as output:
        for _ in range(COPIES):
            with open(small, "rb") as source:
                shutil.copyfileobj(source, output)
    print(f"  JDK {major} recorded {small.stat().st_size / 1e6:.1f} MB", flush=True)
    return Recordings(jdk.tool("jfr"), small, large)


def peak_megabytes(command: Command) -> float:
    """A child's peak starts at its parent's, so a new, small interpreter is the parent."""
    words: Command = [sys.executable, "-I", "-S", "-c", PRINT_PEAK_KIB, *command]
    return int(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout) * 1024 / 1e6


def compare_with_jfr(bench: Bench, ours: list[str], theirs: list[str], pairs: int) -> None:
    """Each list is a command's arguments before the file."""
    files = generate(bench)
    command: Command = [bench.binary, *ours]

    def cpu_s(path: Path) -> float:
        return measure([*command, path]).cpu_s

    against = bench.compare(
        lambda: cpu_s(files.small), lambda: measure([files.jfr, *theirs, files.small]).cpu_s, pairs
    )
    bench.report_ratio(f"CPU time, against jfr {' '.join(theirs)}", against, "s", at_most=0.1)

    # Four threads is the most that the default takes on any machine.
    for label, path in (("100 MB", files.small), ("1 GB", files.large)):
        peak = peak_megabytes([*command, "--threads=4", path])
        bench.report_count(f"MB of peak memory at {label}, 4 threads", int(peak) + 1, at_most=64)

    growth = bench.compare(lambda: cpu_s(files.large) / COPIES, lambda: cpu_s(files.small), pairs)
    bench.report_ratio("CPU time per 100 MB, at 1 GB against 100 MB", growth, "s", at_most=1.25)
