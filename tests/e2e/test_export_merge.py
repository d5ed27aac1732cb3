"""export --merge on the JVMs' own recordings, as each JDK's jfr reads the result."""

import gzip
import json
import re
import time
from collections import Counter

import pytest

from harness.checks import assert_one_error
from harness.collector import Repository, stop
from harness.events import jfr_tool, read_jfr
from harness.recordings import record
from tools.testbed import jdks

pytestmark = pytest.mark.root

SHOWN = "jvmsnoop.*,jdk.*Agent,jdk.GarbageCollection,jdk.JVMInformation,jdk.InitialEnv*"


def counts(jdk, path):
    rows = re.findall(r"^ ([\w.]+\.\w+) +(\d+) +\d+", jfr_tool(jdk, "summary", path), re.MULTILINE)
    assert len(rows) == len(dict(rows)), "a name has two types"
    return Counter({name: int(count) for name, count in rows})


def test_one_timeline_in_which_nothing_appears_twice(lab, fixtures, jdk, cgroup):
    repository = Repository(lab)
    collector = repository.collect(cgroup, jdk=jdk)
    scripted, jar = fixtures.library("scripted"), fixtures.jar("scripted")
    app, merged = lab.folder / "app.jfr", lab.folder / "merged.jfr"
    began_ns = time.time_ns()
    lab.jvm(jdk, f"-javaagent:{jar}=other", prefix=cgroup.enter()).finish()
    jvm = lab.jvm(
        jdk,
        f"-XX:StartFlightRecording=filename={app}",
        f"-javaagent:{jar}=token=FAKE789",
        prefix=cgroup.enter(),
        env={"DB_PASSWORD": "FAKE789"},
    )
    for _ in range(3):
        jvm.attach(scripted, "env-once")
        jvm.send("gc")
        # This ends a chunk, and the JVM lists its agents again in each.
        jvm.jcmd("JFR.dump", "name=1", f"filename={lab.folder}/dump.jfr")
    jvm.attach(jar, "late")
    jvm.finish()
    repository.wait_for("JvmExit", 2)
    stop(collector)
    original = app.read_bytes()

    assert repository.export("--merge", app, "-o", merged).stderr == ""

    assert app.read_bytes() == original
    assert b"FAKE789" in original and b"FAKE789" not in merged.read_bytes()
    before, after = counts(jdk, app), counts(jdk, merged)
    assert jdk.major < 21 or before["jdk.NativeAgent"] > 3
    changed = {name for name in before if before[name] != after[name]}
    assert not {name for name in changed if not re.search("Agent|Check|Meta|Setting|Garbage", name)}
    stored = repository.lines("-p", jvm.pid)
    # We may have seen collections before the recording began.
    gc_ids = read_jfr(jdk, app, "jdk.GarbageCollection").values("gcId")
    gc_ids = sorted({*gc_ids, *stored.of("GarbageCollection").values("gcId")})
    for reader in map(jdks.find, jdks.selected()):
        events = read_jfr(reader, merged, SHOWN)
        assert all(began_ns < event.startTime < time.time_ns() for event in events)
        assert sorted(events.of("JavaAgent").values("options")) == ["late", "token=***"]
        native = events.one("NativeAgent")
        assert (native.path, "agentId" in native) == (str(scripted), jdk.major < 21)
        assert events.one("JvmProcess").pid == jvm.pid
        assert set(events.of("InitialEnvironmentVariable", key="DB_PASSWORD").values("value")) == {
            "***"
        }
        for startup, known in zip(
            events.of("AgentStartup"), stored.of("AgentStartup"), strict=True
        ):
            assert abs(startup.startTime - known.startTime) < 1000
            assert abs(startup.duration - known.duration) < 1000
        # Each attach was followed by a collection, which the JVM timed.
        attaches = events.of("AgentStartup", path=str(scripted))
        collections = events.of("GarbageCollection", cause="System.gc()")
        assert events.of("GarbageCollection").values("gcId") == gc_ids
        assert all(events.of("GarbageCollection").values("name"))
        order = sorted([*attaches, *collections], key=lambda event: event.startTime)
        assert re.fullmatch("(AG+){3}", "".join(event.type.split(".")[1][0] for event in order))

    assert "jvmsnoop.AgentStartup {" in jfr_tool(jdk, "print", "--events", SHOWN, merged)
    if jdk.major >= 21:
        assert "System.gc()" in jfr_tool(jdk, "view", "--width", "200", "GarbageCollection", merged)
        assert "Agent_OnAttach" in jfr_tool(jdk, "view", "--width", "400", "AgentStartup", merged)

    def verdicts(path):
        lines = map(json.loads, lab.jvmsnoop("report", "--json", path).stdout.splitlines())
        return [(f["jvmId"], f["rule"], f["severity"], f["count"]) for f in lines]

    repository.export("-p", jvm.pid, "-o", "plain.jfr")
    ours, joined = verdicts("plain.jfr"), verdicts(merged)
    assert len(joined) == len(ours)
    assert [v for v in joined if "agent" in v[1]] == [v for v in ours if "agent" in v[1]]


def test_other_recordings(lab, any_jdk, cgroup):
    repository = Repository(lab)
    collector = repository.collect(cgroup, jdk=any_jdk)
    app, output = lab.folder / "app.jfr", lab.folder / "out.jfr"
    jvm = lab.jvm(
        any_jdk,
        f"-XX:StartFlightRecording=filename={app}",
        prefix=cgroup.enter(),
        env={"DB_PASSWORD": "FAKE789"},
    )
    jvm.send("gc")
    jvm.jcmd("JFR.dump", "name=1", f"filename={lab.folder}/dump.jfr")
    jvm.finish()
    repository.wait_for("JvmExit")
    stop(collector)
    own, other = app.read_bytes(), record(lab, any_jdk, name="other.jfr").read_bytes()

    def merge(content, *arguments, status=0):
        (lab.folder / "input.jfr").write_bytes(content)
        return repository.export("--merge", "input.jfr", "-o", output, *arguments, status=status)

    merge(own)
    merged = output.read_bytes()
    for content, words in [
        (other, "recording of another JVM"),
        (own + other, "several JVMs"),
        (merged, "merged by jvmsnoop"),
        (b"text", "not a JFR recording"),
        (own[:100], "none of its chunks"),
    ]:
        assert_one_error(merge(content, status=1), "input.jfr", words)
        assert output.read_bytes() == merged
    assert_one_error(repository.export("--merge", app, "-o", app, status=1), "recording itself")
    assert app.read_bytes() == own

    merge(gzip.compress(own))
    assert output.read_bytes() == merged
    merge(own, "--redact", "none")
    assert b"FAKE789" in output.read_bytes()
    assert_one_error(merge(own[:-5000], status=3), "cut short")
    assert read_jfr(any_jdk, output).one("JvmExit").exitCode == 0
