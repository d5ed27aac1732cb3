"""The .deb and its unit on a machine that runs systemd."""

import contextlib
import hashlib
import re

import pytest

from harness import leaks, s3
from harness.events import parse_json_lines
from harness.jvm import Jvm
from harness.node import booted, cached, eventually, new_lab
from harness.process import NOBODY
from harness.trace import READY
from tools.testbed import CHECKOUT

pytestmark = [pytest.mark.root, pytest.mark.fleet]

CONFIG = "/etc/jvmsnoop.conf"
DROP_IN = "/etc/systemd/system/jvmsnoop.service.d/test.conf"
METRICS = "http://127.0.0.1:9743/metrics"
# The shipped filter answers EPERM, which the collector could take for something else.
FILTER_KILLS = "SystemCallErrorNumber=kill\nRestart=no\n"


@pytest.fixture(scope="module")
def installed(stage, fixtures, binary, image):
    with new_lab(stage, fixtures, binary) as lab:
        lab.run("make", "-C", CHECKOUT, f"BUILD={lab.folder}/build", "deb", f"PROGRAM={binary}")
        (deb,) = lab.folder.glob("build/jvmsnoop_*.deb")
        shared = {"/jvmsnoop.deb": deb, "/pool": cached("fleet/debian-12/pool")}
        shared |= {"/opt/jre": image.root / "opt/jre", "/fixtures": fixtures.folder}
        with booted(lab, shared | {"/usr/bin/jattach": "/usr/bin/jattach"}) as node:
            node.run("apt-get", "-qq", "update")
            node.run("apt-get", "-qq", "install", "/jvmsnoop.deb")
            assert node.run("systemctl", "is-enabled", "jvmsnoop", status=1) == "disabled\n"
            node.run("systemctl", "is-active", "jvmsnoop", status=3)
            yield node


@pytest.fixture
def node(installed):
    yield installed
    print(installed.journal("-u", "jvmsnoop", "-n", "40"))
    installed.run("systemctl", "stop", "jvmsnoop", "app", status=None)
    installed.run("systemctl", "reset-failed")
    installed.run("journalctl", "--rotate", "--vacuum-time=1us")
    installed.run("rm", "-rf", "/var/lib/jvmsnoop", "/var/log/jvmsnoop", "/etc/default/jvmsnoop")


def start(node, settings, unit=""):
    node.write(CONFIG, settings)
    node.write(DROP_IN, f"[Service]\n{unit}")
    node.run("systemctl", "daemon-reload")
    node.run("systemctl", "restart", "jvmsnoop")


def unit_property(node, name):
    return node.run("systemctl", "show", "--value", "-p", name, "jvmsnoop").strip()


def stop(node):
    node.run("systemctl", "stop", "jvmsnoop")
    assert unit_property(node, "Result") == "success"


def start_app(lab, node, image, command):
    """As another user, in a unit with a /tmp of its own."""
    unit = ["systemd-run", "--quiet", "--pipe", "--unit=app", f"--uid={NOBODY}", "-pPrivateTmp=1"]
    return Jvm(lab, image.jdk, lab.start(*node.enter, *unit, *command))


def scripted_jar(fixtures):
    """Its path in the node, and its hash."""
    jar = fixtures.jar("scripted")
    digest = hashlib.sha256(jar.read_bytes()).hexdigest()
    return f"/fixtures/{jar.relative_to(fixtures.folder)}", digest


def test_the_manuals_example_works_and_a_wrong_reload_fails(lab, node, image):
    example = re.search(r"```ini\n(.*?)```", (CHECKOUT / "docs/collector.md").read_text(), re.S)[1]
    start(node, example)
    pid = unit_property(node, "MainPID")
    jvm = start_app(lab, node, image, image.java())
    feed = node.root / re.search(r"output = /(\S+)", example)[1]
    eventually(lambda: parse_json_lines(feed.read_text()).of("JvmProcess", pid=jvm.pid), "a line")

    for wrong, cause in (
        ("max-size = lots\n", f"{CONFIG}:1:"),
        ("output = /var/log/elsewhere.jsonl\n", "ReadWritePaths"),
        ("listen = 9743\n", "'listen' needs a restart"),
    ):
        node.write(CONFIG, wrong)
        node.run("systemctl", "reload", "jvmsnoop", status=1)
        assert cause in node.journal("-u", "jvmsnoop")
    node.write(CONFIG, "output = /var/log/jvmsnoop/other.jsonl\n")
    node.run("systemctl", "reload", "jvmsnoop")
    jvm.finish()
    other = node.root / "var/log/jvmsnoop/other.jsonl"
    eventually(lambda: parse_json_lines(other.read_text()).of("JvmExit", pid=jvm.pid), "its exit")
    assert unit_property(node, "MainPID") == pid
    stop(node)


