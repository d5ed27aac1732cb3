"""While trace lives, a hold-keeper that is killed is replaced."""

import os
import shlex
import signal
from pathlib import Path

import pytest

from harness.process import children_of, process_state, wait_until

pytestmark = pytest.mark.root


@pytest.fixture
def trace(lab, fixtures, any_jdk):
    """The command waits for a line before it starts its JVM."""
    java = lab.java(any_jdk, f"-agentpath:{fixtures.library('scripted')}=env", app=["echo up"])
    trace = lab.trace(command=["sh", "-c", f"echo $$; read -r _; {shlex.join(map(str, java))}"])
    wait_until(lambda: trace.process.stdout, "the command to start")
    return trace


def keeper_of(trace):
    def keepers():
        children = children_of(trace.process.pid)
        return [pid for pid in children if proc(pid, "comm") == "hold-keeper\n"]

    return wait_until(keepers, "a keeper", unless_ended=trace.process)[0]


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def test_later_jvms_start_and_are_held(trace):
    for _ in range(2):
        keeper = keeper_of(trace)
        os.kill(keeper, signal.SIGKILL)
        wait_until(lambda pid=keeper: not process_state(pid), "the keeper to be reaped")
    trace.process.write_line("go")
    assert trace.wait().lines().agents().values("evidence") == ["observed"]
    assert "App: up" in trace.process.stdout


def test_a_call_that_the_dead_keeper_had_taken_goes_on(trace):
    keeper = keeper_of(trace)

    def holds_libjvm():
        return any("libjvm" in os.path.realpath(fd) for fd in Path(f"/proc/{keeper}/fd").iterdir())

    trace.process.suspend()
    trace.process.write_line("go")
    wait_until(lambda: holds_libjvm() or "App: up" in trace.process.stdout, "the JVM to be held")
    os.kill(keeper, signal.SIGKILL)
    trace.process.resume()
    assert "App: up" in trace.wait().process.stdout


def test_the_new_keeper_outlives_trace(trace):
    keeper = keeper_of(trace)
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: keeper_of(trace) != keeper, "a new keeper")
    keeper = keeper_of(trace)
    trace.process.signal(signal.SIGKILL)
    wait_until(lambda: not trace.process.running, "trace to die")
    trace.process.write_line("go")
    wait_until(lambda: "App: up" in trace.process.stdout, "the JVM to start")
    wait_until(lambda: process_state(keeper) in (None, "Z"), "the keeper to end with the command")
