"""ps against jcmd, today's way to ask a JVM how it was started."""

import json
import signal
import subprocess

from tools.bench.framework import Bench, Command, background, measure
from tools.testbed.jdks import Jdk

JVMS = 30


def start_jvm(bench: Bench, jdk: Jdk, prefix: Command = ()) -> int:
    """An idle JVM with a Java agent and a native one."""
    fixtures = bench.fixtures
    command = [
        *prefix,
        jdk.java,
        "-Xmx32m",
        f"-javaagent:{fixtures.jar('scripted')}",
        f"-agentpath:{fixtures.library('scripted')}=env,init:0",
        *("-cp", str(fixtures.classes), "App", "serve"),
    ]
    return bench.enter_context(background(command, ready="App: ", stop=signal.SIGTERM)).pid


def against_jcmd(
    bench: Bench, label: str, targets: Command, jvms: int, jcmd: Command, at_most: float | None
) -> None:
    ps: Command = [bench.binary, "ps", *targets]
    lines = subprocess.run([*ps, "--json"], check=True, capture_output=True).stdout.splitlines()
    if [len(json.loads(line)["agents"]) for line in lines] != [2] * jvms:
        raise RuntimeError(f"ps did not list two agents in each of {jvms} JVMs")
    pairs = bench.compare(lambda: measure(ps).wall_s * 1e3, lambda: measure(jcmd).wall_s * 1e3, 20)
    bench.report_ratio(label, pairs, "ms", at_most)


def run(bench: Bench) -> None:
    jdk = bench.jdk()
    pid = str(start_jvm(bench, jdk))
    jcmd: Command = [jdk.tool("jcmd"), pid, "VM.command_line"]
    against_jcmd(bench, f"ps -p on JDK {jdk.major} / jcmd", ["-p", pid], 1, jcmd, 1 / 20)

    stripped = str(start_jvm(bench, jdk.copy(bench.folder / "stripped", stripped=True)))
    against_jcmd(bench, "ps -p on a stripped libjvm / jcmd", ["-p", stripped], 1, jcmd, None)

    cgroup = bench.cgroup()
    for _ in range(JVMS):
        start_jvm(bench, jdk, cgroup.enter())
    against_jcmd(bench, f"ps of {JVMS} JVMs / one jcmd", ["--cgroup", cgroup.path], JVMS, jcmd, 1)
