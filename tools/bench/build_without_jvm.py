"""A C build that runs no JVM, while trace looks for JVMs, against the same build without trace.

trace watches the build's cgroup, so it hears of each mapping of code that the build makes, as it
would on a whole host. It is not running at all during the other side of a pair.
"""

import os

from tools.bench.framework import Bench, Command, Cost, background, measure
from tools.testbed import CHECKOUT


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
        with cgroup.joined():
            return measure(["env", "-u", "MAKEFLAGS", *make])

    def watched_build() -> Cost:
        with background(bench.trace(cgroup)):
            return build()

    pairs = bench.compare(watched_build, build, 200)
    bench.report_ratio("wall time", [(a.wall_s, b.wall_s) for a, b in pairs], "s", at_most=1.01)
    bench.report_ratio("CPU time", [(a.cpu_s, b.cpu_s) for a, b in pairs], "s", at_most=1.01)
