"""The rules about resident memory, on real leaks and in the default mode."""

import re
import shutil
import signal
import time
from datetime import datetime
from pathlib import Path

from harness.collector import Repository
from harness.events import parse_json_lines
from harness.findings import finding
from harness.page import figures, page_of
from harness.process import wait_until
from harness.prometheus import Endpoint

MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}
# How many a second, for up to 4 MiB, and how the finding begins.
LEAKS = {
    "malloc": (256, r"malloc memory (in use|\(in use or freed\)) grew steadily"),
    "mmap": (16, r"Other anonymous mappings grew steadily"),
    "direct": (16, r"Direct buffers grew steadily from \S+ to \S+ \(\d+ to \d+ buffers\)"),
    "threads": (60, r"Thread stacks grew steadily from \S+ to \S+ \(\d+ to \d{3,} threads\)"),
    "classes": (300, r"Metaspace grew steadily from \S+ to \S+ \(\d+ to \d{4,} classes\)"),
}
# Breakdowns are at least a second apart.
READINGS = 15


def start(lab, jdk, *options, prefix=()):
    """Its library is gone from the disk, as one that was unpacked from a jar."""
    options = ["-XX:+UsePerfData", "-XX:+PerfDisableSharedMem", "-Xmx512m", *options]
    jvm = lab.jvm(jdk, *options, prefix=prefix)
    library = Path(shutil.copy(lab.fixtures.library("growing"), lab.folder / f"{jvm.pid}.so"))
    jvm.send("load", library)
    library.unlink()
    return jvm


def leak(jvm, kind, rate=None):
    jvm.send("call", "Growing", "leak", kind, rate or LEAKS[kind][0])


def wait_for_readings(trace, jvm, count):
    """For that many more."""
    seen = len(trace.wait_for("ResidentMemory", pid=jvm.pid))
    return trace.wait_for("ResidentMemory", seen + count, pid=jvm.pid)


def has_flickered(trace):
    return trace.wait_for("ResidentMemory")[-1].other >= 4 * MIB


def size_after(words, text):
    found = re.search(rf"{words} \+?([\d.]+)(\w+)", text)
    assert found, text
    return float(found[1]) * UNITS[found[2]]


def resident_size(jvm):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{jvm.pid}/status").read_text())[1]) << 10


def test_each_leak_is_named_and_healthy_growth_is_no_warning(lab, any_jdk, cgroup):
    """All at once, as each takes a quarter of a minute."""
    jvms = {kind: start(lab, any_jdk, prefix=cgroup.enter()) for kind in [*LEAKS, "heap"]}
    server = start(lab, any_jdk, "-XX:TieredStopAtLevel=4", prefix=cgroup.enter())
    trace = lab.trace("--cgroup", cgroup.path, live=True)
    for jvm in [*jvms.values(), server]:
        trace.wait_for("ResidentMemory", pid=jvm.pid)
    server.send("call", "Growing", "serve")
    for kind, jvm in jvms.items():
        leak(jvm, kind, 256 if kind == "heap" else None)
    for kind in LEAKS:
        trace.wait_for("ResidentMemory", READINGS + 1, pid=jvms[kind].pid)
    lines = trace.stop().lines()

    for kind, (_, pattern) in LEAKS.items():
        found = lines.one("Finding", rule="native-growth", pid=jvms[kind].pid)
        assert (found.severity, found.count) == ("warning", 1), found
        assert re.match(pattern, found.summary), found
    for jvm in server, jvms["heap"]:
        readings = lines.of("ResidentMemory", pid=jvm.pid)
        assert readings[-1].total - readings[0].total > 32 * MIB
        for rule in "native-growth", "memory-limit", "malloc-retention":
            assert lines.one("Finding", rule=rule, pid=jvm.pid).severity != "warning"
    assert "ResidentMemory" not in trace.process.stderr
    assert "Thread stacks  " in trace.process.stderr


def test_a_leak_that_begins_halfway_is_dated_and_its_limit_forecast(lab, any_jdk, memory_cgroup):
    limit, rate = 1024 * MIB, 4 * MIB
    jvm = start(lab, any_jdk, prefix=memory_cgroup.limit(limit).enter())
    trace = lab.trace("-p", jvm.pid, live=True)
    # In the first half, memory comes and goes.
    trace.wait_for("ResidentMemory")
    for step in range(8):
        jvm.send("call", "Growing", "flicker")
        wait_until(lambda wanted=step % 2 == 0: has_flickered(trace) == wanted, "the next reading")
    began = time.time()
    leak(jvm, "malloc")
    wait_for_readings(trace, jvm, READINGS)
    expected_end = time.time() + (limit - resident_size(jvm)) / rate
    trace.stop()

    def time_after(words, rule):
        found = finding(lab, trace, rule)
        assert found.severity == "warning", found
        return datetime.fromisoformat(
            re.search(rf"{words} (.{{19}})", found.summary)[1]
        ).timestamp()

    assert abs(time_after("beginning at", "native-growth") - began) < 4
    # Pages of files that others had read first are resident, but not charged to its cgroup.
    assert abs(time_after(r"reached in \S+ at", "memory-limit") - expected_end) < 60


