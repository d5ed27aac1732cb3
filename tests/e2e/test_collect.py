"""collect and export: what is stored survives the JVM, the collector and a full disk."""

import contextlib
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter

import pytest

from harness.checks import assert_matches_log
from harness.collector import Repository, crash, stop
from harness.container import Container
from harness.events import parse_json_lines, read_jfr
from harness.process import as_user, wait_until

pytestmark = pytest.mark.root

SECOND = 10**9
# The second is promised of a collector that gets the CPU, however busy the test machine is.
FAVOURED = ["nice", "-n", "-15"]
KILLS = int(os.environ.get("JVMSNOOP_KILLS", "6"))


@pytest.fixture
def repository(lab):
    return Repository(lab)


@pytest.fixture
def small_disk(lab):
    path = lab.folder / "disk"
    path.mkdir()
    lab.run("mount", "-t", "tmpfs", "-o", "size=4M", "tmpfs", path)
    yield path
    lab.run("umount", "--lazy", path)


@pytest.fixture
def freezable_disk(lab):
    image, path = lab.folder / "image", lab.folder / "disk"
    path.mkdir()
    script = 'truncate -s 32M "$0" && mkfs.ext4 -q "$0" && mount -o loop "$0" "$1"'
    if lab.run("sh", "-c", script, image, path, status=None).status != 0:
        pytest.skip("needs a loop device and ext4")
    yield path
    lab.run("fsfreeze", "--unfreeze", path, status=None)
    lab.run("umount", "--lazy", path)


def fill(disk):
    with pytest.raises(OSError, match="No space"), open(disk / "filler", "wb", 0) as filler:
        while True:
            filler.write(bytes(4096))


def rfc3339(time_ns):
    seconds = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time_ns // SECOND))
    return f"{seconds}.{time_ns % SECOND:09}Z"


