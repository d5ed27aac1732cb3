"""collect --listen, judged by Prometheus and promtool."""

import contextlib
import hashlib
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness.checks import assert_one_error
from harness.collector import Repository, stop
from harness.process import NOBODY, as_user, children_of, wait_until
from harness.prometheus import RULES, Endpoint, Prometheus, program
from harness.s3 import StrictStore
from tools.testbed import CHECKOUT


def listen(lab, cgroup, jdk=None, name="repository"):
    return Endpoint(Repository(lab, lab.folder / name).collect(cgroup, "--listen", "0", jdk=jdk))


def http_child(collector):
    def find():
        return [pid for keeper in children_of(collector.pid) for pid in children_of(keeper)]

    return wait_until(find, "the HTTP child")[0]


def assert_clean(lab, page):
    (lab.folder / "page").write_text(page)
    checked = lab.run("sh", "-c", f"{program('promtool')} check metrics < page")
    assert checked.stdout + checked.stderr == ""
    reference = (CHECKOUT / "docs/metrics.md").read_text()
    for name in re.findall(r"^# TYPE (\w+)", page, re.MULTILINE):
        assert f"`{name}`" in reference


@pytest.mark.root
def test_prometheus_finds_the_jvm_without_the_agent_and_the_attached_one(
    lab, fixtures, any_jdk, cgroup
):
    ours = shutil.copy(fixtures.jar("scripted"), lab.folder / "opentelemetry-javaagent.jar")
    stranger = Path(shutil.copy(fixtures.library("scripted"), lab.folder / 'lib"a\\\nb.so'))
    hosts = [cgroup.child(name) for name in "abc"]
    early = lab.jvm(any_jdk, f"-javaagent:{ours}", prefix=hosts[0].enter())
    endpoints = [listen(lab, host, any_jdk, host.path.name) for host in hosts]
    prometheus = Prometheus(lab, endpoints, RULES)
    bare = lab.jvm(any_jdk, prefix=hosts[1].enter(), env={"OTEL_SERVICE_NAME": "cart"})
    options = [f"-javaagent:{ours}=private-option", "-Ddd.service=orders"]
    attached = lab.jvm(any_jdk, *options, prefix=hosts[2].enter())
    client = attached.attach(stranger, "env")
    attached.jcmd("GC.run")

    prometheus.wait_for("count(jvmsnoop_jvm_info) == 3 and sum(jvmsnoop_jvm_full_gcs_total) == 1")
    (alert,) = prometheus.wait_for('ALERTS{alertname="JvmUnexpectedAttach",client_pid!=""}')
    assert (alert["pid"], alert["instance"]) == (str(attached.pid), endpoints[2].address)
    assert (alert["client_pid"], alert["client_program"]) == (str(client.pid), "jattach")
    assert alert["name"] == 'lib"a\\\\x0ab.so'
    (unknown,) = prometheus.wait_for("agent:jvmsnoop_unknown:info{sha256!=''}")
    assert unknown["sha256"] == hashlib.sha256(stranger.read_bytes()).hexdigest()
    prometheus.wait_for("sum(agent:jvmsnoop_jvms:count) == 3")
    (lacking,) = prometheus.wait_for("jvm:jvmsnoop_lacks_agent:info")
    assert (lacking["pid"], lacking["instance"]) == (str(bare.pid), endpoints[1].address)
    (lacking,) = prometheus.wait_for("service:jvmsnoop_lacks_agent:count")
    assert (lacking["service_name"], lacking["value"]) == ("cart", 1)
    versions = "service:jvmsnoop_agent_jvms:count{service_name='orders',version!=''}"
    (running,) = prometheus.wait_for(versions)
    assert (running["name"], alert["service_name"]) == (ours.name, "orders")
    (recovered,) = prometheus.query(
        "jvmsnoop_jvm_info and on (jvm_id) jvmsnoop_agent_info{evidence='recovered'}"
    )
    assert recovered["pid"] == str(early.pid)
    assert not prometheus.query("jvm:jvmsnoop_unreadable:info")

    for operation in "load", "other":
        (attaches,) = endpoints[2].samples("jvmsnoop_jvm_attaches_total", operation=operation)
        assert attaches["value"] == 1
    page = endpoints[2].get("/metrics")[1]
    assert "private-option" not in page
    assert_clean(lab, page)

    attached.kill()
    prometheus.wait_for(f"absent({{jvm_id='{alert['jvm_id']}'}})")
    assert prometheus.query(f"last_over_time(jvmsnoop_jvm_info{{pid='{attached.pid}'}}[7d])")
    manual = (CHECKOUT / "docs/fleet.md").read_text()
    queries = re.findall(r"^\|.*\?.*\| `(.*)` \|$", manual, re.MULTILINE)
    assert len([prometheus.query(query) for query in queries]) > 5


