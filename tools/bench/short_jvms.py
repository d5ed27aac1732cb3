"""200 short JVMs with an agent each, two at a time, on a JDK that trace has not seen before.

trace watches a cgroup of the benchmark's own. It finds JVMs there as it does on a whole host.
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from tools.bench.framework import Bench, Command, background, read_events


def run(bench: Bench) -> None:
    bench.need_root()
    cgroup = bench.cgroup()
    recording = bench.folder / "events.jsonl"
    agent = f"-agentpath:{bench.fixtures.library('scripted')}=env,init:0"
    java: Command = [bench.jdk().java, agent, "-cp", bench.fixtures.classes, "Hello"]

    def short_jvm(_: int) -> int:
        process = subprocess.Popen(java, stdout=subprocess.DEVNULL)
        if process.wait() != 0:
            raise subprocess.CalledProcessError(process.returncode, java)
        return process.pid

    trace: Command = [*bench.trace(cgroup), "-o", recording]
    with background(trace), cgroup.joined(), ThreadPoolExecutor(2) as pool:
        pids = set(pool.map(short_jvm, range(bench.runs(200))))

    agents = read_events(recording, "jdk.NativeAgent")
    found = {agent["pid"] for agent in agents}
    bench.report_count("JVMs", len(pids))
    bench.report_count("missed, or without their agent", len(pids - found), at_most=0)
    bench.report_count("agents too many", len(agents) - len(found & pids), at_most=0)
    bench.report_count("read from memory", sum(a["evidence"] != "observed" for a in agents))
