"""report, with all its rules, against the JDK's jfr view gc."""

from tools.bench.framework import Bench
from tools.bench.recordings import compare_with_jfr


def run(bench: Bench) -> None:
    compare_with_jfr(bench, ["report"], ["view", "gc"], pairs=10)
