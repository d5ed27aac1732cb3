"""A repository that is emptied, removed or stalled under a running collector."""

import shutil
import signal

import pytest

from harness.collector import Repository, stop
from harness.events import parse_json_lines, read_recording
from harness.process import wait_until
from harness.prometheus import Endpoint
from harness.s3 import BUCKET, StrictStore

pytestmark = pytest.mark.root

URL = f"s3://{BUCKET}/fleet"
REMOVED = "the file being written was removed from the repository"
OK = (200, "ok\n")


@pytest.fixture
def store():
    store = StrictStore()
    yield store
    store.close()


def remove(lab, collector, pattern):
    """The collector is suspended, or else rm could fail on what it makes anew."""
    collector.suspend()
    lab.run("sh", "-c", f"rm -rf {pattern}")
    collector.resume()


def wait_for_health(endpoint, expected):
    wait_until(lambda: endpoint.get("/healthz") == expected, f"/healthz to say {expected}")


@pytest.mark.parametrize("pattern", ["repository/*", "repository"])
def test_it_is_made_anew_and_uploads_go_on(lab, any_jdk, cgroup, store, pattern):
    repository, library = Repository(lab), lab.fixtures.library("scripted")
    collector = repository.collect(cgroup, "--upload", URL, jdk=any_jdk, env=store.env())
    idle, busy = (
        lab.jvm(any_jdk, f"-agentpath:{library}=env", prefix=cgroup.enter()) for _ in range(2)
    )
    repository.wait_for("NativeAgent", count=2)

    remove(lab, collector, pattern)
    busy.attach(library, "env,after")
    gaps = repository.wait_for("Gap", count=2, detail=REMOVED)
    assert sorted(gaps.values("pid")) == sorted([idle.pid, busy.pid])
    second = lab.run(*repository.collect_command(cgroup), status=1)
    assert "another collector" in second.stderr
    assert stop(collector).stderr.count("created again") == 1

    assert len(repository.chunks()) == 2
    for chunk in repository.chunks():
        assert "-00000002-" in chunk.name
        assert read_recording(any_jdk, chunk).one("Gap", reason="expired", detail=REMOVED)
    events = repository.recording()
    assert len(events.agents()) == 3
    assert events.one("Attach", pid=busy.pid)
    assert not events.of("Gap", reason="disk-full")
    uploaded = lab.jvmsnoop("export", "--repository", URL, "-o", "-", env=store.env())
    assert parse_json_lines(uploaded.stdout) == repository.lines()
    stop(repository.collect(cgroup))


def test_a_later_collectors_chunks_follow_the_uploaded_ones(lab, any_jdk, cgroup, store):
    repository = Repository(lab)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())

    def collect():
        return repository.collect(cgroup, "--upload", URL, env=store.env())

    for _ in range(2):
        stop(collect())
    assert len(repository.chunks()) == 2
    shutil.rmtree(repository.path)
    collector = collect()
    jvm.finish()
    repository.wait_for("JvmExit")
    stop(collector)

    listed = lab.jvmsnoop("export", "--repository", URL, "--list", "--json", env=store.env())
    assert parse_json_lines(listed.stdout)[0]["state"] == "exited"


def test_health_fails_while_it_cannot_be_made_anew(lab, cgroup):
    parent = lab.folder / "parent"
    parent.mkdir()
    repository = Repository(lab, parent / "repository")
    collector = repository.collect(cgroup, "--listen", "0")
    endpoint = Endpoint(collector)
    remove(lab, collector, "parent")
    wait_for_health(endpoint, (503, "cannot write to the repository: No such file or directory\n"))

    collector.suspend()
    parent.mkdir()
    rival = repository.collect(cgroup)
    collector.resume()
    wait_for_health(endpoint, (503, "another collector has taken the repository\n"))
    stop(rival)
    wait_for_health(endpoint, OK)
    assert stop(collector).stderr.count("cannot open the repository") == 1


def test_health_fails_while_the_disk_does_not_answer_and_once_the_run_ends(lab, cgroup):
    repository, flag = Repository(lab), lab.folder / "stalled"
    library = lab.fixtures.library("stalled_disk")
    env = {"LD_PRELOAD": library, "STALL_FOLDER": repository.path, "STALL_FLAG": flag}
    collector = repository.collect(cgroup, "--listen", "0", env=env)
    endpoint = Endpoint(collector)
    flag.touch()
    wait_for_health(endpoint, (503, "the repository's disk has not answered for 10 s\n"))
    flag.unlink()
    wait_for_health(endpoint, OK)

    flag.touch()
    collector.signal(signal.SIGINT)
    wait_for_health(endpoint, (503, "the collector does not answer\n"))
    flag.unlink()
    collector.wait()