def test_freed_memory_accuses_nobody_and_a_trim_returns_what_was_said(lab, any_jdk):
    jvm = start(lab, any_jdk)
    trace = lab.trace("-p", jvm.pid, live=True)
    trace.wait_for("ResidentMemory")
    jvm.send("call", "Growing", "retain", 90)
    trace.stop()
    before = resident_size(jvm)
    jvm.send("call", "Growing", "trim")
    returned = before - resident_size(jvm)

    retention = finding(lab, trace, "malloc-retention")
    assert retention.severity == "info" and "System.trim_native_heap" in retention.advice
    assert returned > 70 * MIB
    assert abs(size_after("A trim would return", retention.summary) - returned) < 3 * MIB
    assert finding(lab, trace, "native-growth").severity in ("ok", "na")


def test_an_oom_kill_comes_with_the_limit_and_what_grew(lab, any_jdk, memory_cgroup):
    jvm = start(lab, any_jdk, prefix=memory_cgroup.limit(192 * MIB).enter())
    trace = lab.trace("-p", jvm.pid, live=True)
    trace.wait_for("ResidentMemory")
    leak(jvm, "direct", 100)
    wait_until(lambda: not jvm.process.running, "the kill")
    assert jvm.process.status == -signal.SIGKILL
    trace.wait()

    found = finding(lab, trace, "oom-kill")
    assert found.severity == "warning" and "the limit of 192MiB" in found.summary, found
    assert size_after("What grew: direct buffers", found.summary) > 64 * MIB
    report = lab.jvmsnoop("report", trace.jfr).stdout
    for text in report, trace.process.stderr:
        assert "OOM-killed" in text and "before it ended" in text and "malloc, in use" in text
    page = page_of(lab, trace.jfr)
    lead = page.all(".finding")[0]
    assert "killed the JVM" in page.one("h1").text
    assert figures(lead)["The limit"] == "192MiB" and lead.one(".limit").text == "limit 192MiB"
    assert figures(lead)["Its largest part"] == "Direct buffers"


def test_an_out_of_memory_error_is_a_warning(lab, any_jdk):
    trace, jvm = lab.traced_jvm(any_jdk, "-Xmx16m", live=True)
    leak(jvm, "heap", 4096)
    trace.wait_for("OutOfMemory")
    jvm.kill()
    found = finding(lab, trace.wait(None), "out-of-memory")
    assert found.severity == "warning" and "Java heap space" in found.summary


def test_the_collector_warns_of_a_leak_and_counts_the_death(lab, any_jdk, cgroup):
    repository = Repository(lab)
    collector = repository.collect(cgroup, "--listen", "0", jdk=any_jdk)
    endpoint = Endpoint(collector)
    jvm = start(lab, any_jdk, prefix=cgroup.enter())
    leak(jvm, "mmap")
    collector.wait_for_output(f"warning: JVM {jvm.pid}: native-growth: Other anonymous mappings")
    endpoint.wait_for("jvmsnoop_jvm_finding", rule="native-growth", severity="warning")
    areas = {s["area"]: s["value"] for s in endpoint.samples("jvmsnoop_jvm_resident_bytes")}
    assert max(areas, key=areas.get) == "other"
    assert resident_size(jvm) / 2 < sum(areas.values()) <= resident_size(jvm) + 4 * MIB

    jvm.kill()
    endpoint.wait_for("jvmsnoop_jvm_deaths_total", cause="signal", value=1)
    repository.wait_for("JvmExit")
    repository.export("-o", lab.folder / "export.jfr")
    report = lab.jvmsnoop("report", "--json", lab.folder / "export.jfr").stdout
    assert parse_json_lines(report).one("Finding", rule="native-growth").severity == "warning"


def test_the_collector_judges_a_silent_jvm_as_time_passes(lab, any_jdk, cgroup):
    endpoint = Endpoint(Repository(lab).collect(cgroup, "--listen", "0", jdk=any_jdk))
    lab.jvm(any_jdk, "-Xint", prefix=cgroup.enter())
    endpoint.wait_for("jvmsnoop_jvm_resident_bytes", area="metaspace")

    def is_ok():
        return all(s["rule"] != "native-growth" for s in endpoint.samples("jvmsnoop_jvm_finding"))

    wait_until(is_ok, "the verdict that its memory is level")
