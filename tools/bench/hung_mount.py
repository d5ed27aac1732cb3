"""How soon a healthy JVM's attach is on disk, while other JVMs wait for a mount that hangs."""

import contextlib
import shutil
import signal
import subprocess
import time
from pathlib import Path

from tools.bench.collector import SETTLING_S, collecting, java, stored
from tools.bench.framework import Bench, Command, background

ROUNDS = 10


def run(bench: Bench) -> None:
    bench.need_root()
    jdk, cgroup = bench.jdk(), bench.cgroup()
    source, mount = bench.folder / "source", bench.folder / "mount"
    source.mkdir()
    mount.mkdir()
    jar = mount / Path(shutil.copy(bench.fixtures.jar("scripted"), source)).name
    command = [*cgroup.enter(), *java(bench, jdk, "App", "serve")]
    delays_s = []
    with contextlib.ExitStack() as stack:
        healthy, *victims = (
            stack.enter_context(background(command, "App: ", signal.SIGKILL)).pid
            for _ in range(1 + bench.runs(ROUNDS))
        )
        collector = stack.enter_context(collecting(bench, cgroup, jdk, "repository"))
        time.sleep(SETTLING_S)
        serve: Command = [bench.fixtures.program("hanging_fs"), source, mount]
        stack.callback(subprocess.check_call, ["umount", "--lazy", "--no-canonicalize", mount])
        stack.enter_context(background(serve, "mounted", signal.SIGKILL)).send_signal(
            signal.SIGUSR1
        )
        for done, victim in enumerate(victims):
            # Each round leaves the collector with one more helper that hangs.
            load: Command = ["jattach", str(victim), "load", "instrument", "false", jar]
            client = subprocess.Popen(load, stdout=subprocess.DEVNULL)
            stack.callback(client.kill)
            while not any(
                f'"pid":{victim},' in e
                for e in stored(bench, collector.repository, "AttachListener")
            ):
                time.sleep(0.01)
            start = time.monotonic()
            subprocess.run(["jattach", str(healthy), "properties"], check=True, capture_output=True)
            while (
                sum(f'"pid":{healthy},' in e for e in stored(bench, collector.repository, "Attach"))
                <= done
            ):
                time.sleep(0.01)
            delays_s.append(time.monotonic() - start)
    bench.report_value("from the attach until it can be read", delays_s, "s", at_most=1)
    bench.report_count("the slowest, in ms", round(max(delays_s) * 1000), at_most=1000)
