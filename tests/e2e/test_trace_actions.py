"""What agents do through their envs, and what their class file hooks cost and change."""

import re
import shutil
import time
import zipfile

import pytest

from harness.checks import MS, assert_within
from harness.findings import finding
from harness.process import wait_until
from test_trace_real_agents import BYTEMAN_RULE, JDWP_OPTIONS, debian_jar

pytestmark = pytest.mark.root


@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
@pytest.mark.jdk_core
@pytest.mark.arm64_core
def test_actions_are_those_that_the_agent_logged(lab, fixtures, private_jdk, jdk_major, stripped):
    acting = fixtures.library("acting")
    trace, jvm = lab.traced_jvm(private_jdk(jdk_major, stripped))
    jvm.attach(acting, "retransformer,retransformer,tagger,impossible,step:50,hook-on,retransform")
    jvm.attach(acting, "retransform-array,redefine,hook-off,gc")
    jvm.finish()

    code = dict(jvm.log().where(what="action").values("step", "code"))
    assert all(code[step] for step in ("impossible", "retransform-array", "redefine"))
    events = trace.lines()
    assert events.of("AgentAction").values("action", "detail", "count", "result") == [
        ("add-capabilities", "can_redefine_classes,can_retransform_classes", 1, 0),
        ("add-capabilities", "can_tag_objects", 1, 0),
        ("add-capabilities", None, 1, code["impossible"]),
        ("hook-on", None, 1, 0),
        ("retransform", None, 2, 0),
        ("retransform", None, 1, code["retransform-array"]),
        ("redefine", None, 1, code["redefine"]),
        ("hook-off", None, 1, 0),
        ("force-gc", None, 1, 0),
    ]
    env = jvm.log().where(what="env").only().address
    assert set(events.of("AgentAction").values("agentId", "address")) == {(1, env)}
    assert not events.of("TransformTotal")


def test_a_class_that_is_redefined(lab, fixtures, jdk):
    compiled = (fixtures.classes / "Greeting.class").read_bytes()
    (lab.folder / "Greeting").write_bytes(compiled.replace(b"as-compiled", b"redefined!!"))
    trace, jvm = lab.traced_jvm(jdk)
    assert jvm.send("call", "Greeting", "text") == "as-compiled"
    jvm.attach(fixtures.library("acting"), "retransformer,redefine-from:Greeting")
    assert jvm.send("call", "Greeting", "text") == "redefined!!"
    jvm.finish()

    redefine = trace.recording(jdk).one("AgentAction", action="redefine")
    assert (redefine.agentId, redefine["count"], redefine.result) == (1, 1, 0)
    before, after = jvm.log().where(what="action").values("time")
    assert_within(redefine, before, after)


def test_a_chatty_agent_is_summed(lab, fixtures, any_jdk):
    trace, jvm = lab.traced_jvm(any_jdk, f"-agentlib:jdwp={JDWP_OPTIONS}", live=True)
    jvm.attach(fixtures.library("acting"), "toggle:1000")
    wait_until(
        lambda: sum(trace.wait_for("AgentAction", action="hook-off").values("calls")) == 1000,
        "the sum, while the JVM runs",
    )
    jvm.finish()

    actions = trace.lines().of("AgentAction")
    assert sum(actions.where(action="hook-on", agentId=2).values("count")) == 1000
    assert "can_suspend" in actions.where(agentId=1)[0].detail
    assert len(actions) < 40


def test_four_agents_each_pay_for_their_own_phase(lab, fixtures, jdk):
    scripted = fixtures.library("scripted")
    trace, jvm = lab.traced_jvm(
        jdk,
        f"-agentpath:{scripted}=env,sleep:600",
        f"-agentpath:{fixtures.library('no_unload')}=env,init:200",
        f"-javaagent:{fixtures.jar('scripted')}=sleep:300",
        f"-javaagent:{fixtures.jar('slow_transformer')}=App:900",
        arguments=["--transforms"],
    )
    serving_ns = time.time_ns()
    jvm.finish()

    events = trace.recording(jdk)
    assert events.one("AgentStartup", agentId=1).duration >= 600 * MS
    assert events.one("AgentInit", agentId=2).duration >= 200 * MS
    assert events.one("AgentInit", agentId=3).duration >= 300 * MS
    assert events.of("TransformTotal", agentId=4)[-1].totalTime >= 900 * MS

    # No phase reaches into what the agents logged before or after it, however slow the machine.
    log = jvm.log()
    _, second_enters = log.where(what="enter").values("time")
    first_returns, second_returns = log.where(what="return").values("time")
    init_begins, init_ends, premain_begins, premain_ends = (
        log.where(what=what).only().time
        for what in ("init", "init-return", "java-enter", "java-return")
    )
    created_ns = events.one("JvmProcess").startTime
    assert_within(events.one("AgentStartup", agentId=1), created_ns, second_enters)
    for agent_id in (2, 3, 4):
        assert_within(events.one("AgentStartup", agentId=agent_id), first_returns, init_begins)
    assert_within(events.one("AgentInit", agentId=2), second_returns, premain_begins)
    assert_within(events.one("AgentInit", agentId=3), init_ends, serving_ns - 900 * MS)
    last_init = events.one("AgentInit", agentId=4)
    assert_within(last_init, premain_ends, serving_ns - 900 * MS)
    hook_ns = events.of("TransformTotal", agentId=4)[-1].totalTime
    assert hook_ns <= events.one("JvmExit").startTime - last_init.startTime
    for total in events.of("TransformTotal"):
        assert total.agentId == 4 or total.totalTime <= serving_ns - 900 * MS - premain_begins

    summary = finding(lab, trace, "slow-agent").summary
    for name, phase in [
        ("libscripted.so", "loading"),
        ("scripted.jar", "premain"),
        ("slow_transformer.jar", "its class file hook"),
    ]:
        assert re.search(rf"{name} spent [^;]*?in {phase}", summary)


