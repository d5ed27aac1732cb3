"""export --core on real core dumps, against ps, jcmd and the agents' log."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.checks import assert_one_error, live_envs
from harness.cores import SMALL, WITH_CORES, gcore, kernel_core
from harness.events import parse_json_lines, read_recording
from harness.ps import columns, ps_one


def small_jvm(lab, jdk, *options, prefix=()):
    return lab.jvm(jdk, *SMALL, *options, prefix=prefix, env={"MALLOC_ARENA_MAX": 1})


def export(lab, core, *arguments, status=0):
    run = lab.jvmsnoop("export", "--core", core, "-o", "-", *arguments, status=status)
    return run, parse_json_lines(run.stdout)


def nmt_by_jcmd(jvm):
    """The bytes that each tag has from malloc, to the KB."""
    found = re.findall(r"-\s+([\w ]+) \(reserved=([^-]*)", jvm.jcmd("VM.native_memory summary"))
    return {tag: int(kb[1]) for tag, text in found if (kb := re.search(r"malloc=(\d+)KB", text))}


def assert_agrees_with_ps(events, listed):
    java = [agent for agent in listed["agents"] if agent["kind"] == "java"]
    native = [agent for agent in listed["agents"] if agent["kind"] == "native"]
    fields = ("name", "options", "dynamic", "evidence")
    assert events.of("JavaAgent").sorted_by("agentId").values(*fields) == columns(java, *fields)
    assert events.of("NativeAgent").sorted_by("agentId").values(*fields, "path") == columns(
        [agent for agent in native if agent["liveEnvs"]], *fields, "path"
    )
    libraries = events.of("AgentLibrary").values("path", "startups")
    assert set(columns(native, "path", "startups")) <= set(libraries)
    assert len(events.of("EnvCreate")) == listed["liveEnvs"]
    assert listed["version"] in events.one("JVMInformation").jvmVersion


@pytest.mark.root
@pytest.mark.parametrize("writer", ["gcore", "kernel"])
@pytest.mark.arm64_core
def test_a_core_gives_what_ps_gave(lab, fixtures, jdk, writer):
    scripted, jar = fixtures.library("scripted"), fixtures.jar("scripted")
    jvm = small_jvm(
        lab,
        jdk,
        "-XX:NativeMemoryTracking=summary",
        f"-agentpath:{scripted}=env,init:0,password=FAKE123",
        f"-javaagent:{jar}=early",
        prefix=WITH_CORES,
    )
    jvm.attach(scripted, "command")
    jvm.attach(jar, "late")
    jvm.attach(fixtures.library("no_unload"), "command")
    # The first collection adds to the tag GC, so it must not fall between the two readings.
    jvm.send("gc")
    nmt, listed = nmt_by_jcmd(jvm), ps_one(lab, jvm.pid)
    core = gcore(lab, jvm.pid) if writer == "gcore" else kernel_core(lab, jvm)

    run = lab.jvmsnoop("export", "--core", core, "-o", "out.jfr")

    assert run.stderr == ""
    events = read_recording(jdk, lab.folder / "out.jfr")
    assert len(listed["agents"]) == 4
    assert_agrees_with_ps(events, listed)
    assert set(live_envs(jvm.log())) <= set(events.of("EnvCreate").values("address"))
    process = events.one("JvmProcess")
    assert (process.pid, process.uid, process.libjvm) == (jvm.pid, os.getuid(), str(jdk.libjvm))
    assert events.of("Gap").values("reason", "evidence") == [("late-start", "recovered")]
    assert events.of("JvmExit").values("signal") == [signal.SIGABRT] * (writer == "kernel")
    assert events.of("JvmExit").values("cause") == ["signal"] * (writer == "kernel")
    assert events.one("MallocTag", tag="Java Heap").mappedBytes == pytest.approx(16 << 20, rel=0.1)
    for tag in ("Symbol", "GC"):
        assert events.one("MallocTag", tag=tag, source="nmt").liveBytes / 1024 == pytest.approx(
            nmt[tag], abs=2
        )
    assert b"FAKE123" not in (lab.folder / "out.jfr").read_bytes()

    # gcore writes its list of files last, and the kernel first.
    if writer == "gcore":
        os.truncate(core, core.stat().st_size - notes_size(core))
        run, events = export(lab, core, status=3)
        assert_one_error(run, "cut short")
        assert_agrees_with_ps(events, listed)
    else:
        os.truncate(core, core.stat().st_size // 20)
        run, events = export(lab, core, status=3)
        assert "cut short" in run.stderr
        assert events.one("JvmProcess").pid == jvm.pid
        assert events.one("Gap", reason="late-start").evidence is None
    core.unlink()


def notes_size(core):
    """From the notes, which the first program header describes, to the end of the file."""
    with open(core, "rb") as file:
        return core.stat().st_size - int.from_bytes(file.read(80)[72:], "little")


@pytest.mark.root
@pytest.mark.jdks(8, 17, 21)
def test_only_the_jvms_own_libjvm_is_accepted(lab, fixtures, jdk):
    jvm = small_jvm(lab, jdk, f"-javaagent:{fixtures.jar('scripted')}")
    core = gcore(lab, jvm.pid)
    root = lab.folder / "root"
    inside = root / jdk.libjvm.relative_to("/")
    inside.parent.mkdir(parents=True)

    def assert_refused(*words):
        run, events = export(lab, core, "--sysroot", root, status=3)
        assert_one_error(run, jdk.libjvm, *words)
        assert events.one("JvmProcess").pid == jvm.pid
        assert not events.agents() and not events.of("JVMInformation")
        assert events.one("Gap", reason="late-start").evidence is None

    assert_refused("No such file", "--sysroot")
    inside.symlink_to(jdk.libjvm)
    assert_refused("cannot be opened")
    inside.unlink()

    # Another build, whose headers and build id are the same: a table of pointers differs.
    content = bytearray(jdk.libjvm.read_bytes())
    sections = lab.run("readelf", "-SW", jdk.libjvm).stdout
    table = re.search(r"\.data\.rel\.ro +\w+ +(\w+)", sections)
    at = int(re.search(r"\.rela\.dyn +\w+ +\w+ +(\w+)", sections)[1], 16)
    while not 0 <= int.from_bytes(content[at : at + 8], "little") - int(table[1], 16) < 4096:
        at += 24
    content[at + 16] ^= 16
    inside.write_bytes(content)
    assert_refused("does not match the core")

    # strip moves the segments of conda-forge's JDK 8, which makes it another file.
    if jdk.major > 8:
        lab.run("strip", "--strip-all", "-o", inside, jdk.libjvm)
        assert len(export(lab, core, "--sysroot", root)[1].agents()) == 1
    shutil.copy(jdk.libjvm, inside)
    lab.jvmsnoop("export", "--core", core, "--sysroot", root, "-o", "out.jfr")
    findings = map(json.loads, lab.jvmsnoop("report", "--json", "out.jfr").stdout.splitlines())
    assert {finding["pid"] for finding in findings} == {jvm.pid}
    core.unlink()


@pytest.mark.root
def test_what_is_no_core_of_a_jvm_leaves_the_output_alone(lab):
    program = lab.start("cat")
    core = gcore(lab, program.pid).read_bytes()
    output = lab.folder / "out.jfr"
    output.write_text("older")
    for content, words in [
        (core, "not a core of a HotSpot JVM: cat"),
        (core[:18] + b"\xb7" + core[19:], "another architecture"),
        (core[:100], "cut short"),
        (core[:8000], "cut short"),
        (b"\x28\xb5\x2f\xfd" + core, "zstd"),
        (lab.binary.read_bytes(), "a program or a library"),
        (b"", "is empty"),
    ]:
        (lab.folder / "input").write_bytes(content)
        run = lab.jvmsnoop("export", "--core", "input", "-o", output, status=1)
        assert_one_error(run, "input", words)
    assert output.read_text() == "older"


@pytest.mark.parametrize(
    "words",
    [
        ["--core", "c", "-p", "1", "-o", "a.jfr"],
        ["--core", "c", "--merge", "m.jfr", "-o", "a.jfr"],
        ["--sysroot", "/", "-o", "a.jfr"],
        ["--merge", "m.jfr", "-o", "a.jsonl"],
        ["--merge", "m.jfr", "-o", "%p.jfr"],
    ],
)
def test_options_that_do_not_go_together(lab, words):
    assert_one_error(lab.jvmsnoop("export", *words, status=2), words[0])


@pytest.mark.root
def test_a_core_of_a_crash_says_so(lab, any_jdk):
    if not re.fullmatch(r"core[^/]*\n", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("this kernel's core_pattern puts no core in the working directory")
    jvm = small_jvm(lab, any_jdk, prefix=["prlimit", "--core=unlimited"])
    jvm.process.write_line("call Dying crash")
    jvm.finish(-signal.SIGABRT)
    (core,) = lab.folder.glob("core*")

    assert export(lab, core)[1].one("JvmExit").cause == "crash"
    core.unlink()
