"""What a fleet's bucket holds beside chunks, and how export finds its way in a large one."""

import gzip
import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from harness.collector import Repository, stop
from harness.events import parse_json_lines
from harness.history import query
from harness.process import wait_until
from harness.progress import IN_TERMINAL, screen_of
from harness.prometheus import Endpoint
from harness.s3 import BUCKET, RELEASED, StrictStore, plant_released_fleet

URL = f"s3://{BUCKET}/prod"
CONTAINER, POD_UID = "5f" * 32, "0a1b2c3d-1111-2222-3333-444455556666"
POD_CGROUP = f"kubepods/burstable/pod{POD_UID}/{CONTAINER}"
POD = "checkout-7d9c5b6f84-x2x9z"
ANNOTATIONS = {"sandbox-uid": POD_UID, "sandbox-name": POD, "sandbox-namespace": "shop"}


@pytest.fixture
def store():
    store = StrictStore()
    yield store
    store.close()


def export(lab, store, *arguments, status=0, prefix=()):
    store.listed.clear()
    store.requests.clear()
    words = ["export", "--repository", URL, *arguments]
    return lab.jvmsnoop(*words, status=status, env=store.env(), prefix=prefix)


def listed(lab, store, *arguments):
    lines = export(lab, store, "--list", "--json", *arguments).stdout.splitlines()
    return {jvm["jvmId"]: jvm for jvm in map(json.loads, lines)}


def collect(repository, cgroup, store, host, jdk=None, options=()):
    env = store.env(JVMSNOOP_HOST=host)
    return repository.collect(cgroup, "--upload", URL, *options, jdk=jdk, env=env)


def upload_chunk(lab, cgroup, store, name, content):
    repository = Repository(lab)
    folder = repository.path / name.partition("-")[0]
    folder.mkdir(parents=True)
    (folder / name).write_bytes(content)
    (repository.path / "format").write_text("jvmsnoop repository 1\n")
    stop(collect(repository, cgroup, store, "node"))


def history_of(store):
    files = {key: body for key, body in store.objects.items() if "/_history/" in key}
    return {key: parse_json_lines(gzip.decompress(body).decode()) for key, body in files.items()}


@pytest.mark.root
def test_a_pod_is_found_without_listing_the_other_hosts(lab, cgroup, containerd, store):
    plant_released_fleet(store, "prod", hosts=3)
    repository = Repository(lab)
    collector = collect(repository, cgroup, store, "node-7")
    flags = [f"--annotation=io.kubernetes.cri.{key}={value}" for key, value in ANNOTATIONS.items()]
    jvm = containerd.jvm(containerd.load(), CONTAINER, flags=[*flags, "--cgroup", f"/{POD_CGROUP}"])
    jvm.jcmd("VM.version")
    containerd.remove(CONTAINER)
    (end,) = repository.wait_for("JvmExit")
    stop(collector)

    for choice in (
        ["--pod", POD],
        ["--pod", POD_UID],
        ["--service", "checkout"],
        ["--namespace", "shop"],
        ["--jvm", end.jvmId.upper()],
    ):
        lines = export(lab, store, *choice, "-o", "-").stdout
        assert parse_json_lines(lines) == repository.lines(*choice)
        assert all(re.match("prod/(_index/|node-7/|$)", prefix) for prefix in store.listed)
        assert len(store.requests) <= 8
    for choice in (["--pod", POD.upper()], ["--pod", POD, "--namespace", "other"], ["--pod", "x"]):
        assert "no JVM in" in export(lab, store, *choice, "-o", "-", status=1).stderr
    assert set(store.listed) == {"prod/_index/pod/x/", "prod/_index/host/", "prod/"}
    assert "lacks 3 hosts (old-0, ...)" in export(lab, store, "--list", "--pod", POD).stderr
    assert len(listed(lab, store)) == 7
    assert not [prefix for prefix in store.listed if "/_" in prefix]

    attach = query(lab, store, "FROM attaches").only()
    assert (attach.namespace, attach.pod, attach.service) == ("shop", POD, "checkout")

    # As a bucket is that was written before there was an index.
    store.objects = store.chunks()
    for choice in (["--pod", POD_UID], ["--jvm", end.jvmId], ["--container", CONTAINER[:12]]):
        assert list(listed(lab, store, *choice)) == [end.jvmId]


