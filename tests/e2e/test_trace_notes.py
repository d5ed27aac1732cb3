"""The kernel keeps a note of each open call, and only so many for one JVM."""

import pytest

from harness.process import wait_until

pytestmark = pytest.mark.root

NOTES_PER_JVM = 1024


@pytest.mark.kernel_core
def test_a_jvm_with_too_many_open_calls_loses_only_its_own(lab, fixtures, any_jdk):
    modest, greedy = (lab.jvm(any_jdk, "-Xss128m") for _ in range(2))
    trace = lab.trace("-p", f"{modest.pid},{greedy.pid}", "--transforms")
    depths = {modest: 10, greedy: 5000}
    clients = []
    for jvm, depth in depths.items():
        clients.append(jvm.start_attach(fixtures.library("nested_hooks"), str(depth)))
        wait_until(lambda jvm=jvm: jvm.log().where(what="pause"), "the innermost call")
    (lab.folder / "go").touch()
    for client in clients:
        client.wait()
    # With its calls closed, it has room again.
    greedy.attach(fixtures.library("nested_hooks"), "10")
    events = trace.stop().lines()

    gaps = events.of("Gap", reason="map-full")
    assert set(gaps.values("pid")) == {greedy.pid}
    lost = sum(gap.count for gap in gaps if "the result of one" in gap.detail)
    assert lost == depths[greedy] - NOTES_PER_JVM


def test_many_such_jvms_leave_room_for_a_modest_one(lab, fixtures, any_jdk):
    *greedy, modest = jvms = [lab.jvm(any_jdk, "-Xss128m") for _ in range(17)]
    trace = lab.trace("-p", ",".join(str(jvm.pid) for jvm in jvms), "--transforms")
    clients = []
    for jvm in jvms:
        depth = 10 if jvm is modest else NOTES_PER_JVM + 10
        clients.append(jvm.start_attach(fixtures.library("nested_hooks"), str(depth)))
        wait_until(lambda jvm=jvm: jvm.log().where(what="pause"), "the innermost call")
    (lab.folder / "go").touch()
    for client in clients:
        client.wait()

    gaps = trace.stop().lines().of("Gap", reason="map-full")
    assert set(gaps.values("pid")) == {jvm.pid for jvm in greedy}