def state_of(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


def test_the_export_has_the_agents_after_the_jvm_and_then_the_collector_are_killed(
    lab, fixtures, jdk, cgroup, repository
):
    collector = repository.collect(cgroup, jdk=jdk)
    jar = fixtures.jar("scripted")
    jvm = lab.jvm(jdk, f"-javaagent:{jar}=token=FAKE123", prefix=cgroup.enter())
    survivor = lab.jvm(jdk, prefix=cgroup.enter())
    for each in (jvm, survivor):
        each.attach(fixtures.library("scripted"), "env,password=FAKE123")
    repository.wait_for("Finding", rule="dynamic-agent", pid=survivor.pid)
    assert [each["state"] for each in repository.jvms().values()] == ["running"] * 2
    jvm.kill()
    (ended,) = repository.wait_for("JvmExit")
    wait_until(lambda: repository.chunks(ended.jvmId), "its chunk to be finished")
    crash(collector)

    assert f"jvmsnoop: warning: JVM {survivor.pid}: dynamic-agent: " in collector.stderr
    events = repository.recording("-p", jvm.pid, jdk=jdk)
    assert events.agents().values("agentId", "dynamic", "evidence") == [
        (1, False, "observed"),
        (2, True, "observed"),
    ]
    assert events.one("JvmExit").signal == signal.SIGKILL
    assert not events.losses()
    # A finished chunk opens as it is, and also has each agent once.
    (chunk,) = repository.chunks(events[0].jvmId)
    assert read_jfr(jdk, chunk).agents() == events.agents()

    copy = Repository(lab, shutil.copytree(repository.path, lab.folder / "copy"))
    before = state_of(copy.path)
    events = copy.recording("-p", survivor.pid, jdk=jdk)
    assert events.agents().only().path == str(fixtures.library("scripted"))
    assert events.of("Gap").values("reason", "duration") == [("collector-down", None)]
    listed = copy.export("--list").stdout.splitlines()[1:]
    assert "killed by SIGKILL" in listed[0] and "no exit recorded" in listed[1]
    assert lab.jvmsnoop("print", "--json", copy.path).stdout == copy.export("-o", "-").stdout
    assert "dynamic-agent" in lab.jvmsnoop("report", copy.path).stdout
    assert state_of(copy.path) == before
    assert not any(b"FAKE123" in (content or b"") for _, content in before.values())
    assert {p.stat().st_mode & 0o77 for p in [repository.path, *repository.path.rglob("*")]} == {0}


def test_a_restart_keeps_ids_and_history_and_tells_what_it_missed(
    lab, fixtures, jdk, cgroup, repository
):
    library, other = fixtures.library("scripted"), fixtures.library("no_unload")
    collector = repository.collect(cgroup, jdk=jdk)
    jvm = lab.jvm(jdk, f"-javaagent:{fixtures.jar('scripted')}", prefix=cgroup.enter())
    short_lived = lab.jvm(jdk, prefix=cgroup.enter())
    for steps in ("env", "env", "env", "env,dispose"):
        jvm.attach(library, steps)
    repository.wait_for("NativeAgent", 4)
    before = repository.lines("-p", jvm.pid).agents()
    crash(collector)
    crashed_ns = time.time_ns()
    short_lived.finish()
    jvm.attach(library, "dispose")
    jvm.attach(other, "env,init:0")
    missed_ns = time.time_ns()

    stop(repository.collect(cgroup))
    collector = repository.collect(cgroup)
    jvm.attach(library, "dispose-oldest")
    jvm.attach(library, "env")
    jvm.finish()
    repository.wait_for("JvmExit")
    stop(collector)

    events = repository.recording("-p", jvm.pid, jdk=jdk)
    agents = events.agents()
    same = ("agentId", "libraryId", "name", "options", "initializationTime", "evidence")
    assert agents.values("agentId") == [1, 2, 3, 4, 5, 6, 7]
    assert agents.values(*same)[:5] == before.values(*same)
    assert [(a.path, a.evidence) for a in agents[5:]] == [
        (str(other), "inferred"),
        (str(library), "observed"),
    ]
    assert [agent.agentId for agent in agents if agent.disposalTime] == [2, 5]
    disposals = events.of("EnvDispose").values("agentId", "evidence")
    assert disposals == [(5, None), (4, "recovered"), (2, None)]
    assert sorted(events.of("EnvCreate").values("agentId")) == [1, 2, 3, 4, 5, 6, 7]
    startups = {e.path: e.startups for e in events.of("AgentLibrary")}
    assert (startups[str(library)], startups[str(other)], len(startups)) == (7, 1, 3)
    first, second = events.of("Gap")
    assert {(gap.reason, gap.evidence) for gap in (first, second)} == {
        ("collector-down", "recovered")
    }
    assert first.startTime < crashed_ns < missed_ns < first.startTime + first.duration
    attach_ids = events.of("Attach").values("attachId")
    assert attach_ids == sorted(set(attach_ids))
    assert [each["state"] for each in repository.jvms().values()] == ["exited", "gone"]
    assert not repository.chunks(ending=".part")


def test_kills_at_random_moments_lose_nothing_older_than_a_second(
    lab, fixtures, any_jdk, cgroup, repository
):
    chance = random.Random(7)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    done = threading.Event()

    def attach_all_the_time():
        for number in range(10**6):
            steps = ("env,churn:20", "churn:20", "dispose")[number % 3]
            jvm.attach(fixtures.library("scripted"), f"{steps},n{number}")
            if done.wait(0.02):
                return

    load = threading.Thread(target=attach_all_the_time)
    load.start()
    try:
        owed, promised = 0, []
        for _ in range(KILLS):
            # The small limit makes for small chunks, so that kills fall on rotations too.
            collector = repository.collect(cgroup, "--max-size", "4M", prefix=FAVOURED)
            ready_ns = time.time_ns()
            time.sleep(chance.uniform(0.05, 2.5))
            killed_ns = time.time_ns()
            crash(collector)
            if not repository.jvms():
                assert killed_ns - ready_ns < SECOND
                continue
            events = repository.recording("--since", rfc3339(ready_ns - 4 * SECOND))
            stored = Counter(events.of("AgentStartup").values("options"))
            # Also what earlier collectors stored, which this one's start has repaired.
            promised.append((ready_ns, killed_ns - SECOND))
            recent = [line for line in jvm.log() if line.time > ready_ns - 3 * SECOND]
            due = [line for line in recent if any(a < line.time < b for a, b in promised)]
            owed += len(due)
            assert set(stored.values()) <= {1}
            assert {line.options for line in due if line.what == "enter"} <= set(stored)
            for what, kind in (("env", "EnvCreate"), ("dispose", "EnvDispose")):
                logged = Counter(line.address for line in due if line.what == what)
                assert logged <= Counter(events.of(kind).values("address"))
            created = Counter(events.of("EnvCreate").values("address", "startTime"))
            assert set(created.values()) <= {1}
            assert set(Counter(events.agents().values("agentId")).values()) <= {1}
    finally:
        done.set()
        load.join()
    assert owed > 0
    stop(repository.collect(cgroup, "--max-size", "4M"))
    for chunk in chance.sample(repository.chunks(), 3):
        assert read_jfr(any_jdk, chunk, "jvmsnoop.JvmProcess").only().pid == jvm.pid


def test_a_full_disk_is_counted_and_collection_resumes(lab, fixtures, any_jdk, cgroup, small_disk):
    repository = Repository(lab, small_disk / "repository")
    library = fixtures.library("scripted")
    collector = repository.collect(cgroup, jdk=any_jdk)
    jvm, victim = (lab.jvm(any_jdk, prefix=cgroup.enter()) for _ in range(2))
    repository.wait_for("JVMInformation", 2)
    fill(small_disk)
    for each in (jvm, victim):
        each.attach(library, "env,churn:500")
    repository.wait_for("Gap", 2, reason="disk-full")
    victim.kill()
    repository.wait_for("JvmExit")

    # This is what a crash at this moment would leave.
    events = repository.recording("-p", victim.pid)
    assert events.agents().only().path == str(library)
    assert (events.one("Gap").reason, events.one("Gap")["count"]) == ("disk-full", None)

    (small_disk / "filler").unlink()
    collector.wait_for_output("again")
    jvm.attach(library, "env")
    repository.wait_for("NativeAgent", 2, pid=jvm.pid)
    stop(collector)
    events = repository.recording("-p", jvm.pid)
    assert events.agents().values("agentId") == [1, 2]
    lost = events.one("Gap", reason="disk-full")["count"]
    stored = len(events.of("EnvCreate") + events.of("EnvDispose") + events.of("AgentStartup"))
    # Beside these 1,004, the attach operation itself makes a few events.
    assert 1004 <= stored + lost <= 1010 and lost > 0
    assert "No space left on device" in collector.stderr


def test_a_disk_that_hangs_does_not_stall_the_ring(lab, fixtures, any_jdk, cgroup, freezable_disk):
    repository = Repository(lab, freezable_disk / "repository")
    collector = repository.collect(cgroup, "-o", "-", "--ring-size", "512K", jdk=any_jdk)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    repository.wait_for("JVMInformation")
    lab.run("fsfreeze", "--freeze", freezable_disk)
    # Together these are more than the ring holds.
    for number in range(10):
        jvm.attach(fixtures.library("scripted"), f"churn:500,round-{number}.")
        collector.wait_for_output(f"round-{number}.")
    lab.run("fsfreeze", "--unfreeze", freezable_disk)
    jvm.finish()
    repository.wait_for("JvmExit")
    stop(collector)

    events = repository.lines()
    assert len(events.of("EnvDispose")) == 5000 and not events.losses()


def test_a_noisy_jvm_loses_its_own_history_and_a_late_window_has_the_agents(
    lab, fixtures, any_jdk, cgroup, repository
):
    library = fixtures.library("scripted")
    collector = repository.collect(cgroup, "--max-size", "1M", jdk=any_jdk)
    quiet = lab.jvm(any_jdk, f"-agentpath:{library}=env", prefix=cgroup.enter())
    quiet.finish()
    noisy = lab.jvm(any_jdk, f"-agentpath:{library}=env", prefix=cgroup.enter())

    def first_chunks_expire():
        noisy.attach(library, "churn:1500")
        return repository.lines("-p", noisy.pid, status=None).of("Gap", reason="expired")

    wait_until(first_chunks_expire, "the first chunks to expire")
    since_ns = time.time_ns()
    noisy.attach(library, "late")
    repository.wait_for("AgentStartup", options="late")
    wait_until(lambda: repository.size() <= 2**20, "the repository to be within its limit")
    stop(collector)

    assert_matches_log(repository.recording("-p", quiet.pid), quiet.log())
    window = repository.recording("-p", noisy.pid, "--since", rfc3339(since_ns))
    assert window.agents().values("agentId", "options", "evidence") == [(1, "env", "observed")]
    assert window.of("AgentStartup").values("options") == ["late"]
    assert len(window.of("JvmProcess") + window.of("EnvCreate") + window.of("AgentFile")) == 3


def test_old_chunks_expire_and_an_idle_jvm_is_not_written(
    lab, fixtures, any_jdk, cgroup, repository
):
    collector = repository.collect(cgroup, "--max-age", "2s", jdk=any_jdk)
    idle = lab.jvm(any_jdk, f"-agentpath:{fixtures.library('scripted')}=env", prefix=cgroup.enter())
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
    repository.wait_for("JvmExit")

    def is_left_alone():
        """For two heartbeats. A late reading of the JVM's memory may still come between."""
        wait_until(lambda: not repository.chunks(), "the finished chunks to expire")
        before, heartbeats = parts(), set()
        wait_until(
            lambda: heartbeats.add((repository.path / "lock").read_text()) or len(heartbeats) > 2,
            "two heartbeats",
        )
        return before and len(before) == 1 and parts() == before

    def parts():
        with contextlib.suppress(FileNotFoundError):
            return {chunk: chunk.read_bytes() for chunk in repository.chunks(ending=".part")}

    wait_until(is_left_alone, "the idle JVM's chunk to be left alone")
    assert repository.size() < 64 * 1024
    events = repository.lines()
    assert events.agents().values("pid") == [idle.pid]
    assert not events.of("AgentStartup")
    stop(collector)


def test_a_blocked_reader_does_not_block_collection(lab, fixtures, any_jdk, cgroup, repository):
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    to_pipe = ["sh", "-c", 'exec "$@" > "$0"', pipe]
    collector = repository.collect(cgroup, "-o", "-", jdk=any_jdk, prefix=to_pipe)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    for _ in range(15):
        jvm.attach(fixtures.library("scripted"), "churn:1000")
        # It frees the disposed envs, each of which slows the JVM down.
        jvm.send("gc")
    repository.wait_for("AgentStartup", 15)
    shipper = lab.start("cat", pipe)
    shipper.wait_for_output("output-blocked")
    stop(collector)
    os.close(reader)

    stored = repository.lines()
    assert len(stored.of("EnvDispose")) == 15000
    assert stored.of("Gap").values("reason") == ["collector-down"]
    shipped = parse_json_lines(shipper.wait().stdout)
    dropped = sum(shipped.of("Gap", reason="output-blocked").values("count"))
    missing = 30000 - len(shipped.of("EnvCreate") + shipped.of("EnvDispose"))
    assert 0 < missing <= dropped < missing + 100


def test_selection_by_container_and_a_reused_pid(lab, fixtures, any_jdk, cgroup, repository):
    identifier = "ab12" * 16
    collector = repository.collect(cgroup, jdk=any_jdk)
    place = cgroup.child(f"docker-{identifier}.scope")
    jar = f"-javaagent:{fixtures.jar('scripted')}"
    contained = Container(lab, any_jdk).start(jar, prefix=place.enter())
    first = lab.jvm(any_jdk, prefix=cgroup.enter())
    first.finish()
    repository.wait_for("JvmExit")
    between = rfc3339(time.time_ns())
    again = [*cgroup.enter(), fixtures.program("with_pid"), first.pid]
    lab.jvm(any_jdk, jar, prefix=again).finish()
    repository.wait_for("JvmExit", 2)
    repository.wait_for("AgentFile", pid=contained.pid)
    stop(collector)

    # With few capabilities, it has read the files of another user in another mount namespace.
    events = repository.lines("--container", f"docker://{identifier[:12]}")
    assert set(events.values("pid")) == {contained.pid}
    assert events.one("AgentFile").sha256 and len(events.agents()) == 1
    earlier, later = repository.jvms("-p", first.pid)
    refusal = repository.export("-p", first.pid, "-o", "x.jfr", status=2).stderr
    assert earlier in refusal and later in refusal
    assert not repository.lines("--jvm", earlier[:8]).agents()
    assert set(repository.lines("-p", first.pid, "--since", between).values("jvmId")) == {later}
    assert "no JVM" in repository.export("-p", first.pid, "--since", "now", "-o-", status=1).stderr
    repository.export("-p", first.pid, "-o", "jvm-%p.jfr")
    assert len(list(lab.folder.glob("jvm-*.jfr"))) == 2
    denied = lab.jvmsnoop(
        "export", "--repository", repository.path, "--list", prefix=as_user(), status=1
    )
    assert "private to its owner" in denied.stderr
