"""A C build that runs no JVM, beside a collector, against the same build without one.

The collector watches the build's cgroup, as it would a whole host. It also counts the native memory
of an idle JVM there, so that each of its programs in the kernel is attached. Only that JVM runs
during the other side of a pair.
"""

import os
import signal
import time

from tools.bench.framework import Bench, Command, Cost, background, measure
from tools.testbed import CHECKOUT

# A new collector reads and stores its JVM, and the kernel frees an old one's programs. An always-on
# collector does neither, so each side waits that out.
SETTLE_S = 0.4


def run(bench: Bench) -> None:
    bench.need_root()
    cgroup = bench.cgroup()
    objects = [f"{source.stem}.o" for source in (CHECKOUT / "userspace/util").glob("*.c")]
    make: Command = [
        *["make", "--always-make", f"-j{os.cpu_count()}", "-C", str(bench.folder)],
        f"VPATH={CHECKOUT}/userspace/util",
        f"CFLAGS=-O2 -D_GNU_SOURCE -I{CHECKOUT}/userspace",
        *objects,
    ]

    def build() -> Cost:
        time.sleep(SETTLE_S)
        with cgroup.joined():
            return measure(["env", "-u", "MAKEFLAGS", *make])

    def watched_build() -> Cost:
        collect = bench.collect(cgroup, bench.folder / "repository")
        # Only in this mode is a JVM counted before it has used much CPU time.
        with background([*collect, "--malloc", "exact"]):
            return build()

    java: Command = [bench.jdk().java, "-XX:-UsePerfData", "-cp", bench.fixtures.classes]
    with background([*cgroup.enter(), *java, "App", "serve"], ready="App: ", stop=signal.SIGKILL):
        pairs = bench.compare(watched_build, build, 120)
    bench.report_ratio("wall time", [(a.wall_s, b.wall_s) for a, b in pairs], "s", at_most=1.005)
    bench.report_ratio("CPU time", [(a.cpu_s, b.cpu_s) for a, b in pairs], "s", at_most=1.005)
