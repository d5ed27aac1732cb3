"""No all-clear from not having looked, and no failed load taken for an agent."""

import re
import time
import zipfile

import pytest

from harness.events import parse_json_lines, read_jfr
from harness.process import wait_until
from harness.recordings import record
from test_trace_real_agents import debian_jar


def report(lab, path):
    """Its text on one line, and its findings by rule."""
    text = " ".join(lab.jvmsnoop("report", path).stdout.split())
    found = parse_json_lines(lab.jvmsnoop("report", "--json", path).stdout)
    for finding in found.where(severity="na"):
        assert finding.advice in text
    return text, {finding.rule: finding for finding in found}


def rules_with(found, severity):
    return {rule for rule, finding in found.items() if finding.severity == severity}


@pytest.mark.root
def test_an_env_without_callbacks_is_not_taken_for_no_agent(lab, fixtures, any_jdk):
    jvm = lab.jvm(any_jdk, f"-agentpath:{fixtures.library('scripted')}=env")
    trace = lab.trace("-p", jvm.pid).stop()
    text, found = report(lab, trace.jfr)

    assert jvm.log().where(what="env").only().depth == 0
    for said in (text, " ".join(trace.process.stdout.split())):
        assert "Could not tell whether it has agents: a JVMTI env has no known owner" in said
        assert "libscripted.so ? command-line 1" in said
        assert "it may be libscripted.so" in said
        assert "outside Agent_OnLoad" not in said
    assert {"multiple-agents", "dynamic-agent", "env-leak"} <= rules_with(found, "na")


@pytest.mark.root
@pytest.mark.parametrize("options", [[], ["-XX:StartFlightRecording"]], ids=["plain", "jfr"])
def test_a_running_jvm_without_agents_has_none(lab, any_jdk, options):
    jvm = lab.jvm(any_jdk, *options)
    trace = lab.trace("-p", jvm.pid).stop()
    _, found = report(lab, trace.jfr)

    assert "\n  No agents\n" in trace.process.stdout
    assert {"multiple-agents", "dynamic-agent", "env-leak"} <= rules_with(found, "ok")


@pytest.mark.root
@pytest.mark.parametrize("has_agent", [False, True], ids=["plain", "agent"])
def test_a_healthy_running_jvm_draws_no_finding(lab, fixtures, jdk, has_agent):
    jvm = lab.jvm(jdk, *([f"-javaagent:{fixtures.jar('scripted')}"] if has_agent else []))
    trace = lab.trace("-p", jvm.pid, "-d", "500ms").wait()
    text, found = report(lab, trace.jfr)

    assert not re.search(r"^ +(info|warning) ", trace.process.stdout, re.M)
    assert "not watched from its start, still running" in " ".join(trace.process.stdout.split())
    assert rules_with(found, "info") | rules_with(found, "warning") == set()
    assert found["coverage-gap"].severity == "na"
    assert "already running when watching began" in text
    assert "no exit recorded" in text
    lab.jvmsnoop("report", "--fail-on", "info", trace.jfr)


@pytest.mark.root
@pytest.mark.parametrize("how", ["System.load", "LD_PRELOAD", "late"])
def test_the_headline_names_a_library_that_takes_an_env(lab, fixtures, any_jdk, how):
    library = fixtures.library("preloaded" if how == "LD_PRELOAD" else "jni_callbacks")
    if how == "late":
        jvm = lab.jvm(any_jdk)
        jvm.send("load", library)
        trace = lab.trace("-p", jvm.pid)
    elif how == "System.load":
        trace, jvm = lab.traced_jvm(any_jdk)
        jvm.send("load", library)
    else:
        trace, jvm = lab.traced_jvm(any_jdk, prefix=["env", f"LD_PRELOAD={library}"])
        (lab.folder / "take-env").touch()
    wait_until(lambda: jvm.log().where(what="env"), "the library's env")
    jvm.finish()
    text, found = report(lab, trace.wait().jfr)

    headline = f"exited with 0 {library.name} uses JVMTI without being listed as an agent"
    assert headline in text
    assert headline in " ".join((trace.process.stdout + trace.process.stderr).split())
    assert found["dynamic-agent"].severity == "info"


@pytest.mark.root
@pytest.mark.parametrize("end", ["watching", "jvm"])
def test_a_premain_that_does_not_return(lab, fixtures, any_jdk, cgroup, end):
    agent = f"-javaagent:{fixtures.jar('scripted')}=sleep:60000"
    trace = lab.trace("--cgroup", cgroup.path, "--jdk", any_jdk.home, live=True)
    jvm = lab.start(*cgroup.enter(), *lab.java(any_jdk, agent))
    entered = wait_until(lambda: lab.agent_log().where(what="java-enter"), "premain").only().time
    wait_until(lambda: time.time_ns() > entered + 300_000_000, "premain to be slow")
    least_ns = time.time_ns() - entered - 1_000_000
    if end == "jvm":
        jvm.kill()
        trace.wait_for("JvmExit")
    init = trace.stop().lines().one("AgentInit")
    text, found = report(lab, trace.jfr)

    assert least_ns < (init.duration if end == "jvm" else init.elapsed) < least_ns + 30e9
    assert found["slow-agent"].severity in ("info", "warning")
    assert re.search(r"at least \S+ in premain \(unfinished\)", found["slow-agent"].summary)
    assert re.search(r"scripted\.jar java command-line 1 0 1 \S+s\+ ", text)
    assert found["unfinished-call"].severity == ("warning" if end == "jvm" else "na")


@pytest.mark.root
def test_jacoco_attached_on_top_of_itself_is_only_a_failed_startup(lab, any_jdk):
    with zipfile.ZipFile(debian_jar("org.jacoco.agent.jar")) as outer:
        jacoco = outer.extract("jacocoagent.jar", lab.folder)
    with zipfile.ZipFile(jacoco) as jar:
        assert b"Agent-Class" not in jar.read("META-INF/MANIFEST.MF")
    trace, jvm = lab.traced_jvm(any_jdk, f"-javaagent:{jacoco}=includes=App")
    jvm.attach(jacoco, succeeds=None)
    jvm.finish()
    text, found = report(lab, trace.jfr)

    assert "Failed to find Agent-Class" in trace.process.stdout + trace.process.stderr
    assert rules_with(found, "warning") == {"failed-startup"}
    assert {"multiple-agents", "dynamic-agent", "duplicate-agent"} <= rules_with(found, "ok")
    assert "exited with 0 1 agent AGENT" in text
    assert trace.recording().agents().values("loadError")[1] == 100


@pytest.mark.jdks(21, 25)
def test_a_jvms_own_recording_can_show_that_it_has_no_agents(lab, fixtures, jdk):
    path = record(lab, jdk, "echo done")
    text, found = report(lab, path)

    assert not read_jfr(jdk, path, "JavaAgent") + read_jfr(jdk, path, "NativeAgent")
    assert "own recording No agents" in text
    assert {"multiple-agents", "dynamic-agent"} <= rules_with(found, "ok")

    start = "-XX:StartFlightRecording=filename=off.jfr,jdk.NativeAgent#enabled=false"
    jvm = lab.jvm(jdk, start)
    jvm.attach(fixtures.library("scripted"), "env")
    jvm.finish()
    assert "Could not tell whether it has agents" in report(lab, "off.jfr")[0]
