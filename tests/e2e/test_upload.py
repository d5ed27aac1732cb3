"""collect --upload, and export from the store."""

import os
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest

from harness.checks import assert_matches_log
from harness.collector import Repository, crash, stop
from harness.events import parse_json_lines, read_recording
from harness.process import NOBODY, children_of, process_state, wait_until
from harness.prometheus import Endpoint
from harness.s3 import BUCKET, CHUNK, SeaweedFS, StrictStore, assert_no_credentials, plant_chunks
from tools.testbed.cgroup import Cgroup

PREFIX = "prod eu/a=b&c+é"
URL = f"s3://{BUCKET}/{PREFIX}"


@pytest.fixture
def store():
    store = StrictStore()
    yield store
    store.close()


@pytest.fixture
def repository(lab):
    return Repository(lab)


@pytest.fixture
def cgroups():
    cgroups = [Cgroup.create() for _ in range(3)]
    yield cgroups
    for cgroup in cgroups:
        cgroup.remove()


def collect(repository, cgroup, store, *arguments, jdk=None, host="node-1", **variables):
    env = store.env(JVMSNOOP_HOST=host, **variables)
    return repository.collect(cgroup, "--upload", URL, *arguments, jdk=jdk, env=env)


def export(lab, store, *arguments, status=0, url=URL, **variables):
    env = store.env(**variables)
    process = lab.jvmsnoop("export", "--repository", url, *arguments, status=status, env=env)
    assert_no_credentials(process)
    return process


def objects_of(repository, folder=f"{PREFIX}/node-1"):
    chunks = repository.chunks()
    return {f"{folder}/{path.relative_to(repository.path)}": path.read_bytes() for path in chunks}


def is_all_sent(repository):
    return all(path.stat().st_mode & stat.S_ISVTX for path in repository.chunks())


def uploader_of(collector):
    keepers = children_of(collector.pid)
    pids = [pid for keeper in keepers for pid in children_of(keeper)]
    return next((pid for pid in pids if process_state(pid) not in ("Z", None)), None)


@pytest.mark.root
def test_seaweedfs_gets_every_chunk_through_an_outage_and_a_restart(
    lab, fixtures, any_jdk, cgroups
):
    store, library = SeaweedFS(lab), fixtures.library("scripted")
    repositories = [Repository(lab, lab.folder / f"repository-{i}") for i in range(3)]
    url = f"s3://{BUCKET}/prod"

    def start(i, **variables):
        env = store.env(JVMSNOOP_HOST=f"node-{i}", **variables)
        return repositories[i].collect(
            cgroups[i], "--upload", url, jdk=any_jdk, prefix=store.enter, env=env
        )

    def export_all(*arguments, status=0, **variables):
        words = ["export", "--repository", url, *arguments]
        return lab.jvmsnoop(*words, status=status, prefix=store.enter, env=store.env(**variables))

    def start_jvm(i):
        options = [f"-agentpath:{library}=env", f"-Dotel.service.name=shop/é {i}"]
        return lab.jvm(any_jdk, *options, prefix=cgroups[i].enter())

    store.start()
    collectors = [start(0), start(1), start(2, AWS_SECRET_ACCESS_KEY="FAKE-wrong")]
    for i in range(3):
        start_jvm(i).finish()
        repositories[i].wait_for("JvmExit")
    wait_until(lambda: all(r.chunks() and is_all_sent(r) for r in repositories[:2]), "uploads")
    collectors[2].wait_for_output("the credentials were refused")
    refused = export_all("--list", status=1, AWS_ACCESS_KEY_ID="FAKE-unknown")
    assert "the credentials were refused" in refused.stderr

    store.process.kill()
    victim = start_jvm(0)
    victim.attach(library, "env")
    repositories[0].wait_for("AgentStartup", count=2, pid=victim.pid)
    crash(collectors[0])
    assert "1 chunk not uploaded yet" in stop(collectors[2]).stderr
    collectors += [start(0), start(2)]
    victim.kill()
    start_jvm(1).finish()
    for i in (0, 1):
        repositories[i].wait_for("JvmExit", count=2)
    for collector in (collectors[1], *collectors[3:]):
        collector.wait_for_output("cannot upload")

    store.start()
    wait_until(lambda: all(map(is_all_sent, repositories)), "the outage to be made up for")
    for collector in (collectors[1], *collectors[3:]):
        assert "works again" in stop(collector).stderr
    expected = repositories[0].lines("-p", victim.pid)
    for i, repository in enumerate(repositories):
        for key, content in objects_of(repository, f"prod/node-{i}").items():
            assert store.read(key) == content
        shutil.rmtree(repository.path)

    hosts = [line.split()[0] for line in export_all("--list").stdout.splitlines()]
    assert sorted(hosts) == ["HOST", "node-0", "node-0", "node-1", "node-1", "node-2"]
    indexed = export_all("--list", "--service", "shop/é 1").stdout.splitlines()
    assert [line.split()[0] for line in indexed] == ["HOST", "node-1", "node-1"]
    path = lab.folder / "victim.jfr"
    exported = export_all("--host", "node-0", "-p", victim.pid, "-o", path, "-o", "-")
    assert parse_json_lines(exported.stdout) == expected
    events = read_recording(any_jdk, path)
    assert events.agents().values("agentId", "dynamic") == [(1, False), (2, True)]
    assert events.one("JvmExit").signal == signal.SIGKILL
    for process in (*collectors, refused):
        assert_no_credentials(process)


