"""Which file an agent came from, and what has become of it."""

import os
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

from harness.process import as_user
from harness.ps import columns, ps, ps_one, sha256
from harness.sandbox import Sandbox


def copy(source, target):
    target.parent.mkdir(exist_ok=True)
    return Path(shutil.copy(source, target))


def files_of(lab, jvm, **keywords):
    return columns(ps_one(lab, jvm.pid, "--hash", **keywords)["agents"], "fileState", "sha256")


def rewrite_jar(source, target, manifest_pieces):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        with new.open("META-INF/MANIFEST.MF", "w") as manifest:
            manifest.write(old.read("META-INF/MANIFEST.MF"))
            for piece in manifest_pieces:
                manifest.write(piece)
        new.writestr("ScriptedAgent.class", old.read("ScriptedAgent.class"))


@pytest.mark.jdks(8, 25)
def test_scenario_6_a_jar_that_was_attached_and_deleted(lab, fixtures, jdk):
    jar = copy(fixtures.jar("scripted"), lab.folder / "gone" / "agent.jar")
    jvm = lab.jvm(jdk)
    jvm.attach(jar)
    shutil.rmtree(jar.parent)

    agents = ps_one(lab, jvm.pid, "--hash")["agents"]

    assert columns(agents, "path", "fileState", "source", "dynamic", "title", "sha256") == [
        (str(jar), "deleted", "attach", True, "Scripted agent", sha256(fixtures.jar("scripted")))
    ]


@pytest.mark.root
def test_scenario_8_two_containers_with_different_jars_at_one_path(lab, fixtures, any_jdk):
    jars = {}
    for name in ("scripted", "retransforming"):
        box = Sandbox(lab, any_jdk, name)
        copy(fixtures.jar(name), box.inside("/app/agent.jar"))
        jars[box.jvm("-javaagent:/app/agent.jar").pid] = fixtures.jar(name)

    run = lab.jvmsnoop("ps", "-p", ",".join(map(str, jars)), env={"JVMSNOOP_DEBUG": 1})
    listed = ps(lab, "-p", ",".join(map(str, jars)), "--hash")

    assert run.stderr.count("keeps agents at") == 1, "their one libjvm is parsed once"
    for pid, jar in jars.items():
        assert columns([listed[pid]], "nsPid", "uid", "status") == [(1, 65534, "ok")]
        assert columns(listed[pid]["agents"], "path", "fileState", "sha256") == [
            ("/app/agent.jar", "present", sha256(jar))
        ]


@pytest.mark.root
def test_paths_in_a_chroot_are_the_jvms_own(lab, fixtures, any_jdk):
    box = Sandbox(lab, any_jdk, "box")
    jar = copy(fixtures.jar("scripted"), box.inside("/app/agent.jar"))
    library = copy(fixtures.library("scripted"), box.inside("/app/agent.so"))
    jvm = box.jvm("-javaagent:app/agent.jar", "-agentpath:/app/agent.so", entry="chroot")

    agents = ps_one(lab, jvm.pid, "--hash")["agents"]

    assert columns(agents, "path", "fileState", "sha256") == [
        ("/app/agent.jar", "present", sha256(jar)),
        ("/app/agent.so", "present", sha256(library)),
    ]


