"""Who leaks native memory: the search of the default mode, and the stacks of --malloc live.

Most tests give the search ten times the default budget, which only makes its bursts come sooner.
test_leak_attribution.py has the whole table at the default.
"""

import re

import pytest

from harness import leaks
from harness.collector import Repository, stop
from harness.events import jfr_tool
from harness.findings import finding
from harness.leaks import (
    JEMALLOC,
    blamed,
    has_grown,
    last_sites,
    live_lines,
    methods,
    share_of,
    wait_for_search,
)
from harness.page import figures, page_of, size_in
from harness.process import wait_until
from tools.testbed import CHECKOUT

pytestmark = pytest.mark.root
SOONER = ["--malloc-budget", "5%"]
CHURNED = {"leak": "malloc:1024", "churn": "malloc:1024", "rate": 4000, "window": 1000}


def line_of(source, text):
    lines = (CHECKOUT / "tests/fixtures/leaks" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def is_found(events):
    return leaks.is_blamed(events, "leak", "forgetful", "newChunk")


def search(lab, jvm, *arguments, until=lambda events: is_found(events) and has_grown(events)):
    trace = lab.trace("-p", jvm.pid, *arguments, live=True)
    wait_for_search(live_lines(trace), jvm, until)
    trace.stop()
    return trace, trace.lines(), finding(lab, trace, "native-growth")


def test_the_default_mode_names_the_line_that_never_closes_its_stream(lab, any_jdk):
    jvm = leaks.start(lab, any_jdk, "Streams", "gzip", rate=120)

    trace, events, found = search(lab, jvm)

    assert found.severity == "warning"
    assert f"Streams.forgetful:{line_of('Streams.java', 'UNCLOSED.add')}" in found.summary
    assert "java.util.zip" in found.summary
    assert "areful:" not in found.summary
    assert share_of("forgetful", blamed(events)) >= 0.9
    assert events.of("LeakSearch")[-1].cost < leaks.cpu_s(jvm.pid) * 0.005 * 10**9
    assert "forgetful" in jfr_tool(any_jdk, "print", "--stack-depth", "64", trace.jfr)
    page = page_of(lab, trace.jfr)
    lead = page.all(".finding")[0]
    assert "leak" in page.one("h1").text and lead.all(".plot")
    assert figures(lead)["Allocated through"] == "java.util.zip"
    assert f"Streams.forgetful:{line_of('Streams.java', 'UNCLOSED.add')}" in lead.one("code").text
    assert 16 << 20 < size_in(figures(lead)["By how much"]) < events.of("ResidentMemory")[-1].total
    collapsed = lab.jvmsnoop("print", "--collapsed", trace.jfr).stdout
    assert re.search(
        r"Streams\.main[^;]*;Streams\.forgetful[^;]*;Streams\.open.* \d+$", collapsed, re.M
    )


def test_a_leak_beside_identical_churn_on_each_jdk(lab, stripped_jdk):
    jvm = leaks.start(
        lab, stripped_jdk, **CHURNED | {"leak": "unsafe:1024", "churn": "unsafe:1024"}
    )

    _, events, _ = search(lab, jvm, *SOONER, until=is_found)

    assert share_of("leak", blamed(events)) >= 0.9
    assert events.of("LeakSearch")[-1].missed is None


@pytest.mark.parametrize(
    ("kind", "function", "env"),
    [
        ("array:1024", "Java_Leak_newArray", {}),
        ("map:200", "Java_Leak_newMap", JEMALLOC),
        ("mmap:4096", "Java_Leak_mmap", {}),
    ],
)
def test_a_deleted_library_that_no_flag_names(lab, any_jdk, kind, function, env):
    jvm = leaks.start(lab, any_jdk, env=env, leak=kind, churn=kind, rate=3000, ratio=10)

    _, events, found = search(lab, jvm, *SOONER)

    assert share_of("leak", blamed(events)) >= 0.9
    assert {site.allocator for site in blamed(events) if "leak" in methods(site)} == {jvm.library}
    assert f"{function} ({jvm.library})" in found.summary
    assert "Leak.leak:" in found.summary
    assert found.summary.startswith("Other") == (kind.startswith("mmap") or bool(env))


@pytest.mark.parametrize(
    ("kind", "rate", "words"),
    [("zstd", 12, ["libzstd"]), ("netty", 150, ["pool"])],
)
def test_real_libraries(lab, any_jdk, kind, rate, words):
    options = ["-Dio.netty.allocator.maxOrder=6", "-XX:MaxDirectMemorySize=4g"]
    jvm = leaks.start(lab, any_jdk, "Streams", kind, options=options, rate=rate, ratio=4)

    _, events, found = search(lab, jvm, *SOONER)

    for word in words:
        assert word in found.summary, found
    if kind == "zstd":
        assert share_of("forgetful", blamed(events)) >= 0.9
    else:
        assert share_of("newChunk", blamed(events)) >= 0.9


def test_the_collector_names_who_keeps_direct_buffers(lab, any_jdk, cgroup):
    repository = Repository(lab)
    collector = repository.collect(cgroup, *SOONER, jdk=any_jdk)
    options = ["-XX:MaxDirectMemorySize=4g"]
    jvm = leaks.start(
        lab, any_jdk, prefix=cgroup.enter(), options=options, leak="direct:16384", rate=250
    )

    def is_named(events):
        return any("Leak.leak:" in (event.site or "") for event in events.of("Finding"))

    events = wait_for_search(lambda: repository.lines(status=None), jvm, is_named)
    stop(collector)

    assert "Leak.leak:" in collector.stderr
    assert "irect buffers" in events.of("Finding", rule="native-growth")[-1].summary
    assert share_of("allocateDirect", blamed(repository.lines())) >= 0.9


def test_churn_is_not_accused_of_growth_that_no_allocator_sees(lab, any_jdk):
    jvm = leaks.start(lab, any_jdk, **CHURNED | {"leak": "pool:1024"})

    def has_searched(events):
        return has_grown(events) and any(event.bursts >= 5 for event in events.of("LeakSearch"))

    _, events, found = search(lab, jvm, *SOONER, until=has_searched)

    assert not [e for e in events.of("AllocationSite") if e.bursts and e.bursts >= 2]
    assert share_of("Java_Leak_takeFromPool", last_sites(events, "first-touch")) >= 0.9
    assert re.search("hint.*first touched by Java_Leak_takeFromPool", found.summary)
    assert "churn" not in found.summary


def test_churn_without_growth_starts_no_search(lab, any_jdk):
    jvm = leaks.start(
        lab, any_jdk, options=["-XX:TieredStopAtLevel=1"], **CHURNED | {"leak": "none"}
    )
    trace = lab.trace("-p", jvm.pid, "--interval", "1s", *SOONER, live=True)

    wait_until(lambda: len(set(live_lines(trace)().of("MallocTag").values("startTime"))) > 6, "6 s")

    assert not trace.stop().lines().of("LeakSearch")


@pytest.mark.perf_uprobes
@pytest.mark.kernel_core
def test_without_uprobe_multi_only_first_touches_are_sampled(lab, any_jdk):
    # Before Linux 6.7 a reading costs by the address space, and under emulation most of its budget.
    small = ["-Xmx32m", "-XX:CompressedClassSpaceSize=16m", "-XX:ReservedCodeCacheSize=16m"]
    env = {"MALLOC_ARENA_MAX": "2"}
    jvm = leaks.start(lab, any_jdk, options=small, env=env, leak="pool:4096", rate=1000)

    _, events, _ = search(
        lab, jvm, "--uprobes", "perf", *SOONER, until=lambda e: last_sites(e, "first-touch")
    )

    assert share_of("Java_Leak_takeFromPool", last_sites(events, "first-touch")) >= 0.9
    assert "only page faults" in events.of("LeakSearch")[-1].detail


@pytest.mark.parametrize(
    ("kind", "function"),
    [("array:1024", "newArray"), ("map:200", "newMap"), ("mmap:4096", "mmap")],
)
@pytest.mark.arm64_core
def test_live_gives_each_block_that_stays_a_stack(lab, any_jdk, kind, function):
    jvm = leaks.start(lab, any_jdk, leak=kind, churn=kind, rate=500, ratio=4)
    trace = lab.trace("-p", jvm.pid, "--malloc", "live", "--interval", "1s", live=True)
    for gap in trace.wait_for("Gap"):
        if gap.detail.startswith("with perf-event uprobes") and jvm.library in gap.detail:
            pytest.skip(gap.detail)
    wait_until(
        lambda: len(live_lines(trace)().of("NamedAllocator", name=jvm.library)) > 2, "totals"
    )
    jvm.process.suspend()

    events = trace.stop().lines()

    sites = last_sites(events, "all").where(allocator=jvm.library)
    last = events.of("NamedAllocator")[-1].startTime
    totals = events.of("NamedAllocator", startTime=last)
    ours = [total for total in totals if total.name == jvm.library or "libstdc++" in total.name]
    assert sum(sites.values("liveBytes")) == sum(total.liveBytes for total in ours) > 0
    # The JVM was stopped within one call, whose few blocks may be the churn's.
    assert sum(site.liveCount for site in sites if "leak" not in methods(site)) <= 9
    assert share_of(f"Java_Leak_{function}", sites) == 1
    # Some calls are untracked while one library has its probes and the other not yet.
    for total in ours:
        assert total.untracked <= events.of("NamedAllocator", name=total.name)[0].untracked + 9
    assert not events.losses().where(reason="unsupported")


@pytest.mark.parametrize("mode", ["governed", "live"])
@pytest.mark.parametrize("how", ["malloc", "jvmti"])
def test_an_agents_leak_is_on_its_bill(lab, fixtures, any_jdk, mode, how):
    agent = fixtures.library("leaky")
    jvm = leaks.start(lab, any_jdk, leak="none")
    trace = lab.trace("-p", jvm.pid, "--malloc", mode, "--interval", "1s", *SOONER, live=True)

    def leak_some_more():
        for _ in range(10):
            jvm.attach(agent, f"{how}:200:1000:2")
        return live_lines(trace)()

    def agents_sites(events):
        sites = blamed(events) if mode == "governed" else last_sites(events, "all")
        return [site for site in sites if "Agent_OnAttach" in methods(site)]

    events = wait_for_search(leak_some_more, jvm, agents_sites)

    agent_id = trace.stop().lines().one("NativeAgent").agentId
    assert {(s.allocator, s.agentId) for s in agents_sites(events)} == {("libleaky.so", agent_id)}
