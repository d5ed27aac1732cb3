"""A step of the wall clock, as jvmsnoop alone sees it: the machine's clock is never set."""

import os
import re

import pytest

pytestmark = pytest.mark.root


def test_each_step_is_a_gap_of_each_jvm_even_if_nothing_else_happens(lab, any_jdk):
    offset, fifo = lab.folder / "offset", lab.folder / "set"
    os.mkfifo(fifo)
    shim = lab.fixtures.library("stepped_clock")
    env = {"LD_PRELOAD": shim, "CLOCK_OFFSET": offset, "CLOCK_SET": fifo}
    jvms = [lab.jvm(any_jdk) for _ in range(2)]
    trace = lab.trace("-p", jvms[0].pid, "-p", jvms[1].pid, "--malloc", "off", env=env, live=True)
    trace.wait_for("JVMInformation", count=2)

    for steps, seconds in enumerate((3600, -60), start=1):
        (lab.folder / "next").symlink_to(str(seconds))
        (lab.folder / "next").rename(offset)
        fifo.write_text("x")
        trace.wait_for("Gap", count=2 * steps, reason="clock-step")
    jvms[0].attach(lab.fixtures.library("scripted"), "env")
    trace.wait_for("AgentStartup")

    events = trace.stop().recording()
    for jvm in jvms:
        gaps = events.of("Gap", reason="clock-step", pid=jvm.pid)
        assert gaps.values("sparesAgents") == [True, True]
        said = [re.search(r"set (\w+) by ([\d.]+) s", gap.detail) for gap in gaps]
        assert {way[1]: round(float(way[2])) for way in said} == {"forward": 3600, "back": 3660}
    assert events.one("NativeAgent").evidence == "observed"
