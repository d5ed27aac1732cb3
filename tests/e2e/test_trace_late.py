"""trace on JVMs that were already running: recovered state, continued by live events."""

import hashlib
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness.checks import assert_matches_log, live_envs
from harness.process import as_user, wait_until

pytestmark = pytest.mark.root


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
@pytest.mark.parametrize("target", ["-p", "--cgroup"])
def test_a_late_trace_agrees_with_the_log(
    lab, fixtures, private_jdk, jdk_major, cgroup, target, stripped
):
    owner, anonymous = fixtures.library("scripted"), fixtures.library("no_unload")
    early_jar, attached_jar = fixtures.jar("scripted"), fixtures.jar("retransforming")
    jvm = lab.jvm(
        private_jdk(jdk_major, stripped),
        f"-agentpath:{owner}=env,init:0",
        f"-javaagent:{early_jar}=early",
        prefix=cgroup.enter(),
    )
    jvm.attach(owner, "env,dispose")
    # Without a callback, nothing in memory says whose env this is.
    jvm.attach(anonymous, "env")
    jvm.attach(attached_jar, "attached")
    owned_env, anonymous_env = live_envs(jvm.log())

    trace = lab.trace(target, jvm.pid if target == "-p" else cgroup.path, live=True)
    jvm.attach(owner, "env-once")
    jvm.attach(owner, "dispose-oldest")
    jvm.attach(anonymous, "env,live")
    jvm.finish()
    if target == "--cgroup":
        trace.wait_for("JvmExit")
        trace.stop()
    events, log = trace.wait().recording(), jvm.log()

    assert sorted(events.agents().values("name", "options", "dynamic", "evidence")) == sorted(
        [
            (str(anonymous), "env,live", True, "observed"),
            (str(attached_jar), "attached", True, "recovered"),
            (str(owner), "env,init:0", False, "inferred"),
            (str(early_jar), "early", False, "recovered"),
        ]
    )
    agent = events.one("NativeAgent", path=str(owner))
    recovered = events.of("EnvCreate", evidence="recovered")
    assert len(recovered) == 2 + 3, "the two jars hold three envs"
    assert recovered.where(address=owned_env).only().agentId == agent.agentId
    assert recovered.where(address=anonymous_env).only().agentId == 0
    assert events.one("EnvCreate", evidence="observed").address == log.where(what="env")[-1].address
    disposal = events.one("EnvDispose", address=owned_env)
    assert (disposal.agentId, disposal.lifetime) == (agent.agentId, None)
    assert agent.disposalTime == disposal.startTime

    assert events.of("AgentStartup").values("options") == ["env-once", "dispose-oldest", "env,live"]
    for path in map(str, (owner, anonymous)):
        library = events.one("AgentLibrary", path=path)
        assert library.startups == len(log.where(what="enter", library=path))
        assert library.unloadCalls == len(log.where(what="unload", library=path))
    assert events.of("Gap", reason="late-start", pid=jvm.pid)
    assert events.one("JvmExit").exitCode == 0


def test_only_the_named_pids_are_watched_and_only_for_the_duration(lab, fixtures, any_jdk):
    library = fixtures.library("scripted")
    first, second, outsider = (lab.jvm(any_jdk) for _ in range(3))
    trace = lab.trace("-p", first.pid, "-p", second.pid, "-p", first.pid, live=True)
    for jvm in (outsider, first, second):
        jvm.attach(library, "env")
    assert "[uprobes]" not in Path(f"/proc/{outsider.pid}/maps").read_text()
    first.finish()
    trace.wait_for("JvmExit")
    second.attach(library, "env")
    second.finish()

    events = trace.wait().recording()
    assert sorted(events.agents().values("pid")) == sorted([first.pid, second.pid, second.pid])
    assert set(events.values("pid")) == {first.pid, second.pid}

    events = lab.trace("-p", outsider.pid, "-d", "100ms").wait().recording()
    assert events.one("AgentLibrary").startups == 1
    assert not events.of("JvmExit")
    outsider.finish()


@pytest.mark.parametrize(("kind", "link_type"), [("multi", "uprobe_multi"), ("perf", "perf")])
@pytest.mark.perf_uprobes
def test_each_kind_of_uprobe_sees_a_thread_that_starts_later(
    lab, fixtures, any_jdk, kind, link_type
):
    jvm = lab.jvm(any_jdk)
    trace = lab.trace("-p", jvm.pid, "--uprobes", kind)
    descriptors = Path(f"/proc/{trace.process.pid}/fdinfo").iterdir()
    links = re.findall(r"link_type:\s(\w+)", "".join(map(Path.read_text, descriptors)))
    assert set(links) & {"uprobe_multi", "perf"} == {link_type}
    jvm.attach(fixtures.library("scripted"), "env,env-thread,dispose")
    jvm.finish()
    assert_matches_log(trace.wait().lines(), jvm.log())


