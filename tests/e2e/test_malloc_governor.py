"""The budget, and that no hot probe outlasts a tracer that is stopped, hung or killed."""

import os
import re
import signal
import subprocess

import pytest

from harness.collector import Repository, stop
from harness.memory import (
    OFTEN,
    breakpoints,
    cpu_s,
    last,
    next_totals,
    trapped_share,
    unsafe_tag,
    watchdog_of,
)
from harness.process import process_state, wait_until

pytestmark = pytest.mark.root

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


# At the default, so short a run is armed only once or twice. At 10% it spends all that it may, and
# times 5 to 9%, as a trap's cost drifts from its calibration on a busy machine: hence the room.
@pytest.mark.parametrize(("flags", "limit"), [([], 0.005), (["--malloc-budget", "10%"], 0.15)])
@pytest.mark.parametrize("threads", [1, 8])
def test_a_hot_loop_is_counted_within_the_budget(lab, any_jdk, threads, flags, limit):
    trace, jvm = lab.traced_jvm(any_jdk, "-Xbatch", arguments=[*flags, *OFTEN], live=True)
    assert trapped_share(jvm, threads, 3000) <= limit

    def covered():
        tag = next_totals(trace).one("MallocTag", tag=unsafe_tag(any_jdk))
        return tag.coverage and tag

    # Every arming so far may have been stopped before it was complete.
    jvm.send("call Memory spin", threads)
    tag = wait_until(covered, "some coverage")
    price = re.search(r"at the calibrated ([\d.]+)(\w+) a call", trace.process.stderr)
    assert float(price[1]) * UNITS[price[2]] > 50e-9
    assert tag.allocations > 100 and 0 < tag.coverage < 0.5


def test_a_hot_loop_notices_probes_that_have_no_budget(lab, any_jdk):
    jvm = lab.jvm(any_jdk, "-Xbatch")
    lab.trace("-p", jvm.pid, "--malloc", "exact")

    assert trapped_share(jvm, 1, 1000) > 0.2


@pytest.mark.kernel_core
@pytest.mark.perf_uprobes
def test_perf_event_uprobes_are_taken_from_a_hot_loop_too(lab, any_jdk):
    jvm = lab.jvm(any_jdk)
    jvm.send("call Memory spin 1")
    flags = ["--uprobes", "perf", "--malloc-budget", "20%", *OFTEN]
    trace = lab.trace("-p", jvm.pid, *flags, live=True)
    trace.wait_for("MallocTag", tag=unsafe_tag(any_jdk))

    def totals():
        return next_totals(trace).one("MallocTag", tag=unsafe_tag(any_jdk))

    def standstill():
        first, second = totals(), totals()
        return first.allocations == second.allocations and (first, second)

    first, second = wait_until(standstill, "the count to stand still")
    # On a busy machine, no time may have been covered for certain.
    assert second.coverage < first.coverage or first.coverage == second.coverage == 0
    assert "the JDK's own libraries" in trace.wait_for("Gap", reason="unsupported")[0].detail


@pytest.mark.perf_uprobes
def test_perf_event_uprobes_wait_until_the_jvm_could_pay_for_their_removal(lab, any_jdk):
    jvm = lab.jvm(any_jdk)
    jvm.send("call Memory spin 1")
    flags = ["--uprobes", "perf", "--malloc-budget", "4%", *OFTEN]
    trace = lab.trace("-p", jvm.pid, *flags, live=True)
    trace.wait_for("MallocTag", tag=unsafe_tag(any_jdk))

    assert 0.04 * cpu_s(jvm.pid) > 0.1


def test_the_collector_counts_with_the_privileges_that_it_keeps(lab, any_jdk, cgroup):
    repository = Repository(lab)
    collector = repository.collect(cgroup, jdk=any_jdk)
    jvm = lab.jvm(any_jdk, "-XX:NativeMemoryTracking=summary", prefix=cgroup.enter())
    jvm.send("call Memory spin 1")
    wait_until(lambda: cpu_s(jvm.pid) > 2, "the JVM to work")
    stop(collector)

    events = repository.lines()
    tag = events.one("MallocTag", source="probes", tag=unsafe_tag(any_jdk))
    assert tag.allocations > 100 and tag.coverage < 0.2
    assert events.one("MallocTag", source="nmt", tag="Thread").liveBytes > 0
    assert breakpoints(jvm.pid, any_jdk.libjvm) == 0


@pytest.mark.kernel_core
def test_the_collectors_watchdog_runs_at_real_time_priority(lab, any_jdk, cgroup):
    if subprocess.call(["prlimit", "--rtprio=1:1", "chrt", "--fifo", "1", "true"]):
        pytest.skip("this host allows no real-time priority by a limit")
    collector = Repository(lab).collect(cgroup, jdk=any_jdk)
    lab.jvm(any_jdk, prefix=cgroup.enter()).send("call Memory spin 1")
    watchdog = watchdog_of(collector)

    wait_until(lambda: os.sched_getscheduler(watchdog) == os.SCHED_FIFO, "its priority to rise")
    stop(collector)


def test_a_quiet_jvm_stays_counted(lab, any_jdk):
    jvm = lab.jvm(any_jdk, "-Xint")
    jvm.send("call Memory spin 1")
    wait_until(lambda: cpu_s(jvm.pid) > 1, "the JVM to earn its probes")
    jvm.send("call Memory spin 0")
    trace = lab.trace("-p", jvm.pid, "--malloc-budget", "2%", *OFTEN, live=True)
    wait_until(lambda: "Counting cost" in trace.process.stderr, "the first table")
    jvm.send("call Memory unsafe 200 24 false")

    tag = next_totals(trace).one("MallocTag", tag=unsafe_tag(any_jdk))
    assert (tag.allocations, tag.allocatedBytes) == (200, 4800)


