"""A JVM whose files lie on a mount that hangs costs no other JVM anything."""

import hashlib
import shutil

import pytest

from harness.collector import Repository, crash, stop
from harness.process import children_of, wait_until
from harness.trace import READY

pytestmark = pytest.mark.root

NO_ANSWER = "its file system does not answer in time"


def details(events, jvm):
    return " ".join(gap.detail for gap in events.of("Gap", pid=jvm.pid))


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def assert_is_stored_whole(repository, fixtures, jvm, count=1):
    library = shutil.copy(fixtures.library("scripted"), repository.lab.folder / f"lib{count}.so")
    jvm.attach(library, "env")
    file = repository.wait_for("AgentFile", pid=jvm.pid, path=str(library)).only()
    assert file.sha256 == sha256(library)
    return file


def test_a_jar_on_a_hung_mount_holds_up_no_other_jvm(lab, fixtures, any_jdk, cgroup, mount):
    repository = Repository(lab)
    jar = mount.put(fixtures.jar("scripted"))
    collector = repository.collect(cgroup, jdk=any_jdk)
    hung, healthy = (lab.jvm(any_jdk, prefix=cgroup.enter()) for _ in range(2))
    hung.attach(jar)
    assert repository.wait_for("AgentFile").only().sha256 == sha256(fixtures.jar("scripted"))

    mount.hang()
    hung.start_attach(jar, "again")
    mount.wait_for_request()
    assert_is_stored_whole(repository, fixtures, healthy)
    wait_until(lambda: f"{jar} is not read: {NO_ANSWER}" in details(repository.lines(), hung), "it")
    assert children_of(collector.pid), "the abandoned helper"
    assert_is_stored_whole(repository, fixtures, healthy, 2)
    stop(collector)

    events = repository.lines()
    assert not events.losses().where(pid=healthy.pid, reason="unsupported")
    unread = events.of("AgentFile", pid=hung.pid)[-1]
    assert (unread.path, unread.sha256, unread.fileState) == (str(jar), None, "unknown")


@pytest.mark.parametrize("end", [stop, crash])
def test_collectors_start_and_end_beside_a_jdk_that_hangs(
    lab, fixtures, any_jdk, cgroup, mount, end
):
    repository = Repository(lab)
    hung = lab.jvm(mount.put_jdk(any_jdk), prefix=cgroup.enter())
    healthy = lab.jvm(any_jdk, prefix=cgroup.enter())
    mount.hang()

    # The first one's helper still hangs when the second starts, and must not hold the lock.
    for count in (1, 2):
        collector = repository.collect(cgroup)
        assert_is_stored_whole(repository, fixtures, healthy, count)
        assert f"libjvm.so is not probed: {NO_ANSWER}" in details(repository.lines(), hung)
        end(collector)
    assert not repository.lines().losses().where(pid=healthy.pid, reason="unsupported")


def test_the_others_go_on_while_a_helper_is_still_waited_for(lab, fixtures, any_jdk, cgroup, mount):
    lab.jvm(mount.put_jdk(any_jdk), prefix=cgroup.enter())
    healthy = lab.jvm(any_jdk, f"-javaagent:{fixtures.jar('scripted')}", prefix=cgroup.enter())
    mount.hang()
    trace = lab.start(*lab.trace_command("--cgroup", cgroup.path, "--jdk", any_jdk.home))
    trace.wait_for_output(READY)

    lines = trace.stdout.splitlines()
    gave_up = next(index for index, line in enumerate(lines) if NO_ANSWER in line)
    assert any("AgentFile" in line and str(healthy.pid) in line for line in lines[:gave_up])
    stop(trace, status=3)


def test_a_jdk_on_fuse_is_read_but_never_probed(lab, fixtures, any_jdk, mount):
    jar = mount.put(fixtures.jar("scripted"))
    jvm = lab.jvm(mount.put_jdk(any_jdk), f"-javaagent:{jar}")
    trace = lab.trace("-p", jvm.pid, live=True)
    assert trace.wait_for("AgentFile").only().sha256 == sha256(fixtures.jar("scripted"))
    jvm.attach(fixtures.library("scripted"), "env")
    mount.hang()

    events = trace.stop(status=3).lines()
    assert "is not probed: it lies on FUSE" in details(events, jvm)
    assert events.agents().values("name", "evidence") == [(str(jar), "recovered")]


def test_sparse_agent_files_cost_only_their_own_hashes(lab, fixtures, any_jdk, cgroup):
    trace = lab.trace("--cgroup", cgroup.path, "--jdk", any_jdk.home, live=True)
    greedy, modest = (lab.jvm(any_jdk, prefix=cgroup.enter()) for _ in range(2))
    for number in range(20):
        path = shutil.copy(fixtures.library("scripted"), lab.folder / f"libsparse{number}.so")
        with open(path, "r+b") as file:
            file.truncate(512 << 20)
        greedy.attach(path)
    modest.attach(fixtures.library("scripted"), "env")
    for jvm in (greedy, modest):
        jvm.finish()
    trace.wait_for("JvmExit", 2)

    events = trace.stop().lines()
    assert events.one("AgentFile", pid=modest.pid).sha256 == sha256(fixtures.library("scripted"))
    assert sum(bool(file.sha256) for file in events.of("AgentFile", pid=greedy.pid)) == 2
    assert len(events.of("AgentFile", pid=greedy.pid)) == 20
    assert "further ones are not hashed" in details(events, greedy)
    assert not events.losses().where(pid=modest.pid)
