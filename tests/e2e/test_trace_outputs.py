"""What trace writes: files that every JDK opens, safe text, no secrets, and honest gaps."""

import re
import signal
from datetime import UTC, datetime

import pytest

from harness.events import jfr_tool, parse_json_lines, read_recording
from harness.process import wait_until
from tools.testbed import jdks

pytestmark = pytest.mark.root

SECRETS = ("FAKE123", "hunter2", "0123456789abcdef0123456789abcdef")
SECRET_OPTIONS = "env,token=FAKE123,url=https://user:hunter2@db.invalid/x," + SECRETS[2]


def everything_written(trace):
    return (
        trace.process.stderr_path.read_bytes() + trace.jsonl.read_bytes() + trace.jfr.read_bytes()
    )


@pytest.mark.parametrize("agents", [0, 2])
def test_every_jdk_opens_the_recording(lab, fixtures, any_jdk, private_jdk, agents):
    options = [
        f"-agentpath:{fixtures.library('scripted')}=env,env,dispose",
        f"-javaagent:{fixtures.jar('scripted')}",
    ]
    trace = lab.trace(command=lab.java(any_jdk, *options[:agents], app=[])).wait()

    events = trace.recording()
    assert len(events.agents()) == agents
    for reader in map(private_jdk, jdks.selected()):
        assert trace.recording(reader) == events
        assert re.search(r"jvmsnoop\.JvmExit +1 ", jfr_tool(reader, "summary", trace.jfr))
        assert jfr_tool(reader, "print", trace.jfr).count("Agent {") == agents


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_ends_the_recording_and_not_the_jvm(lab, fixtures, any_jdk, number):
    jvm = lab.jvm(any_jdk)
    trace = lab.trace("-p", jvm.pid)
    jvm.attach(fixtures.library("scripted"), "env")
    attach = jvm.start_attach(fixtures.library("scripted"), "pause:go")
    wait_until(lambda: jvm.log().where(what="pause"), "the agent to pause")
    events = trace.stop(number).recording()
    (lab.folder / "go").touch()
    attach.wait()
    jvm.finish()

    assert events.agents().values("options", "disposalTime") == [("env", None)]
    assert events.of("AgentStartup").values("outcome") == ["returned", None]
    assert not events.of("JvmExit")
    assert "libscripted.so" in trace.process.stdout


def test_json_lines_have_standard_output_to_themselves(lab, fixtures, any_jdk):
    java = lab.java(any_jdk, f"-agentpath:{fixtures.library('scripted')}=env", app=["echo mine"])
    process = lab.run(*lab.trace_command("-o", "-", "--", *java))

    assert parse_json_lines(process.stdout).agents().values("options") == ["env"]
    assert "App: mine\n" in process.stderr
    assert "libscripted.so" in process.stderr


def test_a_file_per_jvm(lab, fixtures, any_jdk):
    began = datetime.now(UTC).timestamp()
    first, second = lab.jvm(any_jdk), lab.jvm(any_jdk)
    outputs = ["-o", "jvm-%p-%t.jfr", "-o", "jvm-%p.jsonl"]
    trace = lab.trace("-p", f"{first.pid},{second.pid}", *outputs)
    for jvm in (first, second):
        jvm.attach(fixtures.library("scripted"), f"env,for-{jvm.pid}")
        jvm.finish()
    trace.wait()

    assert len(list(lab.folder.glob("jvm-*"))) == 4
    for jvm in (first, second):
        [path] = lab.folder.glob(f"jvm-{jvm.pid}-*.jfr")
        started = datetime.strptime(path.stem.split("-")[2], "%Y%m%dT%H%M%S%z").timestamp()
        assert began - 2 <= started <= jvm.log()[0].time / 10**9
        lines = parse_json_lines((lab.folder / f"jvm-{jvm.pid}.jsonl").read_text())
        for events in (read_recording(any_jdk, path), lines):
            assert set(events.values("pid")) == {jvm.pid}
            assert events.agents().values("options") == [f"env,for-{jvm.pid}"]


def test_a_killed_trace_leaves_the_old_file(lab, any_jdk):
    old = lab.folder / "old.jfr"
    old.write_text("an earlier recording")
    trace, _ = lab.traced_jvm(any_jdk, arguments=["-o", old])
    trace.stop(signal.SIGKILL, -signal.SIGKILL)
    assert old.read_text() == "an earlier recording"