@pytest.mark.jdk_core
@pytest.mark.arm64_core
def test_nested_loads_count_once_and_a_copy_is_no_change(lab, fixtures, private_jdk, jdk_major):
    jdk = private_jdk(jdk_major, stripped=True)
    inner = shutil.copy(fixtures.jar("slow_transformer"), lab.folder / "inner.jar")
    trace, jvm = lab.traced_jvm(
        jdk,
        f"-javaagent:{fixtures.jar('slow_transformer')}=Garbage:0:Hello",
        f"-javaagent:{inner}=Hello:500",
        f"-agentpath:{fixtures.library('acting')}=copy:Garbage,hook-on",
        arguments=["--transforms"],
    )
    jvm.send("call", "Garbage", "make", 0)
    jvm.finish()

    events = trace.lines()
    outer, nested, native = (events.of("TransformTotal", agentId=id)[-1] for id in (1, 2, 3))
    assert nested.totalTime >= 500 * MS
    assert outer.totalTime < nested.totalTime
    hooked = jvm.log().where(what="class").values("name")
    assert {"Garbage", "Hello"} <= set(hooked)
    assert (native.classesSeen, native.classesChanged) == (len(hooked), 0)
    assert not events.of("ClassTransform")


@pytest.mark.parametrize("first", ["jacoco", "byteman"])
def test_jacoco_and_byteman_in_either_order(lab, jdk, first):
    with zipfile.ZipFile(debian_jar("org.jacoco.agent.jar")) as outer:
        jacoco = outer.extract("jacocoagent.jar", lab.folder)
    (lab.folder / "rule.btm").write_text(BYTEMAN_RULE)
    for folder in ("by-jacoco", "by-byteman"):
        (lab.folder / folder).mkdir()
    options = {
        "jacoco": f"-javaagent:{jacoco}=includes=App:Garbage,classdumpdir=by-jacoco",
        "byteman": f"-javaagent:{debian_jar('byteman.jar')}=script:rule.btm",
    }
    ids = {name: 1 if name == first else 2 for name in options}
    variables = {"JAVA_TOOL_OPTIONS": options.pop(first)}
    trace, jvm = lab.traced_jvm(
        jdk,
        *options.values(),
        "-Dorg.jboss.byteman.dump.generated.classes",
        "-Dorg.jboss.byteman.dump.generated.classes.directory=by-byteman",
        arguments=["--transforms"],
        env=variables,
    )
    jvm.send("call", "Garbage", "make", 0)
    jvm.finish()

    events = trace.lines()
    assert events.of("AgentFile").sorted_by("agentId").values("source") == [
        "JAVA_TOOL_OPTIONS",
        "command-line",
    ]
    gained = events.of("AgentAction", detail="can_retransform_classes")
    assert gained.values("agentId") == [ids["byteman"]]
    for name, id in ids.items():
        dumped = {path.name.split(".")[0] for path in (lab.folder / f"by-{name}").glob("*.class")}
        changed = events.of("ClassTransform", agentId=id).values("className")
        # JaCoCo also adds a field to one class of the JDK's, of which it keeps no dump.
        assert {name for name in changed if not name.startswith("java/")} == dumped
        assert "App" in dumped
        assert events.of("TransformTotal", agentId=id)[-1].classesChanged == len(changed)
    # Whatever their order, an agent that can retransform sees a class last.
    by_jacoco, by_byteman = events.of("ClassTransform", className="App")
    assert (by_jacoco.agentId, by_byteman.oldSize) == (ids["jacoco"], by_jacoco.newSize)
    assert by_jacoco.oldSize == (lab.fixtures.classes / "App.class").stat().st_size
    assert by_byteman.newSize == (lab.folder / "by-byteman/App.class").stat().st_size
    assert "App" in finding(lab, trace, "transformer-conflict").summary


@pytest.mark.jdks(11, 17, 21, 25)
def test_a_launcher_agent_is_named(lab, fixtures, jdk):
    jar = shutil.copy(fixtures.jar("launcher"), lab.folder / "my app.jar")
    trace = lab.trace(command=[jdk.java, "-jar", "my app.jar", "other.jar"], live=True)
    env = trace.wait_for("EnvCreate").only()
    trace.wait()

    assert "the launcher agent ran" in trace.process.stderr
    assert (env.launcherJar, env.agentId) == (str(jar), 0)
    assert not trace.lines().agents()
    assert trace.process.stderr.count("my app.jar") >= 3


def test_a_library_that_takes_an_env_in_jni_onload_is_named(lab, fixtures, any_jdk):
    library = fixtures.library("jni_env")
    trace, jvm = lab.traced_jvm(any_jdk)
    jvm.send("load", library)
    jvm.finish()

    env = trace.lines().one("EnvCreate")
    assert (env.caller, env.agentId, env.launcherJar) == (str(library), 0, None)
    assert "libjni_env.so" in trace.process.stderr.partition("JvmExit")[2]