@pytest.mark.root
def test_a_round_trip_over_tls_with_pages_hosts_and_foreign_objects(
    lab, fixtures, any_jdk, cgroup, repository, store
):
    trust = {"AWS_CA_BUNDLE": store.use_tls(lab)}
    collector = collect(repository, cgroup, store, jdk=any_jdk, **trust)
    agent = f"-agentpath:{fixtures.library('scripted')}=env"
    dead, alive = (lab.jvm(any_jdk, agent, prefix=cgroup.enter()) for _ in range(2))
    dead.finish()
    wait_until(store.chunks, "the dead JVM's chunk")
    stop(collector)
    assert len(store.chunks()) == 2
    assert store.chunks() == objects_of(repository)
    stop(collect(repository, cgroup, store, host="node-10", **trust))
    assert len(store.chunks()) == 3
    assert len(store.keys_asked("PUT")) == len(store.objects)

    real, chunk = set(store.chunks()), CHUNK.format(1)
    foreign = [f"../{chunk}", f"a/../{chunk}", f"a b/{chunk}", chunk, f"a/{chunk[:-3]}part", "<x>"]
    store.objects |= {f"{PREFIX}/{key}": b"junk" for key in foreign}
    store.objects[f"{PREFIX}-other/a/{chunk}"] = b"junk"
    for jvm in (dead, alive):
        lines = export(lab, store, "-p", jvm.pid, "-o", "-", **trust).stdout
        assert parse_json_lines(lines) == repository.lines("-p", jvm.pid)
    export(lab, store, "-p", dead.pid, "-o", "dead.jfr", url=f"{URL}/", **trust)
    assert_matches_log(read_recording(any_jdk, lab.folder / "dead.jfr"), dead.log())
    assert set(store.keys_asked("GET")) == real | {f"/{BUCKET}"}

    listed = export(lab, store, "--list", "--host", "node-10", **trust).stdout.splitlines()
    assert [line.split()[2] for line in listed] == ["PID", str(alive.pid)]
    nothing = export(lab, store, "-o", "-", "--host", "node", status=1, **trust)
    assert "holds nothing from the host node" in nothing.stderr

    del store.objects[min(key for key in real if not key.endswith("-last.jfr"))]
    lines = export(lab, store, "-p", alive.pid, "-o", "-", **trust).stdout
    assert parse_json_lines(lines).of("Gap", reason="expired")

    lost = next(key for key in real if key.endswith("-last.jfr"))
    store.failure = lambda key: key == lost and (403, "AccessDenied")
    partial = export(lab, store, "-o", "-", status=3, **trust)
    assert "access was refused" in partial.stderr
    assert parse_json_lines(partial.stdout).one("JvmProcess").pid == alive.pid


