"""print --json against the JDK's jfr, both with 5 frames a stack trace. It takes 15 minutes."""

from tools.bench.framework import Bench
from tools.bench.recordings import compare_with_jfr


def run(bench: Bench) -> None:
    compare_with_jfr(bench, ["print", "--json"], ["print", "--json"], pairs=6)