@pytest.mark.parametrize("mode", ["secrets", "all", "none"])
def test_secrets_reach_no_output_unless_asked_for(lab, fixtures, any_jdk, mode):
    library, jar = fixtures.library("scripted"), fixtures.jar("scripted")
    trace, jvm = lab.traced_jvm(
        any_jdk,
        f"-agentpath:{library}={SECRET_OPTIONS}",
        f"-javaagent:{jar}={SECRET_OPTIONS}",
        "-Ddb.password=hunter2",
        "-Dcolour=turquoise",
        arguments=[] if mode == "secrets" else ["--redact", mode],
    )
    jvm.attach(library, SECRET_OPTIONS)
    jvm.attach(jar, SECRET_OPTIONS)
    jvm.attach(lab.folder / "libabsent.so", SECRET_OPTIONS, succeeds=None)
    jvm.finish()

    assert len(trace.recording().agents()) == 4
    written = everything_written(trace)
    for secret in SECRETS:
        assert (secret.encode() in written) == (mode == "none"), secret
    assert (b"turquoise" in written) == (mode != "all")


def test_long_options_are_cut_and_strange_bytes_are_escaped(lab, fixtures, any_jdk):
    agent = f"-agentpath:{fixtures.library('scripted')}=env,".encode()
    strange = b"\x1b[2J\x07\r\n\xff\xc3(\xc2\x9b," + "é☃".encode()
    trace, jvm = lab.traced_jvm(
        any_jdk, agent + b"long," * 13108, agent + strange, arguments=["--redact", "none"]
    )
    jvm.finish()

    assert len(jvm.log()[0].options) > 65536
    for events in (trace.recording(), trace.lines()):
        long, escaped = events.agents().values("options")
        assert long.endswith("...[cut]")
        assert jvm.log()[0].options.startswith(long.removesuffix("...[cut]"))
        assert 4000 < len(long) <= 4095 + len("...[cut]")
        assert escaped == r"env,\x1b[2J\x07\x0d\x0a\xff\xc3(\xc2\x9b,é☃"
    text = trace.process.stderr_path.read_bytes().decode("utf-8")
    assert r"\x1b[2J" in text
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def test_an_overflow_is_a_gap_and_makes_no_wrong_instance(lab, fixtures, any_jdk):
    library = fixtures.library("scripted")
    trace, jvm = lab.traced_jvm(any_jdk, arguments=["--ring-size", "64K"], live=True)
    jvm.attach(library, "env,before")
    trace.wait_for("AgentStartup")
    trace.process.suspend()
    # The first one's return is lost. So are the second one's call and first env, but not its last.
    jvm.attach(library, "env,churn:3000")
    straddling = jvm.start_attach(library, "env,pause:go,env")
    wait_until(lambda: jvm.log().where(what="pause"), "the agent to pause")
    trace.process.resume()
    trace.wait_for("Gap", reason="ring-overflow")
    (lab.folder / "go").touch()
    straddling.wait()
    jvm.attach(library, "status")
    jvm.attach(library, "env,after")
    jvm.finish()

    events, log = trace.recording(), jvm.log()
    seen = len(events.of("EnvCreate", evidence="observed") + events.of("EnvDispose"))
    unseen = len(log.where(what="env") + log.where(what="dispose")) - seen
    lost = sum(events.of("Gap", reason="ring-overflow").values("count"))
    # The two startups' own records were lost as well.
    assert 1000 < unseen <= lost <= unseen + 30

    assert events.agents().values("options") == ["env,before", "env,churn:3000", "env,after"]
    first_envs = {line.options: log[i + 1] for i, line in enumerate(log) if line.what == "enter"}
    for agent in events.agents():
        identity = events.one("EnvCreate", agentId=agent.agentId, identity=True)
        assert identity.address == first_envs[agent.options].address
        assert agent.disposalTime is None
    assert events.one("EnvCreate", address=log.where(what="env")[-2].address, agentId=0)
    assert events.one("AgentStartup", options="env,churn:3000").outcome is None
    assert events.of("AgentStartup", options="status").values("agentId", "depth") == [(0, 0)]