@pytest.mark.root
def test_the_uploader_has_no_privileges_and_a_stuck_store_holds_nothing_up(
    lab, any_jdk, cgroup, repository, store
):
    store.is_answering.clear()
    collector = collect(repository, cgroup, store, jdk=any_jdk)
    for count in (1, 2):
        lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
        repository.wait_for("JvmExit", count=count)
        wait_until(lambda: store.requests, "an upload to begin")

    uploader = uploader_of(collector)
    lines = Path(f"/proc/{uploader}/status").read_text().splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert status["Uid"] == status["Gid"] == [str(NOBODY)] * 4
    assert (status["Groups"], status["NoNewPrivs"]) == ([], ["1"])
    assert {int(status[f"Cap{name}"][0], 16) for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert Path(f"/proc/{uploader}/environ").stat().st_uid == 0
    files = {os.readlink(path) for path in Path(f"/proc/{uploader}/fd").iterdir()}
    files -= {"/dev/null", str(collector.stderr_path)}
    (only,) = (name for name in files if not re.match(r"socket:|pipe:|anon_inode:\[eventfd", name))
    assert Path(only) in repository.chunks()
    assert "libcurl" not in Path(f"/proc/{collector.pid}/maps").read_text()

    os.kill(uploader, signal.SIGKILL)
    collector.wait_for_output("jvmsnoop-upload has died")
    store.is_answering.set()
    wait_until(lambda: len(store.chunks()) == 2, "a new uploader to send both")
    wait_until(lambda: is_all_sent(repository), "their history")
    assert store.chunks() == objects_of(repository)

    store.is_answering.clear()
    asked = len(store.requests)
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
    wait_until(lambda: len(store.requests) > asked, "the next upload to begin")
    family = [*children_of(collector.pid), uploader_of(collector)]
    crash(collector)
    wait_until(lambda: all(process_state(pid) in ("Z", None) for pid in family), "them to end")


@pytest.mark.root
def test_failures_back_off_and_what_retention_takes_meanwhile_is_counted(
    lab, cgroup, repository, store
):
    paths = plant_chunks(repository, 5)
    config = lab.folder / "jvmsnoop.conf"
    config.write_text("")
    store.failure = lambda key: (503, "SlowDown")
    collector = collect(repository, cgroup, store, "--config", config, "--listen", "0")
    wait_until(lambda: len(store.requests) >= 3, "two more attempts")
    first, second, third = (time for _, _, time in store.requests[:3])
    assert second - first >= 0.5
    assert third - second >= 1
    assert collector.stderr.count("HTTP 503 SlowDown") == 1

    for path in paths[:2]:
        os.utime(path, (0, path.stat().st_mtime - 7200))
    config.write_text("max-age = 1h\nredact = all\n")
    collector.signal(signal.SIGHUP)
    wait_until(lambda: len(repository.chunks()) == 3, "retention")
    # One that the store never takes must not stand in the others' way.
    store.failure = lambda key: key.endswith(paths[2].name) and (400, "EntityTooLarge")
    wait_until(lambda: len(store.chunks()) == 2, "the others")
    endpoint = Endpoint(collector)
    for name, value in (("chunks_total", 2), ("bytes_total", 200_000), ("pending_chunks", 1)):
        endpoint.wait_for(f"jvmsnoop_upload_{name}", value=value)
    endpoint.wait_for("jvmsnoop_upload_lost_chunks_total", value=2)
    assert endpoint.samples("jvmsnoop_upload_failures_total")[0]["value"] >= 3
    stop(collector)
    assert re.findall(r"removed before being uploaded \((\d+) so far", collector.stderr)[-1] == "2"
    assert "1 chunk not uploaded yet" in collector.stderr
    assert_no_credentials(collector)


@pytest.mark.root
def test_a_reload_keeps_uploading_and_cannot_change_where_to(
    lab, any_jdk, cgroup, repository, store
):
    config = lab.folder / "jvmsnoop.conf"
    config.write_text(f"upload = s3://{BUCKET}\n")
    env = store.env(JVMSNOOP_HOST="../odd name")
    collector = repository.collect(cgroup, "--config", config, jdk=any_jdk, env=env)
    for text, answer in (("/other", "needs a restart"), ("\nredact = all", "reloaded")):
        config.write_text(f"upload = s3://{BUCKET}{text}\n")
        collector.signal(signal.SIGHUP)
        collector.wait_for_output(answer)
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
    wait_until(store.chunks, "the chunk")
    assert store.chunks() == objects_of(repository, "_._odd_name")


@pytest.mark.root
def test_a_reload_does_not_abandon_the_queue(lab, cgroup, store):
    config = lab.folder / "jvmsnoop.conf"
    config.write_text(f"repository = {lab.folder}/first\n")
    places = ["--config", config, "--cgroup", cgroup.path, "--jdk", "none"]
    collector = lab.start(
        lab.binary, "collect", *places, "--upload", f"s3://{BUCKET}", env=store.env()
    )
    collector.wait_for_output("ready")
    config.write_text(f"repository = {lab.folder}/second\n")
    collector.signal(signal.SIGHUP)
    collector.wait_for_output("a change of repository needs a restart")
    stop(collector)
    assert not (lab.folder / "second").exists()


@pytest.mark.root
def test_a_stuck_store_does_not_keep_a_collector_from_stopping(cgroup, repository, store):
    plant_chunks(repository, 2)
    store.is_answering.clear()
    collector = collect(repository, cgroup, store)
    wait_until(lambda: store.requests, "an upload to begin")
    assert "2 chunks not uploaded yet" in stop(collector).stderr


@pytest.mark.root
def test_a_collector_does_not_start_if_its_child_would_stay_root(lab, cgroup, repository, store):
    command = repository.collect_command(cgroup, "--upload", URL)
    process = lab.run("setpriv", "--bounding-set=-setuid", *command, status=1, env=store.env())
    assert "takes CAP_SETUID and CAP_SETGID" in process.stderr


@pytest.mark.root
def test_a_libcurl_that_does_not_load_is_told_at_the_start(lab, cgroup, repository, store):
    (lab.folder / "libcurl.so.4").write_text("broken")
    command = repository.collect_command(cgroup, "--upload", URL)
    process = lab.run(*command, status=1, env=store.env(LD_LIBRARY_PATH=lab.folder))
    assert "S3 needs libcurl" in process.stderr


def test_a_server_that_is_not_verified_is_sent_nothing(lab, store):
    store.use_tls(lab)
    assert "AWS_CA_BUNDLE names" in export(lab, store, "--list", status=1).stderr
    for_another = store.use_tls(lab, "DNS:other.invalid")
    refused = export(lab, store, "--list", status=1, AWS_CA_BUNDLE=for_another)
    assert "subject name" in refused.stderr
    assert not store.requests


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "FAKE-wrong"}, "credentials were refused"),
        ({"AWS_SESSION_TOKEN": "FAKE-old"}, "AWS_SESSION_TOKEN was refused"),
        ({"AWS_ACCESS_KEY_ID": ""}, "AWS_ACCESS_KEY_ID is not set"),
        ({"AWS_SESSION_TOKEN": "FAKE\nx: y"}, "AWS_SESSION_TOKEN holds a space, a line end"),
        ({"AWS_CA_BUNDLE": "absent.pem"}, "cannot read AWS_CA_BUNDLE"),
        ({"url": "s3://absent"}, "no such bucket"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(lab, store, variables, message):
    (line,) = export(lab, store, "--list", status=1, **variables).stderr.splitlines()
    assert message in line


@pytest.mark.root
def test_a_collector_without_credentials_does_not_start(lab, cgroup, repository, store):
    command = repository.collect_command(cgroup, "--upload", URL)
    process = lab.run(*command, status=1, env=store.env(AWS_SECRET_ACCESS_KEY=""))
    assert "AWS_SECRET_ACCESS_KEY is not set" in process.stderr
    assert not repository.path.exists()


def test_wrong_usage(lab, store):
    assert "do not go in" in export(lab, store, "--list", url="s3://FAKE:FAKE@b", status=2).stderr


def test_a_store_that_misbehaves(lab, store):
    store.failure = lambda key: (307, "TemporaryRedirect")
    assert "never followed" in export(lab, store, "--list", status=1).stderr
    assert store.keys_asked("GET") == [f"/{BUCKET}"]

    store.failure = lambda key: len(store.requests) < 4 and (503, "SlowDown")
    export(lab, store, "--list")
    store.lists_in_circles = True
    assert "repeats itself" in export(lab, store, "--list", status=1).stderr
