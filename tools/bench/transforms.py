"""What --transforms costs for each class that passes through one agent's class file hook."""

import subprocess
from pathlib import Path

from tools.bench.framework import Bench, Command, background, read_events
from tools.bench.warm_server import worker

CLASSES = 5000


def run(bench: Bench) -> None:
    bench.need_root()
    jdk, recording = bench.jdk(), bench.folder / "events.jsonl"
    source = Path(__file__).with_name("Definer.java")
    subprocess.run([jdk.tool("javac"), "-d", bench.folder, source], check=True)
    agent = f"-javaagent:{bench.fixtures.jar('slow_transformer')}=none:0"
    arguments: Command = [agent, "-XX:+UseSerialGC", "-cp", bench.folder, "Definer"]

    with worker(jdk, bench.folder / "gc.log", arguments) as jvm:
        trace: Command = [bench.binary, "trace", "-p", str(jvm.process.pid), "--malloc", "off"]

        def batch_s(*options: str) -> float:
            with background([*trace, *options, "-o", recording]):
                cpu_s, _ = jvm.batch(str(CLASSES))
            totals = read_events(recording, "jvmsnoop.TransformTotal")
            if options and totals[-1]["classesSeen"] < CLASSES:
                raise RuntimeError("the trace missed classes")
            return cpu_s

        for _ in range(5):
            jvm.batch(str(CLASSES))
        pairs = bench.compare(lambda: batch_s("--transforms"), batch_s, 20)
    bench.report_value("per class", [(a - b) / CLASSES * 1e6 for a, b in pairs], "us")
    bench.report_ratio("defining empty classes", pairs, "s")