@pytest.mark.root
def test_who_attached_what_last_week(lab, fixtures, any_jdk, cgroup, store):
    repository, jar = Repository(lab), fixtures.jar("scripted")
    collector = collect(repository, cgroup, store, "007", any_jdk)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    client = jvm.attach(jar, "password=FAKE123")
    jvm.jcmd("GC.run")
    repository.wait_for("Attach", count=2)
    repository.wait_for("AgentFile")
    stop(collector)
    collector = collect(repository, cgroup, store, "007", any_jdk)
    jvm.finish()
    repository.wait_for("JvmExit")
    stop(collector)

    history, stored = history_of(store), repository.lines()
    for key, events in history.items():
        assert re.fullmatch(r"prod/_history/date=[\d-]{10}/host=007/[\w.-]+\.jsonl\.gz", key)
        assert events[0].type == "jvmsnoop.JvmProcess"
        assert stored.of("GarbageCollection") and not events.of("GarbageCollection")
        assert "FAKE" not in str(events)
    sent = [event for events in history.values() for event in events]
    for kind in ("JvmProcess", "AgentStartup", "JavaAgent", "AgentFile", "Attach", "JvmExit"):
        assert stored.of(kind) and all(event in sent for event in stored.of(kind)), kind

    load, command = query(lab, store, "FROM attaches")
    digest = lab.run("sha256sum", jar).stdout.split()[0]
    assert (load.host, load.uid, load.agent, load.sha256) == ("007", os.getuid(), str(jar), digest)
    assert load.command.startswith(f"jattach {jvm.pid} load") or load.command == "[jattach]"
    assert stored.of("Attach")[0].clientPid == client.pid
    moment = datetime.fromisoformat(load.time).replace(tzinfo=UTC)
    assert moment.timestamp() == pytest.approx(stored.of("Attach")[0].startTime / 1e9, abs=0.001)
    assert (command.operation, command.arguments, command.agent) == ("jcmd", "GC.run", None)
    assert query(lab, store, "FROM gaps").where(reason="collector-down")
    assert query(lab, store, "FROM oom_kills") == []

    # The same again, of another JVM and nine days before.
    today, earlier = (str(day.date()) for day in (moment, moment - timedelta(9)))
    for key in [key for key in history if today in key]:
        text = gzip.decompress(store.objects[key]).decode().replace(load.jvm_id, "0" * 16)
        store.objects[key.replace(today, earlier)] = gzip.compress(
            text.replace(today, earlier).encode()
        )
    assert query(lab, store, "FROM attaches") == [load, command]
    assert query(lab, store, "FROM attaches", days=10, history="'../history'")[0].jvm_id == "0" * 16


@pytest.mark.root
def test_a_chunk_that_spans_midnight_has_its_history_in_both_days(lab, cgroup, store):
    (original,) = RELEASED.glob("*/*-last.jfr")
    jvm_id, content = original.parent.name, original.read_bytes()
    end = Repository(lab, RELEASED).lines("--jvm", jvm_id).one("JvmExit")
    midnight = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp()) * 10**9
    # Its events are timed from the start that its header gives.
    start = int.from_bytes(content[32:40]) + midnight - end.startTime
    name = f"{jvm_id}-00000001-20260228T235900.000000000Z-last.jfr"
    upload_chunk(lab, cgroup, store, name, content[:32] + start.to_bytes(8) + content[40:])

    days = {re.search("date=(.*?)/", key)[1]: events for key, events in history_of(store).items()}
    assert sorted(days) == ["2026-02-28", "2026-03-01"]
    before, after = days["2026-02-28"], days["2026-03-01"]
    assert before[0] == after[0] == before.one("JvmProcess")
    assert before.of("AgentStartup") and max(before.values("startTime")) < midnight
    assert after.one("JvmExit").startTime == min(e.startTime for e in after[1:]) == midnight


@pytest.mark.root
def test_the_history_of_a_damaged_chunk_says_so(lab, cgroup, store):
    (original,) = RELEASED.glob("*/*-last.jfr")
    upload_chunk(lab, cgroup, store, original.name, original.read_bytes()[:-100])
    (events,) = history_of(store).values()
    assert events.one("Gap", reason="damaged-file").jvmId == events.one("JvmProcess").jvmId


@pytest.mark.root
def test_a_policy_for_the_hosts_folder_alone_holds_up_no_chunk(lab, any_jdk, cgroup, store):
    def run_jvm():
        count = len(store.chunks())
        lab.jvm(any_jdk, "-Dotel.service.name=cart", prefix=cgroup.enter()).finish()
        wait_until(lambda: len(store.chunks()) > count, "the chunk")

    repository = Repository(lab)
    store.failure = lambda key: key.startswith("prod/_") and (403, "AccessDenied")
    collector = collect(repository, cgroup, store, "node", any_jdk, ["--listen", "0"])
    run_jvm()
    run_jvm()
    endpoint = Endpoint(collector)
    for name, value in (("chunks", 2), ("incomplete_chunks", 2), ("failures", 0)):
        endpoint.wait_for(f"jvmsnoop_upload_{name}_total", value=value)
    log = stop(collector).stderr
    assert log.count("below _history/, access was refused") == 1
    assert "not uploaded yet" not in log
    assert store.objects == store.chunks()
    assert "lacks 1 host (node)" in export(lab, store, "--list", "--service", "cart").stderr
    assert len(listed(lab, store, "--service", "cart", "--host", "node")) == 2

    store.failure = lambda key: None
    store.requests.clear()
    collector = collect(repository, cgroup, store, "node", any_jdk)
    run_jvm()
    collector.wait_for_output("the history of 2 earlier chunks")
    wait_until(lambda: all(p.stat().st_mode & 0o1100 == 0o1000 for p in repository.chunks()), "all")
    stop(collector)
    assert len([key for key in store.keys_asked("PUT") if key.endswith(".jfr")]) == 1
    jvms = listed(lab, store, "--service", "cart")
    assert len(jvms) == 3
    assert {events[0].jvmId for events in history_of(store).values()} == set(jvms)
    assert not export(lab, store, "--list", "--service", "cart").stderr