def test_memory_that_we_may_not_read_is_named_as_the_cause(lab, any_jdk):
    jvm = lab.jvm(any_jdk, prefix=as_user())
    without_override = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    trace = lab.trace("-p", jvm.pid, prefix=without_override)
    details = trace.stop(status=3).lines().of("Gap", reason="unsupported").values("detail")
    assert any("Permission denied" in detail for detail in details), details


def test_a_stopped_jvm_and_one_that_refuses_attach_are_left_as_they_are(lab, fixtures, any_jdk):
    agent = f"-javaagent:{fixtures.jar('scripted')}"
    closed = lab.jvm(any_jdk, agent, "-Xrs", "-XX:+DisableAttachMechanism")
    stopped = lab.jvm(any_jdk, agent)
    stopped.process.suspend()
    events = lab.trace("-p", f"{closed.pid},{stopped.pid}").stop().lines()
    stopped.process.resume()

    assert sorted(events.agents().values("pid")) == sorted([closed.pid, stopped.pid])
    for jvm in (closed, stopped):
        assert not Path(f"/tmp/.java_pid{jvm.pid}").exists()
        assert jvm.finish().stdout + jvm.process.stderr == f"App: {jvm.pid}\n"


@pytest.mark.kernel_core
def test_attaches_that_race_the_start_are_neither_lost_nor_doubled(lab, fixtures, jdk):
    library, jar = fixtures.library("scripted"), fixtures.jar("scripted")
    jvm = lab.jvm(jdk)
    loop = """for n in $(seq 500); do
        [ -e enough ] && break
        jattach "$0" load "$1" true env,sleep:1
        jattach "$0" load instrument false "$2=number-$n"
    done"""
    attacher = lab.start("sh", "-c", loop, jvm.pid, library, jar)
    wait_until(lambda: jvm.log().where(what="java-return"), "the first attach")
    trace = lab.trace("-p", jvm.pid, live=True)
    trace.wait_for("AgentStartup", 4)
    (lab.folder / "enough").touch()
    attacher.wait(None)
    jvm.finish()

    events, log = trace.wait().lines(), jvm.log()
    rounds = len(log.where(what="enter"))
    assert sorted(events.of("JavaAgent").values("options")) == sorted(
        f"number-{n}" for n in range(1, rounds + 1)
    )
    assert events.one("AgentLibrary", path=str(library)).startups == rounds
    addresses = events.of("EnvCreate").values("address")
    assert len(addresses) == len(set(addresses)) == 2 * rounds
    assert set(live_envs(log)) < set(addresses)


def test_a_startup_that_is_open_when_watching_begins(lab, fixtures, jdk):
    library = fixtures.library("scripted")
    jvm = lab.jvm(jdk)
    attach = jvm.start_attach(library, "env,init:0,pause:go,env")
    wait_until(lambda: jvm.log().where(what="pause"), "the agent to pause")
    trace = lab.trace("-p", jvm.pid, live=True)
    (lab.folder / "go").touch()
    attach.wait()
    trace.wait_for("AgentFile")
    events = trace.stop().lines()

    assert events.of("EnvCreate").values("address") == live_envs(jvm.log())
    assert events.of("AgentLibrary").values("path", "startups") == [(str(library), 1)]
    assert events.agents().values("path", "evidence") == [(str(library), "inferred")]


def test_agent_files_and_where_each_option_came_from(lab, fixtures, jdk):
    library, jar = fixtures.library("scripted"), fixtures.jar("scripted")
    attached = fixtures.jar("retransforming")
    env = {"JAVA_TOOL_OPTIONS": f"-javaagent:{jar}"}
    trace, jvm = lab.traced_jvm(jdk, f"-agentpath:{library}=env", env=env)
    jvm.attach(attached)
    jvm.attach(library, "status")
    jvm.finish()

    files = trace.recording(jdk).of("AgentFile").sorted_by("agentId")
    assert files.values("agentId", "path", "sha256", "fileState", "source") == [
        (1, str(jar), sha256(jar), "present", "JAVA_TOOL_OPTIONS"),
        (2, str(library), sha256(library), "present", "command-line"),
        (3, str(attached), sha256(attached), "present", "attach"),
    ]
    assert files.values("title", "version", "agentClass") == [
        ("Scripted agent", "1.2.3", "ScriptedAgent"),
        (None, None, None),
        ("Retransforming agent", "4.5", "ScriptedAgent"),
    ]


