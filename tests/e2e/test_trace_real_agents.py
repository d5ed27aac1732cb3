"""trace against agents that people run, from the JDK and from Debian's packages."""

import zipfile
from pathlib import Path

import pytest

from tools.testbed import Missing

pytestmark = pytest.mark.root

JDWP_OPTIONS = "transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0"
BYTEMAN_RULE = """RULE greet
CLASS App
METHOD main
AT ENTRY
IF true
DO traceln("the rule fired")
ENDRULE
"""


def debian_jar(name):
    path = Path("/usr/share/java", name)
    if not path.exists():
        raise Missing(f"no {path}: 'tools/setup.sh test' installs it")
    return path


def test_jdwp_jacoco_byteman_and_byte_buddy(lab, jdk):
    byteman, byte_buddy = debian_jar("byteman.jar"), debian_jar("byte-buddy-agent.jar")
    with zipfile.ZipFile(debian_jar("org.jacoco.agent.jar")) as outer:
        jacoco = outer.extract("jacocoagent.jar", lab.folder)
    (lab.folder / "rule.btm").write_text(BYTEMAN_RULE)
    trace, jvm = lab.traced_jvm(
        jdk,
        f"-agentlib:jdwp={JDWP_OPTIONS}",
        f"-javaagent:{jacoco}=destfile=coverage.exec,includes=App",
        f"-javaagent:{byteman}=script:rule.btm",
    )
    jvm.attach(byte_buddy)
    jvm.attach("jdwp", JDWP_OPTIONS, succeeds=None)
    jvm.finish()

    assert "Listening for transport" in trace.process.stdout
    assert "the rule fired" in trace.process.stdout
    assert b"App" in (lab.folder / "coverage.exec").read_bytes()
    events = trace.recording(jdk)
    assert events.agents().values("type", "name", "options", "dynamic") == [
        ("jdk.NativeAgent", "jdwp", JDWP_OPTIONS, False),
        ("jdk.JavaAgent", jacoco, "destfile=coverage.exec,includes=App", False),
        ("jdk.JavaAgent", str(byteman), "script:rule.btm", False),
        ("jdk.JavaAgent", str(byte_buddy), None, True),
    ]
    assert Path(events.one("NativeAgent").path).samefile(next(jdk.home.rglob("libjdwp.so")))
    assert sorted(events.of("EnvCreate").values("agentId")) == [1, 1, 2, 3, 3, 4, 4]
    assert events.of("AgentInit").values("agentId") == [1, 2, 3]
    assert events.of("AgentStartup")[-1].outcome == "entry-point-missing"
    assert not events.losses()
    for name in ("jdwp", "jacocoagent.jar", "byteman.jar", "byte-buddy-agent.jar"):
        assert name in trace.process.stderr


def test_a_jvm_that_only_runs_jfr_has_no_agent(lab, jdk):
    java = lab.java(jdk, "-XX:StartFlightRecording=filename=own.jfr", app=[])
    events = lab.trace(command=java).wait().recording(jdk)

    assert (lab.folder / "own.jfr").stat().st_size > 0
    assert not events.agents() + events.of("AgentStartup") + events.of("AgentLibrary")
    env = events.one("EnvCreate")
    assert (env.agentId, env.identity, Path(env.caller).name) == (0, False, "libjvm.so")