def trace_busy_library(lab, jdk, *flags):
    jvm = lab.jvm(jdk)
    jvm.send("load", lab.fixtures.library("busy"))
    rule = ["--allocator", "busy=libbusy.so"]
    return lab.trace("-p", jvm.pid, *rule, *flags, *OFTEN, live=True), jvm


@pytest.mark.parametrize(("mode", "probes"), [("exact", 40), ("governed", 1)])
@pytest.mark.arm64_core
def test_many_calls_are_governed_at_their_one_stub(lab, fixtures, any_jdk, mode, probes):
    trace, jvm = trace_busy_library(lab, any_jdk, "--malloc", mode, "--malloc-budget", "50%")
    library = fixtures.library("busy")
    wait_until(lambda: breakpoints(jvm.pid, library) == probes, "the library's probes")
    jvm.send("call Memory forty")

    busy = next_totals(trace).one("NamedAllocator", name="busy")
    assert (busy.allocations, busy.allocatedBytes) == (40, 2000)


def test_a_warm_library_does_not_starve_a_file_that_was_hot(lab, any_jdk):
    trace, jvm = trace_busy_library(lab, any_jdk, "--malloc-budget", "5%")

    def unsafe_calls():
        tags = next_totals(trace).of("MallocTag", tag=unsafe_tag(any_jdk))
        return tags[0].allocations if tags else 0

    def is_counted():
        before = unsafe_calls()
        jvm.send("call Memory unsafe 1 24 false")
        return unsafe_calls() > before

    jvm.send("call Memory busy 1 60000")
    wait_until(is_counted, "libjvm's probes")
    jvm.send("call Memory spin 1")
    wait_until(lambda: 1000 < unsafe_calls() == unsafe_calls(), "the hot probes to go")
    jvm.send("call Memory spin 0")

    wait_until(is_counted, "libjvm's probes to come back")
    assert next_totals(trace).one("NamedAllocator", name="busy").allocations > 0


def test_a_young_jvm_is_never_probed(lab, fixtures, any_jdk):
    trace = lab.trace(command=[any_jdk.java, "-cp", fixtures.classes, "Hello"]).wait()

    assert not trace.lines().of("MallocTag") and "Native memory" not in trace.process.stderr


@pytest.fixture
def hot(lab, any_jdk):
    """A trace and its JVM, and a function that says whether the malloc probes are armed."""
    jvm = lab.jvm(any_jdk)
    quiet = lab.trace("-p", jvm.pid, "--malloc", "off")
    agent_probes = breakpoints(jvm.pid, any_jdk.libjvm)
    quiet.stop()
    trace = lab.trace("-p", jvm.pid, "--malloc", "exact", *OFTEN, live=True)
    jvm.send("call Memory spin 1")

    def is_armed():
        return breakpoints(jvm.pid, any_jdk.libjvm) > agent_probes

    assert is_armed()
    return trace, jvm, is_armed


def test_a_stopped_tracer_loses_its_probes_until_it_goes_on(hot, any_jdk):
    trace, _, is_armed = hot
    trace.process.suspend()
    wait_until(lambda: not is_armed(), "the probes to go")
    trace.process.resume()
    wait_until(is_armed, "the probes to come back")

    assert last(trace.stop().lines(), "MallocTag", tag=unsafe_tag(any_jdk)).coverage < 1


def test_a_tracer_that_hangs_on_its_terminal_loses_its_probes(lab, any_jdk):
    jvm = lab.jvm(any_jdk)
    jvm.send("call Memory spin 1")
    os.mkfifo(fifo := lab.folder / "terminal")
    unread = os.open(fifo, os.O_RDWR)
    words = lab.trace_command("-p", jvm.pid, "--malloc", "exact", "--interval", "10ms", "-o", "-")
    tracer = lab.start("sh", "-c", 'exec "$@" > terminal', "-", *words)
    tracer.wait_for_output("jvmsnoop: ready")
    armed = breakpoints(jvm.pid, any_jdk.libjvm)

    wait_until(lambda: breakpoints(jvm.pid, any_jdk.libjvm) < armed, "the probes to go")
    assert process_state(tracer.pid) == "S"
    os.close(unread)


def test_a_killed_tracer_leaves_no_probe_and_no_process(hot, any_jdk):
    trace, jvm, _ = hot
    watchdog = watchdog_of(trace.process)
    trace.stop(signal.SIGKILL, -signal.SIGKILL)

    wait_until(lambda: breakpoints(jvm.pid, any_jdk.libjvm) == 0, "the probes to go")
    wait_until(lambda: process_state(watchdog) in (None, "Z"), "the watchdog to end")
    assert jvm.send("echo alive") == "alive"


def test_a_stopped_watchdog_ends_itself_and_is_replaced(hot, any_jdk):
    trace, _, is_armed = hot
    watchdog = watchdog_of(trace.process)
    trace.process.suspend()
    os.kill(watchdog, signal.SIGSTOP)
    wait_until(lambda: not is_armed(), "the probes to go")
    trace.process.resume()
    wait_until(is_armed, "the probes to come back")

    assert watchdog_of(trace.process) != watchdog
    assert last(trace.stop().lines(), "MallocTag", tag=unsafe_tag(any_jdk)).coverage < 0.9