def test_agent_files_that_were_deleted_or_replaced(lab, fixtures, jdk):
    originals = [fixtures.jar("scripted"), fixtures.library("scripted")]
    jar, library = (Path(shutil.copy(original, lab.folder)) for original in originals)
    jvm = lab.jvm(jdk)
    jvm.attach(jar)
    jvm.attach(library, "env,init:0")
    jar.unlink()
    library.unlink()
    shutil.copy(fixtures.library("no_unload"), library)
    events = lab.trace("-p", jvm.pid).stop().lines()

    assert events.agents().values("name") == [str(jar), str(library)]
    files = events.of("AgentFile").sorted_by("agentId")
    assert files.values("path", "sha256", "fileState", "source") == [
        (str(jar), sha256(originals[0]), "deleted", "attach"),
        (str(library), sha256(originals[1]), "replaced", "attach"),
    ]


MAP_AND_WAIT = """
import mmap, sys
with open(sys.argv[1], "rb") as file:
    code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
    print("mapped", flush=True)
    sys.stdin.readline()
    print("intact" if code[:] == file.read() else "probed", flush=True)
"""


@pytest.mark.parametrize("kind", ["foreign", "truncated"])
def test_a_libjvm_that_is_not_hotspots_is_unsupported(lab, fixtures, any_jdk, cgroup, kind):
    libjvm = lab.folder / "libjvm.so"
    if kind == "foreign":
        shutil.copy(fixtures.library("scripted"), libjvm)
    else:
        libjvm.write_bytes(any_jdk.libjvm.read_bytes()[: 8 << 20])
    impostor = lab.start(*cgroup.enter(), sys.executable, "-c", MAP_AND_WAIT, libjvm)
    impostor.wait_for_output("mapped")
    jvm = lab.jvm(any_jdk, f"-javaagent:{fixtures.jar('scripted')}", prefix=cgroup.enter())
    trace = lab.trace("--cgroup", cgroup.path)
    assert impostor.wait().stdout == "mapped\nintact\n"

    events = trace.stop(status=3).recording()
    gap = events.one("Gap", pid=impostor.pid, reason="unsupported")
    assert gap.detail in trace.process.stdout
    assert "no agents" not in trace.process.stdout.lower()
    assert events.agents().values("pid") == [jvm.pid]


def test_agent_files_past_the_limit_are_a_gap(lab, fixtures, any_jdk):
    jvm = lab.jvm(any_jdk)
    # So many agents may also pass the limit of envs whose allocations are told apart.
    trace = lab.trace("-p", jvm.pid, "--malloc", "off")
    attach = f"jattach {jvm.pid} load instrument false {fixtures.jar('scripted')}=label$n"
    lab.run("sh", "-ec", f"for n in $(seq 1026); do {attach}; done >/dev/null")
    jvm.finish()

    events = trace.wait().lines()
    assert len(events.of("AgentFile")) == 1024
    assert "agent files" in events.one("Gap", reason="map-full").detail


def test_a_jvm_that_may_be_checkpointed_is_listed_and_not_probed(lab, fixtures, any_jdk, cgroup):
    """A string flag is renamed once the JVMs have its value, as in test_ps_libjvm.py."""
    crac, library = any_jdk.copy(lab.folder / "jdk"), fixtures.library("scripted")
    (lab.folder / "commands").touch()
    agent = f"-agentpath:{library}=env,init:0"
    flagged = lab.jvm(crac, agent, "-XX:CompileCommandFile=commands", prefix=cgroup.enter())
    plain = lab.jvm(crac, agent, prefix=cgroup.enter())
    with crac.libjvm.open("r+b") as file:
        for found in re.finditer(b"CompileCommandFile\0", file.read()):
            file.seek(found.start())
            file.write(b"CRaCCheckpointTo\0")

    trace = lab.trace("--cgroup", cgroup.path)
    for jvm in flagged, plain:
        jvm.attach(library, "env,later")
    assert plain.maps("[uprobes]")
    assert not flagged.maps("[uprobes]")

    events = trace.stop(status=3).lines()
    assert events.agents(pid=plain.pid).values("options") == ["env,init:0", "env,later"]
    assert events.agents(pid=flagged.pid).values("options") == ["env,init:0"]
    assert "checkpoint" in events.one("Gap", pid=flagged.pid, reason="unsupported").detail
