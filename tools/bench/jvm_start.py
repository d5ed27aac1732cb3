"""A hello-world JVM under the probes, against the same JVM without them.

Two copies of one JDK swap roles halfway, as their pages may not be equally fast.
"""

from tools.bench.framework import Bench, Cost, background, measure, read_events
from tools.testbed.cgroup import Cgroup
from tools.testbed.jdks import Jdk

PAIRS = 200


def compare(bench: Bench, probed: Jdk, plain: Jdk) -> list[tuple[Cost, Cost]]:
    watched, unwatched = bench.cgroup(), bench.cgroup()
    recording = bench.folder / "events.jsonl"

    def hello(jdk: Jdk, cgroup: Cgroup) -> Cost:
        with cgroup.joined():
            return measure([jdk.java, "-cp", bench.fixtures.classes, "Hello"])

    with background([*bench.trace(watched, probed), "-o", recording]):
        pairs = bench.compare(
            lambda: hello(probed, watched), lambda: hello(plain, unwatched), PAIRS // 2
        )

    late = {gap["pid"] for gap in read_events(recording, "jvmsnoop.Gap")}
    ended = {event["pid"] for event in read_events(recording, "jvmsnoop.JvmExit")}
    if len(ended - late) < len(pairs):
        raise RuntimeError(f"only {len(ended - late)} of {len(pairs)} JVMs ran under the probes")
    return pairs


def run(bench: Bench) -> None:
    bench.need_root()
    first, second = bench.jdk(), bench.jdk()
    pairs = compare(bench, first, second) + compare(bench, second, first)
    bench.report_ratio("wall time", [(a.wall_s, b.wall_s) for a, b in pairs], "s", at_most=1.02)
    bench.report_ratio("CPU time", [(a.cpu_s, b.cpu_s) for a, b in pairs], "s", at_most=1.02)