@pytest.mark.root
def test_no_chunk_is_stored_before_its_entries_nor_again_for_its_history(
    lab, any_jdk, cgroup, store
):
    store.failure = lambda key: "/_history/" in key and (503, "SlowDown")
    collector = collect(Repository(lab), cgroup, store, "node", any_jdk)
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
    collector.wait_for_output("HTTP 503 SlowDown")
    assert list(store.objects)[-1] in store.chunks()
    assert any("/_index/jvm/" in key for key in store.objects)
    store.failure = lambda key: None
    wait_until(lambda: history_of(store), "the history")
    (chunk,) = store.chunks()
    assert store.keys_asked("PUT").count(chunk) == 1


@pytest.mark.root
def test_a_host_that_is_renamed_while_chunks_wait_is_found_by_the_name_shown(
    lab, any_jdk, cgroup, store
):
    repository = Repository(lab)
    store.failure = lambda key: (503, "SlowDown")
    collector = collect(repository, cgroup, store, "before", any_jdk)
    dead, alive = (lab.jvm(any_jdk, prefix=cgroup.enter()) for _ in range(2))
    dead.finish()
    repository.wait_for("JvmExit")
    assert "2 chunks not uploaded yet" in stop(collector).stderr
    store.failure = lambda key: None
    collector = collect(repository, cgroup, store, "after", any_jdk)
    alive.finish()
    repository.wait_for("JvmExit", count=2)
    stop(collector)

    jvms = listed(lab, store)
    hosts = {jvm["pid"]: jvm["host"] for jvm in jvms.values()}
    assert hosts == {dead.pid: "before", alive.pid: "after"}
    for jvm_id, jvm in jvms.items():
        assert listed(lab, store, "--host", jvm["host"])[jvm_id] == jvm
        lines = export(lab, store, "--host", jvm["host"], "-p", jvm["pid"], "-o", "-").stdout
        assert parse_json_lines(lines) == repository.lines("-p", jvm["pid"])
    for key, events in history_of(store).items():
        assert f"/host={events[0].host}/" in key


def test_a_released_bucket_opens_whole_and_in_parallel(lab, store):
    hosts = plant_released_fleet(store, "prod", hosts=10)
    store.delay_s = 0.1

    # Their chunks name another host, as after a rename.
    assert {name: jvm["host"] for name, jvm in listed(lab, store).items()} == hosts
    assert 4 <= store.most_at_once <= 32
    store.delay_s = 0
    assert set(listed(lab, store, "--host", "old-3")) == {n for n in hosts if hosts[n] == "old-3"}

    exported = export(lab, store, "-o", "-")
    events, expected = parse_json_lines(exported.stdout), Repository(lab, RELEASED).lines()
    (ended,) = expected.of("JvmExit").values("jvmId")
    for jvm_id in (name for name in hosts if name[4:] == ended[4:]):
        renamed = [{**event, "jvmId": ended} for event in events.where(jvmId=jvm_id)]
        assert renamed == expected.where(jvmId=ended)
    assert set(events.values("jvmId")) == set(hosts)
    assert not exported.stderr


def test_a_store_that_goes_down_is_waited_for_once(lab, store):
    hosts = plant_released_fleet(store, "prod", hosts=100)
    store.failure = lambda key: key.endswith(".jfr") and (503, "SlowDown")
    failed = export(lab, store, "--list", status=3)
    assert failed.stderr.count("HTTP 503 SlowDown") == 1
    assert len({key for key in store.keys_asked("GET") if key.endswith(".jfr")}) < len(hosts) / 2


def test_one_host_that_cannot_be_listed_fails_the_list(lab, store):
    plant_released_fleet(store, "prod", hosts=4)
    store.failure = lambda key: "prod/old-0/" in store.listed and (403, "AccessDenied")
    store.objects |= {f"prod/old-0/other-{number}": b"" for number in range(4)}
    assert "cannot list" in export(lab, store, "--list", status=1).stderr


def test_a_terminal_shows_the_progress_and_keeps_none_of_it(lab, store):
    plant_released_fleet(store, "prod", hosts=2)
    denied = min(store.objects)
    store.failure = lambda key: key == denied and (403, "AccessDenied")
    plain = export(lab, store, "--list", status=3)

    def answer_once_it_is_shown(key):
        step = "downloading chunks: 0 of 4" if key else "finding the hosts"
        wait_until(lambda: step in lab.processes[-1].stdout, step)
        return key == denied and (403, "AccessDenied")

    store.failure = answer_once_it_is_shown
    shown = export(lab, store, "--list", status=3, prefix=IN_TERMINAL).stdout

    assert screen_of(shown) == plain.stderr + plain.stdout