@pytest.mark.root
def test_a_jvm_that_was_missed_concerns_no_other(lab, fixtures, any_jdk, cgroup):
    repository = Repository(lab)
    collector = repository.collect(cgroup, "--listen", "0", "--max-age", "24s", jdk=any_jdk)
    endpoint = Endpoint(collector)
    watched = [lab.jvm(any_jdk, prefix=cgroup.enter()) for _ in range(2)]
    repository.wait_for("JVMInformation", 2)
    unseen = any_jdk.copy(lab.folder / "unseen")
    collector.suspend()
    missed = lab.run(*cgroup.enter(), unseen.java, "-version")
    collector.resume()

    gap = repository.wait_for("Gap", reason="late-start").only()
    assert (gap.pid, gap.jvmId, gap.scope) == (None, None, "unwatched")
    assert f"process {missed.pid} ended" in gap.detail
    endpoint.wait_for("jvmsnoop_gaps_total", reason="late-start", value=1)
    assert [sample["value"] for sample in endpoint.samples("jvmsnoop_jvm_readable")] == [1, 1]
    assert not endpoint.samples("jvmsnoop_jvm_finding", rule="coverage-gap")
    for jvm in watched:
        assert not repository.lines("-p", jvm.pid).of("Gap", reason="late-start")
    report = " ".join(lab.jvmsnoop("report", repository.path).stdout.split())
    of_the_watched, _, of_the_rest = report.partition("Outside any known JVM")
    assert gap.detail in of_the_rest
    assert gap.detail not in of_the_watched

    def newest_chunks_lack_it():
        for jvm in watched:
            jvm.jcmd("VM.uptime")
        growing = repository.chunks(ending=".part")
        printed = lab.jvmsnoop("print", *growing, status=None)
        return len(growing) == 2 and printed.status == 0 and gap.detail not in printed.stdout

    wait_until(newest_chunks_lack_it, "later chunks, which do not repeat the gap")


def test_the_rules_pass_their_own_tests(lab):
    lab.run(program("promtool"), "test", "rules", RULES.with_name("rules_test.yml"))
    reference = (CHECKOUT / "docs/metrics.md").read_text()
    for name in re.findall(r"(?<![:\w])jvmsnoop_\w+", RULES.read_text()):
        assert f"`{name}`" in reference