@pytest.mark.parametrize("uprobes", ["auto", "perf"])
def test_the_sandbox_allows_agents_memory_and_stacks(lab, node, image, fixtures, uprobes):
    start(node, f"listen = 9743\njdk = /opt/jre\nuprobes = {uprobes}\n", FILTER_KILLS)
    status = node.run("cat", f"/proc/{unit_property(node, 'MainPID')}/status")
    assert "Seccomp:\t2" in status
    jvm = start_app(lab, node, image, image.java())
    jar, digest = scripted_jar(fixtures)
    node.run("jattach", jvm.pid, "load", "instrument", "false", jar)
    jvm.send("call java.lang.System gc")

    assert {"serve", "main"} <= set(leaks.methods(node.wait_for(lab, "GcRequest")))
    memory = node.wait_for(lab, "ResidentMemory", pid=jvm.pid)
    assert min(memory.javaHeap, memory.metaspace, memory.mallocUsed, memory.threadStacks) > 0
    for part in (digest, 'client_program="jattach"', 'evidence="observed"'):
        eventually(lambda part=part: part in node.get(METRICS), part)
    jvm.finish()
    assert node.wait_for(lab, "JvmExit", pid=jvm.pid).exitCode == 0
    stop(node)
    assert not node.stored(lab).losses()


def test_the_sandbox_allows_the_search_for_a_leak(lab, node, image, fixtures):
    start(node, "jdk = /opt/jre\nmalloc-budget = 5%\n", FILTER_KILLS)
    library = f"/fixtures/{fixtures.library('leak').relative_to(fixtures.folder)}"
    leak = [f"-Dlibrary={library}", "-Dleak=malloc:1024", "-Drate=4000"]
    start_app(lab, node, image, [image.jdk.java, "-cp", "/fixtures/classes", *leak, "Leak"])

    eventually(lambda: leaks.is_blamed(node.stored(lab), "Java_Leak_malloc"), "the leak's site")
    assert leaks.share_of("leak", leaks.blamed(node.stored(lab))) > 0.5
    stop(node)


def test_a_jar_that_only_the_jvms_descriptor_reaches_is_hashed(lab, node, image, fixtures):
    jar, digest = scripted_jar(fixtures)
    node.run("cp", jar, "/opt/agent.jar")
    start_app(lab, node, image, image.java("-javaagent:/opt/agent.jar"))
    node.run("chmod", "0", "/opt/agent.jar")
    node.run("rm", "/opt/agent.jar")

    def hash_under(unit):
        start(node, "", unit)
        file = node.wait_for(lab, "AgentFile")
        stop(node)
        node.run("rm", "-r", "/var/lib/jvmsnoop")
        return file.sha256

    assert not hash_under("SystemCallFilter=~pidfd_getfd\n")
    assert hash_under(FILTER_KILLS) == digest


def test_the_sandbox_allows_uploads(lab, node, image):
    with contextlib.closing(node.in_its_network(s3.StrictStore)) as store:
        node.write("/etc/default/jvmsnoop", "".join(f"{k}={v}\n" for k, v in store.env().items()))
        start(node, f"upload = s3://{s3.BUCKET}\n", FILTER_KILLS)
        jvm = start_app(lab, node, image, image.java())
        node.wait_for(lab, "JvmProcess", pid=jvm.pid)
        jvm.finish()
        eventually(lambda: any(key.endswith("-last.jfr") for key in [*store.objects]), "the chunk")
        stop(node)


def test_under_real_sudo_every_output_is_the_users(lab, node, image):
    start(node, "")
    jvm = start_app(lab, node, image, image.java())
    node.wait_for(lab, "JvmProcess", pid=jvm.pid)
    node.run("useradd", "--create-home", "alice")
    node.write("/etc/sudoers.d/alice", "alice ALL=(ALL) NOPASSWD: ALL\n")

    def as_alice(line):
        return node.run("su", "-", "alice", "-c", line)

    as_alice(f"sudo jvmsnoop trace -p {jvm.pid} -d 1s -o t.jfr -o t.jsonl -o t-%p.jfr")
    as_alice("sudo jvmsnoop report /var/lib/jvmsnoop -o r.html")
    as_alice("sudo jvmsnoop export -o e.jfr -o e.jsonl")
    collect = f"sudo jvmsnoop collect -p {jvm.pid} --repository /var/lib/other -o c.jsonl"
    collector = lab.start(*node.enter, "su", "-", "alice", "-c", collect)
    collector.wait_for_output(READY)
    jvm.finish()
    collector.wait()

    names = f"c.jsonl e.jfr e.jsonl r.html t-{jvm.pid}.jfr t.jfr t.jsonl".split()
    assert sorted(as_alice("find * -user alice -readable -size +0").split()) == names


def test_an_upgrade_restarts_it_and_a_purge_stops_it(node):
    start(node, "max-age = 3d\n")
    node.run("systemctl", "enable", "jvmsnoop")
    pid = unit_property(node, "MainPID")
    node.run("dpkg", "--install", "/jvmsnoop.deb")
    assert unit_property(node, "MainPID") not in (pid, "0")

    node.run("dpkg", "--purge", "jvmsnoop")
    assert unit_property(node, "MainPID") == "0"
    assert not list(node.root.glob("etc/systemd/system/*.wants/jvmsnoop.service"))
    assert (node.root / "var/lib/jvmsnoop/format").exists()
    node.run("dpkg", "--install", "/jvmsnoop.deb")
