"""One JVM's files and blocks cost no other JVM its counts or its budget."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from harness.memory import (
    OFTEN,
    breakpoints,
    cpu_s,
    last,
    next_totals,
    trapped_share,
    unsafe_tag,
    wait_until_probed,
    watchdog_of,
)
from harness.process import wait_until

pytestmark = pytest.mark.root

BUSY = ("--allocator", "busy=libbusy.so")
REMOTE = "are not counted: it is on FUSE or a network file system"


def jvm_with_library(lab, jdk, library, prefix=()):
    """It has earned its probes."""
    jvm = lab.jvm(jdk, prefix=prefix)
    jvm.send("load", library)
    jvm.send("call Memory spin 1")
    wait_until(lambda: cpu_s(jvm.pid) > 0.5, "the JVM to work")
    jvm.send("call Memory spin 0")
    return jvm


def assert_counted_within_budget(trace, jdk, jvm):
    # With no budget, it is above 0.2.
    assert trapped_share(jvm, 1, 2000) <= 0.05
    trace.wait_for("MallocTag", pid=jvm.pid, tag=unsafe_tag(jdk))


@pytest.mark.parametrize("is_overlaid", [False, True])
def test_a_library_on_fuse_is_not_probed(lab, fixtures, any_jdk, mount, is_overlaid):
    library, prefix = mount.put(fixtures.library("busy")), ()
    if is_overlaid:
        for name in "empty", "merged":
            (lab.folder / name).mkdir()
        overlay = f"mount -t overlay overlay -o lowerdir={mount.path}:{lab.folder}/empty merged"
        prefix = ("unshare", "--mount", "sh", "-ec", f'{overlay}; exec "$@"', "sh")
        library = lab.folder / "merged" / library.name
    jvm = lab.jvm(any_jdk, "-Xint", prefix=prefix)
    jvm.send("load", library)
    trace = lab.trace("-p", jvm.pid, "--malloc", "exact", *BUSY)
    jvm.send("call Memory forty")
    jvm.send("call Memory unsafe 200 24 false")
    events = trace.stop().lines()

    assert f"{library} {REMOTE}" in events.one("Gap", reason="unsupported").detail
    assert not events.of("NamedAllocator", name="busy")
    assert last(events, "MallocTag", tag=unsafe_tag(any_jdk)).allocations >= 200


def test_a_budget_holds_when_the_mount_of_a_known_library_hangs(lab, fixtures, any_jdk, mount):
    library = mount.put(fixtures.library("busy"))
    tenant, healthy = jvm_with_library(lab, any_jdk, library), lab.jvm(any_jdk, "-Xbatch")
    flags = ["--malloc-budget", "2%", *BUSY, *OFTEN]
    trace = lab.trace("-p", tenant.pid, "-p", healthy.pid, *flags, live=True)
    assert REMOTE in trace.wait_for("Gap", pid=tenant.pid, reason="unsupported")[0].detail
    assert breakpoints(tenant.pid, library) == 0
    mount.hang()

    assert_counted_within_budget(trace, any_jdk, healthy)
    assert not trace.stop().lines().of("Gap", pid=healthy.pid, reason="unsupported")


def test_a_budget_holds_when_the_mount_of_a_jdk_hangs(lab, any_jdk, mount):
    remote = mount.put_jdk(any_jdk)
    tenant, healthy = lab.jvm(remote), lab.jvm(any_jdk, "-Xbatch")
    flags = ["--malloc-budget", "2%", *OFTEN]
    trace = lab.trace("-p", tenant.pid, "-p", healthy.pid, *flags, live=True)

    def is_told():
        return any(REMOTE in gap.detail for gap in trace.wait_for("Gap", pid=tenant.pid))

    wait_until(is_told, "the gap about the libjvm")
    assert breakpoints(tenant.pid, remote.libjvm) == 0
    mount.hang()

    assert_counted_within_budget(trace, any_jdk, healthy)


def test_probed_files_are_held_only_by_their_path(lab, fixtures, any_jdk):
    jvm = lab.jvm(any_jdk)
    jvm.send("load", fixtures.library("busy"))
    tracer = lab.trace("-p", jvm.pid, "--malloc", "exact", *BUSY).process

    for pid in tracer.pid, watchdog_of(tracer):
        held = {fd.name: fd.resolve().name for fd in Path(f"/proc/{pid}/fd").iterdir()}
        assert {"libjvm.so", "libbusy.so"} <= set(held.values())
        for fd in (fd for fd, name in held.items() if name.endswith(".so")):
            flags = Path(f"/proc/{pid}/fdinfo/{fd}").read_text().split("flags:")[1].split()[0]
            assert int(flags, 8) & os.O_PATH, held[fd]


def test_a_library_that_cannot_be_read_costs_its_jvm_alone(lab, fixtures, any_jdk, mount):
    library = mount.put(fixtures.library("busy"))
    tenant, healthy = jvm_with_library(lab, any_jdk, library), lab.jvm(any_jdk, "-Xbatch")
    mount.hang()
    flags = ["--malloc-budget", "2%", *BUSY, "--allocator", "local=liballocations.so", *OFTEN]
    trace = lab.trace("-p", tenant.pid, "-p", healthy.pid, *flags, live=True)
    mount.wait_for_request()

    assert_counted_within_budget(trace, any_jdk, healthy)
    [gap] = trace.wait_for("Gap", pid=tenant.pid, reason="unsupported")
    assert str(library) in gap.detail and "does not answer in time" in gap.detail

    # This one waits behind the one that hangs.
    tenant.send("load", fixtures.library("allocations"))
    mount.recover()
    wait_until_probed(tenant, fixtures.library("allocations"))
    assert not trace.stop().lines().of("Gap", pid=healthy.pid, reason="unsupported")


def test_exact_counts_from_ready_on_beside_a_hung_mount(lab, fixtures, any_jdk, mount):
    tenant, healthy = lab.jvm(any_jdk), lab.jvm(any_jdk)
    tenant.send("load", mount.put(fixtures.library("busy")))
    healthy.send("load", fixtures.library("busy"))
    mount.hang()
    trace = lab.trace("-p", tenant.pid, "-p", healthy.pid, "--malloc", "exact", *BUSY)
    healthy.send("call Memory forty")
    events = trace.stop().lines()

    busy = events.one("NamedAllocator", name="busy")
    assert (busy.pid, busy.allocations, busy.coverage) == (healthy.pid, 40, 1)
    assert events.one("Gap", reason="unsupported").pid == tenant.pid


def links_of(pid):
    ids = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            ids.update(re.findall(r"link_id:\s+(\d+)", path.read_text()))
    return ids


def test_probes_stay_while_the_start_waits_for_a_library(lab, fixtures, any_jdk, mount):
    """Blocks that were freed in a pause would look leaked, at a coverage of 100%."""
    jvm = lab.jvm(any_jdk)
    jvm.send("load", mount.put(fixtures.library("busy")))
    mount.hang()
    tracer = lab.start(*lab.trace_command("-p", jvm.pid, "--malloc", "live", "-o", "-"))
    wait_until(lambda: breakpoints(jvm.pid, any_jdk.libjvm), "the first probes")
    watchdog = watchdog_of(tracer)
    placed = wait_until(lambda: links_of(watchdog), "its links")
    tracer.wait_for_output("jvmsnoop: ready")

    assert placed <= links_of(watchdog)


@pytest.mark.kernel_core
def test_a_jvm_keeps_some_live_blocks_whatever_another_takes(lab, any_jdk):
    greedy, modest = lab.jvm(any_jdk), lab.jvm(any_jdk, "-Xint")
    # The classes that its first command loads would take its 128 blocks.
    modest.send("call Memory unsafe 1 24 false")
    flags = ["--malloc", "live", "--live-blocks", "128K", *OFTEN]
    trace = lab.trace("-p", greedy.pid, "-p", modest.pid, *flags, live=True)

    def keep(jvm, count):
        jvm.send(f"call Memory unsafe {count} 24 false")

    def untracked():
        """Each JVM's report has a time of its own."""
        next_totals(trace)
        next_totals(trace)
        return trace.wait_for("MallocTag", pid=modest.pid, tag=unsafe_tag(any_jdk))[-1].untracked

    keep(greedy, 140_000)
    trace.wait_for("Gap", pid=greedy.pid, reason="map-full")
    keep(modest, 20)
    assert untracked() == 0
    keep(modest, 2000)
    refused = untracked()
    assert refused > 0

    greedy.finish()
    trace.wait_for("JvmExit", pid=greedy.pid)
    untracked()
    keep(modest, 2000)
    assert untracked() == refused