@pytest.mark.root
def test_slow_and_oversized_requests_hold_up_nothing(lab, fixtures, any_jdk, cgroup):
    endpoint = listen(lab, cgroup, any_jdk)
    assert endpoint.address.startswith("127.0.0.1:")
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    child = http_child(endpoint.collector)

    for request, status in [
        (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n", b"400"),
        (b"GET /metrics HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n", b"413"),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", b"501"),
        (b"GET /other HTTP/1.1\r\n\r\n", b"404"),
        (b"\0\xff\r\n\r\n", b"400"),
    ]:
        with endpoint.connect() as connection:
            connection.sendall(request)
            assert connection.recv(100).split()[1] == status

    # More unfinished requests than the child has descriptors.
    with contextlib.ExitStack() as connections:
        for _ in range(150):
            with contextlib.suppress(ConnectionError):
                connections.enter_context(endpoint.connect()).sendall(b"GET /met")
        jvm.attach(fixtures.library("scripted"), "env")
        Repository(lab).wait_for("AgentStartup")
        endpoint.wait_for("jvmsnoop_agent_info", name="libscripted.so")
    assert http_child(endpoint.collector) == child


@pytest.mark.root
def test_the_child_has_no_privileges_and_speaks_for_the_collector(lab, cgroup):
    config = lab.folder / "conf"
    config.write_text("listen = 0\n")
    collector = Repository(lab).collect(cgroup, "--config", config)
    endpoint = Endpoint(collector)
    assert endpoint.get("/healthz") == (200, "ok\n")
    status = Path(f"/proc/{http_child(collector)}/status").read_text()
    assert re.search(rf"Uid:(\t{NOBODY}){{4}}\n", status)
    assert re.search(r"CapPrm:\t0+\n", status)

    collector.suspend()
    wait_until(lambda: endpoint.get("/healthz")[0] == 503, "/healthz to fail")
    assert endpoint.get("/metrics") == (503, "the collector does not answer\n")
    collector.resume()
    wait_until(lambda: endpoint.get("/healthz")[0] == 200, "/healthz to pass")

    os.kill(http_child(collector), signal.SIGKILL)
    collector.wait_for_output("started again")
    assert endpoint.get("/healthz")[0] == 200

    config.write_text("redact = all\n")
    collector.signal(signal.SIGHUP)
    collector.wait_for_output("reloaded")
    assert "'listen' needs a restart" in collector.stderr
    assert endpoint.samples("jvmsnoop_jvms") == [{"value": 0}]

    stop(collector)
    with pytest.raises(ConnectionRefusedError):
        endpoint.connect()


@pytest.mark.root
def test_a_full_disk_shows_in_health_and_in_the_losses(lab, fixtures, any_jdk, cgroup, request):
    disk = lab.folder / "disk"
    disk.mkdir()
    lab.run("mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", disk)
    request.addfinalizer(lambda: lab.run("umount", "--lazy", disk))
    endpoint = listen(lab, cgroup, any_jdk, "disk/repository")
    lab.run("dd", "if=/dev/zero", f"of={disk}/filler", status=1)
    lab.jvm(any_jdk, f"-agentpath:{fixtures.library('scripted')}=churn:500", prefix=cgroup.enter())

    ailing = (503, "cannot write to the repository: No space left on device\n")
    wait_until(lambda: endpoint.get("/healthz") == ailing, "/healthz to fail")
    dropped = "jvmsnoop_repository_dropped_events_total"
    wait_until(lambda: endpoint.samples(dropped)[0]["value"] >= 1000, "the losses to be counted")
    (disk / "filler").unlink()
    wait_until(lambda: endpoint.get("/healthz")[0] == 200, "/healthz to pass")


@pytest.mark.root
def test_uploads_are_counted(lab, any_jdk, cgroup, request):
    store = StrictStore()
    request.addfinalizer(store.close)
    arguments = ["--listen", "0", "--upload", "s3://fleet/x"]
    endpoint = Endpoint(Repository(lab).collect(cgroup, *arguments, jdk=any_jdk, env=store.env()))
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()

    endpoint.wait_for("jvmsnoop_upload_chunks_total", value=1)
    (chunk,) = store.chunks().values()
    assert endpoint.samples("jvmsnoop_upload_bytes_total") == [{"value": len(chunk)}]
    assert_clean(lab, endpoint.get("/metrics")[1])


@pytest.mark.root
def test_a_wrong_or_taken_address(lab, cgroup):
    command = Repository(lab).collect_command(cgroup, "--listen")
    assert_one_error(lab.run(*command, "127.0.0.1", status=2), "--listen", "port")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_one_error(lab.run(*command, port, status=1), f"127.0.0.1:{port}", "in use")


@pytest.mark.root
@pytest.mark.jdks(17)
def test_a_stripped_jvm_is_readable_once_the_collector_may_read_it(lab, stripped_jdk, cgroup):
    lab.jvm(stripped_jdk, prefix=[*cgroup.enter(), *as_user()])
    repository = Repository(lab)
    blind = ["setpriv", "--bounding-set=-dac_read_search,-dac_override"]
    for prefix, readable in ((blind, 0), ([], 1)):
        endpoint = Endpoint(repository.collect(cgroup, "--listen", "0", prefix=prefix))
        assert endpoint.wait_for("jvmsnoop_jvm_readable")[0]["value"] == readable
        stop(endpoint.collector)
