"""collect as a service: its configuration, its privileges and what it refuses."""

import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness.checks import assert_one_error
from harness.collector import Repository, stop
from harness.events import parse_json_lines
from harness.process import PATIENCE_S, wait_until
from harness.trace import READY

pytestmark = pytest.mark.root

CAPABILITIES = {"dac_read_search": 2, "sys_ptrace": 19, "perfmon": 38, "bpf": 39, "restore": 40}
CAPABILITIES |= {"setgid": 6, "setuid": 7}
CAP_SYS_ADMIN = 21


def reload(collector, reply):
    before = collector.stderr.count(reply)
    collector.signal(signal.SIGHUP)
    wait_until(lambda: collector.stderr.count(reply) > before, reply, unless_ended=collector)


def test_a_messy_file_its_reloads_and_the_service_manager(lab, fixtures, any_jdk, cgroup):
    repository, config = Repository(lab), lab.folder / "jvmsnoop.conf"
    feed, library = lab.folder / "feed.jsonl", fixtures.library("scripted")
    text = (
        f"\ufeff[ Collect ]\r\n  Repository =  {lab.folder}/loses-to-the-flag \r\n"
        f'\tCGROUP="{cgroup.path}"\r\nJDK = None\r\nMax_Size = 8 MB ; enough\r\n'
        f"Redact = ALL\r\ncolour = blue\r\noutput = {feed}"
    )
    config.write_bytes(text.encode())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lab.folder / "notify"))
        manager.settimeout(PATIENCE_S)

        def expect(state):
            while not manager.recv(256).startswith(state):
                pass

        env = {"NOTIFY_SOCKET": lab.folder / "notify", "WATCHDOG_USEC": 3_000_000}
        arguments = ["collect", "--config", config, "--repository", repository.path]
        collector = lab.start(lab.binary, *arguments, env=env)
        expect(b"READY=1")
        assert READY in collector.stderr
        assert f"{config}:7: unknown setting 'colour' is ignored" in collector.stderr
        expect(b"WATCHDOG=1")
        jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
        repository.wait_for("JVMInformation")
        jvm.attach(library, "env,first")
        repository.wait_for("Finding", rule="dynamic-agent")

        rotated = feed.rename(lab.folder / "feed.1.jsonl")
        config.write_bytes(text.replace("8 MB", "9 MB").encode())
        reload(collector, "reloaded")
        expect(b"RELOADING=1")
        expect(b"READY=1")
    jvm.attach(library, "env,second")
    config.write_bytes(text.replace("Redact", "Redcat").encode())
    reload(collector, "the settings stay as they were")
    assert f"{config}:6: unknown setting 'redcat'; did you mean 'redact'?" in collector.stderr
    assert not repository.lines().of("Gap", reason="collector-down")

    config.write_bytes(text.replace("ALL", "none").encode())
    reload(collector, "reloaded")
    jvm.attach(library, "env,third")
    jvm.finish()
    repository.wait_for("JvmExit")
    stop(collector)

    events = repository.lines()
    assert events.agents().values("agentId", "evidence") == [(n, "observed") for n in (1, 2, 3)]
    assert not re.search("first|second", json.dumps(events.agents()))
    assert events.agents()[2].options == "env,third"
    assert events.one("Gap", reason="collector-down")
    for path, agent_ids in ((rotated, [1]), (feed, [2, 3])):
        assert parse_json_lines(path.read_text()).of("AgentStartup").values("agentId") == agent_ids
    assert not (lab.folder / "loses-to-the-flag").exists()


@pytest.mark.parametrize("uprobes", ["auto", "perf"])
@pytest.mark.perf_uprobes
def test_it_keeps_few_capabilities_and_they_suffice(lab, fixtures, any_jdk, cgroup, uprobes):
    repository = Repository(lab)
    collector = repository.collect(cgroup, "--uprobes", uprobes)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    repository.wait_for("JVMInformation")
    jvm.attach(fixtures.library("scripted"), "env")
    assert repository.wait_for("NativeAgent").only().evidence == "observed"

    status = Path(f"/proc/{collector.pid}/status").read_text()
    allowed = sum(1 << bit for bit in [*CAPABILITIES.values(), CAP_SYS_ADMIN])
    for name in ("CapPrm", "CapEff", "CapBnd"):
        assert int(re.search(rf"{name}:\s*(\w+)", status)[1], 16) & ~allowed == 0
    assert "NoNewPrivs:\t1" in status
    stop(collector)


def test_what_is_refused_is_left_untouched(lab, cgroup):
    def refusal(repository, *arguments, status=1):
        return lab.run(*repository.collect_command(cgroup, *arguments), status=status)

    repository = Repository(lab)
    first = repository.collect(cgroup)
    assert_one_error(refusal(repository), "another collector", repository.path)
    stop(first)
    assert_one_error(repository.export("-o", "x.jfr", status=1), "holds no JVM")

    (repository.path / "format").write_text("jvmsnoop repository 2\n")
    (repository.path / "lock").unlink()
    repository.path.chmod(0o750)
    assert_one_error(refusal(repository), "has format 2", "newer")
    assert_one_error(repository.export("--list", status=1), "has format 2")
    assert os.listdir(repository.path) == ["format"]
    assert repository.path.stat().st_mode & 0o777 == 0o750

    assert_one_error(refusal(Repository(lab, lab.folder)), "is not a jvmsnoop repository")
    assert lab.folder.stat().st_mode & 0o777 == 0o755
    foreign = Repository(lab, lab.folder / "foreign")
    foreign.path.mkdir()
    os.chown(foreign.path, 65534, 65534)
    assert_one_error(refusal(foreign), "belongs to user 65534")
    locked = Repository(lab, lab.folder / "locked")
    locked.path.mkdir()
    (locked.path / "lock").write_text("4242\n")
    assert_one_error(refusal(locked), "holds 'lock'")
    assert (locked.path / "lock").read_text() == "4242\n"
    unused = Repository(lab, lab.folder / "unused")
    assert_one_error(refusal(unused, "--max-size", "1K", status=2), "at least 1M")
    assert_one_error(refusal(unused, "-o", "x.jfr", status=2), "export writes JFR")
    assert_one_error(refusal(unused, "--config", "absent.conf"), "cannot read absent.conf")
    assert not unused.path.exists()