@pytest.mark.root
def test_what_takes_a_jars_place_is_never_opened_or_followed_out(lab, fixtures, any_jdk):
    box = Sandbox(lab, any_jdk, "box")
    names = ["fifo", "device", "absolute", "dots", "other"]
    jars = {name: copy(fixtures.jar("scripted"), box.inside(f"/app/{name}")) for name in names}
    jvm = box.jvm(*(f"-javaagent:/app/{name}" for name in names))
    jvm.send("call", "ClassPath", "openAll")
    outside = copy(fixtures.jar("retransforming"), lab.folder / "outside.jar")
    for jar in jars.values():
        jar.unlink()
    os.mkfifo(jars["fifo"])
    os.mknod(jars["device"], stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
    jars["absolute"].symlink_to(outside)
    jars["dots"].symlink_to("../../../outside.jar")
    copy(outside, jars["other"])

    loaded = sha256(fixtures.jar("scripted"))
    states = ["replaced", "replaced", "deleted", "deleted", "replaced"]
    assert files_of(lab, jvm) == [(state, loaded) for state in states]


@pytest.mark.root
@pytest.mark.jdks(8, 17, 25)
def test_a_hash_is_only_ever_that_of_the_loaded_file(lab, fixtures, jdk):
    jar, library = fixtures.jar("scripted"), fixtures.library("scripted")
    rewritten, linked, unopened = (copy(jar, lab.folder / f"{name}.jar") for name in "abc")
    (lab.folder / "link.jar").symlink_to("b.jar")
    swapped, removed = (copy(library, lab.folder / f"lib{name}.so") for name in "ab")
    agents = [f"-javaagent:{rewritten}", "-javaagent:link.jar"]
    agents += [f"-agentpath:{swapped}", "-agentpath:./libb.so"]
    jvm = lab.jvm(jdk, *agents, prefix=as_user())
    jvm.send("call", "ClassPath", "openAll")
    jvm.attach(unopened)
    with rewritten.open("ab") as file:
        file.write(b"more")
    copy(fixtures.library("no_unload"), lab.folder / "new.so").rename(swapped)
    removed.unlink()

    jars = [("replaced", None), ("present", sha256(linked))]
    libraries = [("replaced", sha256(library)), ("deleted", sha256(library))]
    assert files_of(lab, jvm) == [*jars, *libraries, ("unknown", None)]
    # Only root can open a mapped file that has lost its name.
    assert files_of(lab, jvm, prefix=as_user())[:4] == [
        *jars,
        ("replaced", None),
        ("deleted", None),
    ]


@pytest.mark.jdks(21, 25)
def test_the_time_of_an_attach_exposes_a_later_rewriting(lab, fixtures, jdk):
    jvm = lab.jvm(jdk)
    jar = copy(fixtures.jar("scripted"), lab.folder / "agent.jar")
    jvm.attach(jar)
    assert files_of(lab, jvm) == [("present", sha256(jar))]

    with jar.open("ab") as file:
        file.write(b"more")

    assert files_of(lab, jvm) == [("replaced", None)]


@pytest.mark.jdks(8, 17)
def test_a_jar_fetched_by_the_script_that_became_the_jvm_is_present(lab, fixtures, jdk):
    fetch = ["sh", "-c", 'cp "$0" agent.jar && exec "$@"', fixtures.jar("scripted")]
    jvm = lab.jvm(jdk, "-javaagent:agent.jar", prefix=fetch)

    assert files_of(lab, jvm) == [("present", sha256(fixtures.jar("scripted")))]


@pytest.mark.jdks(17)
def test_a_huge_file_and_an_endless_manifest_cost_only_their_own_fields(lab, fixtures, jdk):
    huge = copy(fixtures.library("scripted"), lab.folder / "libhuge.so")
    os.truncate(huge, 64 << 30)
    jar = copy(fixtures.jar("scripted"), lab.folder / "agent.jar")
    jvm, other = lab.jvm(jdk, f"-agentpath:{huge}"), lab.jvm(jdk)
    jvm.attach(jar)
    # The JVM would not load such a jar. JDK 17 keeps no time of attach to expose the rewriting.
    rewrite_jar(fixtures.jar("scripted"), jar, [b"X: " + b"x" * (1 << 20)] * 32)

    listed = ps(lab, "-p", f"{jvm.pid},{other.pid}", "--hash")

    library, agent = listed[jvm.pid]["agents"]
    assert (library["fileState"], library["sha256"], agent["title"]) == ("present", None, None)
    assert listed[other.pid]["status"] == "ok"
