"""Allocations by owner: libraries, agents and the proposed API."""

import re
import shutil
from pathlib import Path

import pytest

from harness.container import Container
from harness.events import parse_json_lines
from harness.memory import OFTEN, breakpoints, last, next_totals, wait_until_probed
from harness.page import page_of, size_in
from harness.process import wait_until

pytestmark = pytest.mark.root

LIVE = ("--malloc", "live", *OFTEN)
COUNTS = ("allocations", "allocatedBytes", "liveCount", "liveBytes", "untracked")
MB = 1_000_000


def counts(events, name):
    return tuple(last(events, "NamedAllocator", name=name)[field] for field in COUNTS)


def copy_of(lab, library, name):
    return lab.folder / shutil.copy(lab.fixtures.library(library), lab.folder / name)


def growth_findings(lab, trace):
    findings = parse_json_lines(lab.jvmsnoop("report", "--json", trace.jfr).stdout)
    return findings.one("Finding", rule="native-growth")


@pytest.mark.parametrize("library", ["allocations", "allocations_no_plt"])
@pytest.mark.arm64_core
def test_every_form_is_counted_at_the_librarys_own_calls(lab, fixtures, any_jdk, library):
    jvm = lab.jvm(any_jdk)
    jvm.send("load", fixtures.library(library))
    jvm.send("load", fixtures.library("releases"))
    rules = ["--allocator", "mine=liballocations*.so", "--allocator", "other=*/librel*"]
    trace = lab.trace("-p", jvm.pid, *LIVE, *rules, live=True)

    jvm.send("call Memory everyForm")
    assert counts(next_totals(trace), "mine") == (14, 6338, 10, 4608, 0)
    jvm.send("call Memory freeElsewhere")
    assert counts(next_totals(trace), "mine") == (15, 11338, 10, 4608, 0)
    jvm.send("call Memory tailCall")
    events = trace.stop().recording()

    assert counts(events, "mine") == (16, 12115, 10, 4608, 1)
    mine = last(events, "NamedAllocator", name="mine")
    assert (mine.path, mine.agentId, mine.coverage) == (str(fixtures.library(library)), 0, 1)
    assert not events.of("NamedAllocator", name="other")
    assert "(1 untracked)" in trace.process.stderr


def test_a_later_library_is_picked_up_and_libc_never_is(lab, fixtures, any_jdk):
    jvm = lab.jvm(any_jdk)
    libc = re.search(r"/\S*/libc\.so\.6", Path(f"/proc/{jvm.pid}/maps").read_text())[0]
    rules = ["--allocator", "one=liballocations*", "--allocator", "one=libleaky.so"]
    trace = lab.trace("-p", jvm.pid, "--malloc", "exact", *rules, "--allocator", "c=libc.so*")
    jvm.send("load", fixtures.library("allocations"))
    jvm.attach(fixtures.library("leaky"))
    wait_until_probed(jvm, fixtures.library("allocations"))
    wait_until_probed(jvm, fixtures.library("leaky"))
    jvm.send("call Memory everyForm")
    jvm.attach(fixtures.library("leaky"), "malloc:10:100:1")
    assert breakpoints(jvm.pid, libc) == 0
    events = trace.stop().recording()

    one = events.one("NamedAllocator", name="one")
    assert (one.allocations, one.allocatedBytes, one.liveBytes) == (24, 7338, None)
    assert 0 < one.coverage < 1
    assert "defines malloc" in events.one("Gap", reason="unsupported").detail


def test_a_library_that_is_overwritten_is_probed_no_more(lab, any_jdk):
    library = copy_of(lab, "releases", "libchanged.so")
    jvm = lab.jvm(any_jdk)
    jvm.send("load", library)
    trace = lab.trace("-p", jvm.pid, *LIVE, "--allocator", "x=libchanged.so", live=True)
    assert breakpoints(jvm.pid, library) == 1

    with open(library, "r+b") as file:
        file.write(b"\x7f")
    assert "overwritten" in trace.wait_for("Gap", reason="unsupported").only().detail
    wait_until(lambda: breakpoints(jvm.pid, library) == 0, "the probe to go")


def test_a_library_that_was_copied_up_is_owned_up_to(lab, any_jdk, cgroup):
    container = Container(lab, any_jdk)
    jvm = container.start(prefix=cgroup.enter())
    jvm.send("call Memory deflaters 1 true")
    libzip = container.libjvm.parent.parent / "libzip.so"
    container.outside(libzip).chmod(0o755)
    events = lab.trace("-p", jvm.pid, "--malloc", "exact").stop().lines()

    assert f"{libzip} are not counted" in events.one("Gap", reason="unsupported").detail


