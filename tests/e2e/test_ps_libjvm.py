"""ps on unusual libjvm files: stripped, foreign, damaged, renamed, or able to checkpoint."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.process import as_user, wait_until
from harness.ps import columns, ps, ps_one
from harness.sandbox import Sandbox
from tools.testbed import Missing

DEBUG = {"JVMSNOOP_DEBUG": 1}


def patch(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new.ljust(len(old), b"\0")))


def objcopy(*arguments):
    subprocess.run(["objcopy", *arguments], check=True)


def blind_copy(lab, jdk):
    """A stripped copy that also lacks the strings by which the rules find the lists."""
    blind = jdk.copy(lab.folder / "jdk", stripped=True)
    objcopy("--remove-section=.gnu_debuglink", "--remove-section=.gnu_debugdata", blind.libjvm)
    patch(blind.libjvm, b"Evt VM init event sent", b"Evt VM init event gone")
    patch(blind.libjvm, b"Agent_OnUnload", b"Agent_OnUnlord")
    return blind


def debug_file(lab, jdk):
    path = lab.folder / "libjvm.debug"
    kept = [f"--keep-symbol=*{name}*" for name in ("head_environment", "List")]
    objcopy("--only-keep-debug", jdk.libjvm, path)
    objcopy("--strip-all", "--wildcard", *kept, path)
    return path


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def symbols_used(lab, jvm, prefix=()):
    """Without the symbols of its lists, a JVM that has no agents cannot be called ok."""
    run = lab.jvmsnoop("ps", "-p", jvm.pid, status=None, env=DEBUG, prefix=prefix)
    found = re.search("took symbols from (.*)", run.stderr)
    assert run.status == (0 if found else 3)
    return found and found[1]


def with_usr(lab, upper):
    """Runs a command with these files added to its own /usr."""
    (lab.folder / "work").mkdir()
    mount = 'mount -t overlay overlay -o "$0" /usr && exec "$@"'
    layers = f"lowerdir=/usr,upperdir={upper},workdir={lab.folder}/work"
    return ["unshare", "--mount", "sh", "-c", mount, layers]


@pytest.mark.jdks(8, 17, 25)
def test_a_scan_finds_lists_but_cannot_vouch_for_an_empty_one(lab, fixtures, jdk):
    blind, jar = blind_copy(lab, jdk), fixtures.jar("scripted")
    agents = ["-Xrunxrun", f"-javaagent:{jar}", f"-agentpath:{fixtures.library('scripted')}=env"]
    jvm = lab.jvm(blind, *agents, env={"LD_LIBRARY_PATH": fixtures.folder})
    jvm.attach(jar)
    bare = lab.jvm(blind)

    listed = ps(lab, "-p", f"{jvm.pid},{bare.pid}", status=3)

    assert columns([listed[jvm.pid]], "status", "liveEnvs") == [("ok", 3)]
    assert columns(listed[jvm.pid]["agents"], "name", "dynamic") == [
        (str(jar), False),
        (str(fixtures.library("scripted")), False),
        ("xrun", False),
        (str(jar), True),
    ]
    assert columns([listed[bare.pid]], "status", "agents", "liveEnvs") == [("partial", None, None)]
    assert "debug symbols" in listed[bare.pid]["reason"]


def test_a_debuglink_counts_only_with_its_crc(lab, any_jdk):
    blind, debug = blind_copy(lab, any_jdk), debug_file(lab, any_jdk)
    objcopy(f"--add-gnu-debuglink={debug}", blind.libjvm)
    jvm = lab.jvm(blind)
    beside = blind.libjvm.with_name(debug.name)

    os.mkfifo(beside)
    assert symbols_used(lab, jvm) is None
    beside.unlink()
    assert str(put(debug, beside)) == symbols_used(lab, jvm)
    with beside.open("ab") as file:
        file.write(b"\0")
    assert symbols_used(lab, jvm) is None
    assert str(put(debug, beside.parent / ".debug" / debug.name)) == symbols_used(lab, jvm)


@pytest.mark.root
def test_a_build_id_is_looked_for_in_the_container_and_on_the_host(lab, any_jdk):
    blind, debug = blind_copy(lab, any_jdk), debug_file(lab, any_jdk)
    found = re.search(r"Build ID: (..)(\w+)", lab.run("readelf", "-n", blind.libjvm).stdout)
    if not found:
        raise Missing("the default JDK's libjvm has no build id")
    name = f"lib/debug/.build-id/{found[1]}/{found[2]}.debug"
    with_file, with_wrong_file = (Sandbox(lab, blind, box) for box in ("a", "b"))
    put(debug, with_file.usr / name)
    wrong = put(debug, with_wrong_file.usr / name)
    patch(wrong, bytes.fromhex(found[1] + found[2]), b"another build")
    put(debug, lab.folder / "host-usr" / name)
    first, second = with_file.jvm(), with_wrong_file.jvm()

    assert symbols_used(lab, first) == f"/usr/{name}"
    assert symbols_used(lab, second, with_usr(lab, lab.folder / "host-usr")) == f"/usr/{name}"
    if not Path("/usr", name).exists():
        listed = ps(lab, "-p", f"{first.pid},{second.pid}", status=3)
        assert columns(listed.values(), "status") == [("ok",), ("partial",)]


def test_mini_debug_info_is_used(lab, any_jdk):
    blind, packed = blind_copy(lab, any_jdk), lab.folder / "mini.xz"
    packed.write_bytes(lzma.compress(debug_file(lab, any_jdk).read_bytes(), preset=0))
    objcopy(f"--add-section=.gnu_debugdata={packed}", blind.libjvm)

    assert symbols_used(lab, lab.jvm(blind)) == ".gnu_debugdata"


def start_mapping(lab, fixtures, path):
    process = lab.start(fixtures.program("map_code"), path)
    process.wait_for_output("mapped")
    return process


def test_scenario_19_a_foreign_or_cut_libjvm_is_unsupported(lab, fixtures, any_jdk):
    foreign = put(fixtures.library("scripted"), lab.folder / "foreign" / "libjvm.so")
    cut = put(any_jdk.libjvm, lab.folder / "cut" / "libjvm.so")
    os.truncate(cut, cut.stat().st_size // 2)
    pids = [start_mapping(lab, fixtures, path).pid for path in (foreign, cut)]
    pids.append(lab.jvm(any_jdk).pid)

    listed = ps(lab, "-p", ",".join(map(str, pids)), status=3)

    assert columns(listed.values(), "status", "agents", "reason") == [
        ("unsupported", None, "libjvm.so: it is not HotSpot: it exports no gHotSpotVMStructs"),
        ("unsupported", None, "libjvm.so: it is cut short"),
        ("ok", [], None),
    ]


@pytest.mark.root
def test_a_libjvm_is_read_under_another_name_and_once_deleted(lab, fixtures, any_jdk):
    jdk = any_jdk.copy(lab.folder / "jdk")
    jvm = lab.jvm(jdk, f"-agentpath:{fixtures.library('scripted')}=env", prefix=as_user())
    libjvm = jdk.libjvm
    renamed = libjvm.rename(libjvm.with_name("engine"))

    assert columns([ps_one(lab, jvm.pid)], "libjvm", "liveEnvs") == [(str(renamed), 1)]
    renamed.rename(libjvm).unlink()
    assert columns([ps_one(lab, jvm.pid)], "status", "liveEnvs") == [("ok", 1)]
    assert "only root" in ps_one(lab, jvm.pid, prefix=as_user(), status=3)["reason"]


def test_a_jdk_without_crac_has_no_checkpoint_verdict(lab, any_jdk):
    assert ps_one(lab, lab.jvm(any_jdk).pid)["checkpoint"] is None


def test_a_checkpoint_is_ruled_out_only_by_settled_flags(lab, fixtures, jdk):
    """A string flag is renamed once the JVM has its value: JDK 17 on finds flags by a hash."""
    crac = jdk.copy(lab.folder / "jdk")
    (lab.folder / "commands").touch()
    flagged, plain = lab.jvm(crac, "-XX:CompileCommandFile=commands"), lab.jvm(crac)
    early = lab.start(*lab.java(crac, f"-agentpath:{fixtures.library('scripted')}=pause:never"))
    wait_until(lambda: lab.agent_log().where(what="pause"), "the pause", unless_ended=early)
    with crac.libjvm.open("r+b") as file:
        for found in re.finditer(b"CompileCommandFile\0", file.read()):
            file.seek(found.start())
            file.write(b"CRaCCheckpointTo\0")

    listed = ps(lab, "-p", f"{flagged.pid},{plain.pid},{early.pid}", status=3)

    assert columns(listed.values(), "checkpoint", "status") == [
        ("possible", "ok"),
        ("ruled-out", "ok"),
        (None, "partial"),
    ]
