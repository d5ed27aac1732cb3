"""What trace needs to get ready on one JVM, against bpftrace, and how soon it exits.

bpftrace gets a counter at the entry of each function that trace has agent probes in. That is less
than trace does, which also probes inside them and reads the JVM's memory.
"""

import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tools.bench.framework import READY, Bench, Command, background
from tools.testbed import Missing

FUNCTIONS = (
    "_ZN2os8dll_loadE",
    "_ZN2os10dll_unloadE",
    "_ZN2os19find_agent_function",
    "_ZN7Threads21create_vm_init_agents",
    "_ZN7Threads24create_vm_init_libraries",
    "_ZN7Threads18shutdown_vm_agents",
    "_ZN10JvmtiAgent4loadE",
    "_ZN10JvmtiAgent6unloadE",
    "_ZN11JvmtiExport18load_agent_library",
    "_ZN11JvmtiExport19post_vm_initialized",
    "_ZN12JvmtiEnvBaseC2Ei",
    "_ZN8JvmtiEnv18DisposeEnvironment",
)


@dataclass(frozen=True)
class Footprint:
    cpu_s: float
    peak_mb: float
    exit_s: float


def family(pid: int) -> list[int]:
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def cpu_s(pid: int) -> float:
    """The clock id is what clock_getcpuclockid would give."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mb(pid: int) -> float:
    """A file-helper shares its parent's memory, and so reports that same peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    found = re.search(r"VmHWM:\s*(\d+)", status)
    return int(found[1]) / 1024 if found and not status.startswith("Name:\tfile-helper") else 0


def footprint(command: Command, ready: str) -> Footprint:
    with background(command, ready) as tracer:
        pids = family(tracer.pid)
        cpu, peak = sum(map(cpu_s, pids)), sum(map(peak_mb, pids))
        stopping = time.perf_counter()
    return Footprint(cpu, peak, time.perf_counter() - stopping)


def bpftrace_program(libjvm: Path) -> str:
    table = subprocess.check_output(["nm", "--just-symbols", libjvm], text=True).split()
    symbols = [name for name in table if name.startswith(FUNCTIONS) and "." not in name]
    probes = ", ".join(f"uprobe:{libjvm}:{symbol}" for symbol in symbols)
    # bpftrace prints nothing of a program's until every probe is attached.
    return f'{probes} {{ @calls = count(); }} interval:ms:10 {{ printf("armed\\n"); }}'


def run(bench: Bench) -> None:
    bench.need_root()
    if not shutil.which("bpftrace"):
        raise Missing("no bpftrace: 'tools/setup.sh bench' installs it")
    jdk = bench.jdk()
    java: Command = [jdk.java, "-cp", bench.fixtures.classes, "App", "serve"]
    pid = str(bench.enter_context(background(java, "App: ")).pid)
    ours: Command = [bench.binary, "trace", "-p", pid, "-o", bench.folder / "out.jfr"]
    theirs = ["bpftrace", "-B", "line", "-p", pid, "-e", bpftrace_program(jdk.libjvm)]

    pairs = bench.compare(lambda: footprint(ours, READY), lambda: footprint(theirs, "armed\n"), 20)
    bench.report_ratio("CPU time", [(a.cpu_s, b.cpu_s) for a, b in pairs], "s", at_most=1 / 3)
    bench.report_ratio("memory", [(a.peak_mb, b.peak_mb) for a, b in pairs], "MB", at_most=1 / 4)
    bench.report_value("exit", [a.exit_s for a, _ in pairs], "s", at_most=0.3)
    bench.report_value("bpftrace's exit", [b.exit_s for _, b in pairs], "s")