@pytest.mark.parametrize("mode", ["exact", "live"])
def test_the_proposed_api_is_counted_by_its_names(lab, fixtures, any_jdk, mode):
    jvm = lab.jvm(any_jdk)
    jvm.send("load", fixtures.library("named_api"))
    trace = lab.trace("-p", jvm.pid, "--malloc", mode)
    jvm.send("call Memory useNamedApi")
    events = trace.stop().recording()

    first, second = [(2, 400, 0), (1, 2000, 0)] if mode == "live" else [(None,) * 3] * 2
    assert counts(events, "com.example.first") == (2, 400, *first)
    assert counts(events, "com.example.second") == (3, 2060, *second)


def three_leaks(lab, fixtures, jdk):
    a, b, c = (copy_of(lab, "leaky", f"lib{name}.so") for name in "abc")
    options = [f"-agentpath:{agent}" for agent in (a, b, c)]
    trace, jvm = lab.traced_jvm(jdk, *options, "-Xint", arguments=LIVE, live=True)
    jvm.send("load", fixtures.library("allocations"))
    # A JVM that fell idle before its probes came would have no totals.
    wait_until_probed(jvm, a)
    # The first Deflater loads libzip, whose probes then follow.
    wait_until(
        lambda: (
            jvm.send("call Memory deflaters 1 true")
            and next_totals(trace).of("NamedAllocator", name="java.util.zip")
        ),
        "libzip's probes",
    )
    deflated = 0
    for _ in range(8):
        jvm.attach(a, "malloc:4000:1000:1")
        jvm.attach(b, "jvmti:3000:1000:1")
        jvm.attach(c, "malloc:1000:1000:0")
        jvm.attach(c, "jvmti:1000:1000:0")
        before = int(jvm.send("call Memory heapInUse"))
        jvm.send("call Memory deflaters 20 false")
        deflated += int(jvm.send("call Memory heapInUse")) - before
        totals = next_totals(trace)
    jvm.finish()

    owners = {event.name: event for event in totals.of("NamedAllocator")}
    assert (owners["liba.so"].agentId, owners["liba.so"].liveBytes) == (1, 32 * MB)
    assert (owners["libb.so"].agentId, owners["libb.so"].liveBytes) == (2, 24 * MB)
    assert (owners["libc.so"].allocatedBytes, owners["libc.so"].liveBytes) == (16 * MB, 0)
    assert owners["java.util.zip"].liveBytes == pytest.approx(deflated, rel=0.05)
    return trace


def test_three_leaks_have_three_owners(lab, fixtures, jdk):
    trace = three_leaks(lab, fixtures, jdk)

    finding = growth_findings(lab, trace)
    named = re.findall(r"lib[abc]\.so|java\.util\.zip", finding.summary)
    assert finding.severity == "warning", finding
    assert set(named) == {"java.util.zip", "liba.so", "libb.so"}, finding.summary
    rows = page_of(lab, trace.jfr).all(".owner")
    assert any("java.util.zip" in row.text for row in rows) and len(rows) >= 3
    # Each row's line is as high as its bytes, on the scale of the first.
    peaks = [size_in(row.one("title").text) for row in rows]
    for row, peak in zip(rows, peaks, strict=True):
        top = min(map(float, re.findall(r",(\S+)", row.one("polyline").attributes["points"])))
        assert (30 - top) / 28 == pytest.approx(peak / peaks[0], abs=0.02)
    assert re.search(r"\n  liba.so +32000 +30.5MiB +\S+ +32000 +30.5MiB", trace.process.stderr)


def test_jvmti_allocate_is_found_without_symbols(lab, fixtures, stripped_jdk):
    jvm = lab.jvm(stripped_jdk)
    trace = lab.trace("-p", jvm.pid, "--malloc", "live")
    jvm.attach(fixtures.library("leaky"), "jvmti:100:1000:4")

    assert counts(trace.stop().lines(), "libleaky.so") == (100, 100_000, 25, 25_000, 0)


def test_what_is_freed_is_no_leak(lab, fixtures, any_jdk):
    agent = fixtures.library("leaky")
    trace, jvm = lab.traced_jvm(any_jdk, f"-agentpath:{agent}", arguments=LIVE, live=True)
    wait_until_probed(jvm, agent)
    next_totals(trace)
    jvm.attach(agent, "malloc:125000:4000:100")
    for _ in range(3):
        totals = next_totals(trace)
    jvm.finish()

    assert counts(totals, "libleaky.so") == (125_000, 500 * MB, 1250, 5 * MB, 0)
    # Resident memory did grow, so the verdict is not ok. But nobody is accused.
    growth = growth_findings(lab, trace)
    assert "libleaky" not in growth.summary and growth.site is None, growth
    # On a slow machine the blocks are held long enough to be growth, while they are.
    assert growth.severity != "warning" or "and then stopped" in growth.summary, growth
    # The blocks that stay keep glibc from giving the rest back.
    unaccounted = re.findall(r"accounts for \+([\d.]+)MiB", trace.process.stderr)
    assert float(unaccounted[-1]) > 400
