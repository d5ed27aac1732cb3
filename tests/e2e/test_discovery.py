"""How new libjvms are found: what wakes us, copies of a known build, and their agents' files."""

import contextlib
import hashlib
import re
import shutil
import struct
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from harness.process import open_files_of, wait_until

pytestmark = pytest.mark.root

DEBUG = {"JVMSNOOP_DEBUG": "1"}
KNOWN = "sites of a known build"
PT_LOAD = 1


def patch(path, offset, content):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(content)


def align_segments(path, alignment):
    image = path.read_bytes()
    (first,), (size, count) = (
        struct.unpack_from("Q", image, 32),
        struct.unpack_from("HH", image, 54),
    )
    for header in range(first, first + size * count, size):
        if struct.unpack_from("I", image, header)[0] == PT_LOAD:
            patch(path, header + 48, struct.pack("Q", alignment))


def wakeups_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])


@pytest.mark.kernel_core
def test_other_programs_do_not_wake_it(lab, any_jdk, cgroup):
    trace = lab.trace("--cgroup", cgroup.path, "--malloc", "exact", live=True)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    trace.wait_for("JVMInformation", pid=jvm.pid)
    # It has as much code as a JVM.
    compiler = lab.run("gcc", "-print-prog-name=cc1").stdout.strip()
    lab.run(*cgroup.enter(), "sh", "-c", f"sleep 0.5 | {compiler} -quiet -o /dev/null")

    before, start = wakeups_of(trace.process.pid), time.monotonic()
    loop = f"for i in $(seq 30); do {compiler} --version </dev/null >/dev/null; sleep 0.01; done"
    lab.run(*cgroup.enter(), "sh", "-c", loop)
    # Its own timers run a few times a second.
    assert wakeups_of(trace.process.pid) - before < 10 + 10 * (time.monotonic() - start)
    assert not any("perf_event" in name for name in open_files_of(trace.process.pid))
    trace.stop()


def test_a_short_jvms_end_is_fetched_though_it_wakes_no_one(lab, fixtures, any_jdk, cgroup):
    trace = lab.trace("--cgroup", cgroup.path, "--jdk", any_jdk.home, "--malloc", "off", live=True)
    for _ in range(3):
        hello = lab.start(*cgroup.enter(), any_jdk.java, "-Xint", "-cp", fixtures.classes, "Hello")
        trace.wait_for("JvmExit", pid=hello.pid, exitCode=0)
    trace.stop()


@pytest.mark.kernel_core
@pytest.mark.parametrize(("name", "alignment"), [("engine.so", 1 << 12), ("libjvm.so", 1 << 21)])
def test_a_libjvm_of_any_name_and_alignment(lab, fixtures, any_jdk, cgroup, name, alignment):
    jdk = any_jdk.copy(lab.folder / "jdk")
    align_segments(jdk.libjvm, alignment)
    library = jdk.libjvm.rename(jdk.libjvm.with_name(name))
    trace = lab.trace("--cgroup", cgroup.path, live=True)
    agent = f"-agentpath:{fixtures.library('scripted')}=env"
    host = lab.start(*cgroup.enter(), fixtures.program("embedder"), library, "/", agent)
    trace.wait_for("EnvCreate", pid=host.pid)
    assert trace.stop().lines().one("JvmProcess").libjvm == str(library)


RESTORER = """
import ctypes, mmap, os, sys, time
libc, fd, FIXED = ctypes.CDLL(None), os.open(sys.argv[1], os.O_RDONLY), 0x10
place, size = ctypes.c_void_p(1 << 45), ctypes.c_size_t(os.fstat(fd).st_size)
libc.mmap(place, size, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE | FIXED, fd, None)
libc.prctl(15, b"VM Thread")
time.sleep(600)
"""


@pytest.mark.kernel_core
@pytest.mark.parametrize("armed", [False, True], ids=["new", "armed"])
def test_a_jvm_that_is_restored_at_a_fixed_address(lab, any_jdk, cgroup, armed):
    """As CRIU does: it maps each file where it was, and then gives each thread its name."""
    trace = lab.trace("--cgroup", cgroup.path, *(["--jdk", any_jdk.home] * armed), live=True)
    restored = lab.start(*cgroup.enter(), sys.executable, "-c", RESTORER, any_jdk.libjvm)
    assert trace.wait_for("JvmProcess", pid=restored.pid).only().libjvm == str(any_jdk.libjvm)
    # Its memory is no JVM's.
    trace.stop(status=3)


FLOODER = """
import mmap, sys
file = open(sys.argv[1])
mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_EXEC).close()
print("flooding", flush=True)
while True:
    mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_EXEC).close()
"""


def test_a_process_that_loads_without_end_hides_no_other(lab, any_jdk, cgroup):
    (lab.folder / "libjvm.so").write_text("none")
    trace = lab.trace("--cgroup", cgroup.path, live=True)
    flooder = lab.start(*cgroup.enter(), sys.executable, "-c", FLOODER, lab.folder / "libjvm.so")
    wait_until(lambda: "flooding" in flooder.stdout, "the flood")
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    trace.wait_for("JVMInformation", pid=jvm.pid)
    trace.wait_for("Gap", reason="late-start", scope="unwatched")
    trace.stop(status=None)


def test_a_jvm_that_ends_unseen_is_a_gap_and_a_mere_reader_is_none(lab, any_jdk, cgroup):
    reader = "import mmap, sys; mmap.mmap(0, 0, mmap.MAP_PRIVATE, mmap.PROT_READ)"
    trace = lab.trace("--cgroup", cgroup.path)
    trace.process.suspend()
    lab.run(
        *cgroup.enter(), "sh", "-c", '"$0" -c "$1" <"$2"', sys.executable, reader, any_jdk.libjvm
    )
    unseen = lab.run(*cgroup.enter(), *lab.java(any_jdk, app=["echo"]))
    lab.run(*lab.java(any_jdk, app=["echo"]))
    trace.process.resume()

    gap = trace.stop().lines().one("Gap")
    assert gap.reason == "late-start"
    assert f"process {unseen.pid} " in gap.detail
    assert str(any_jdk.libjvm) in gap.detail


@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
def test_a_copy_is_armed_as_a_known_build(lab, fixtures, private_jdk, jdk_major, cgroup, stripped):
    original = private_jdk(jdk_major, stripped)
    trace = lab.trace("--cgroup", cgroup.path, "--jdk", original.home, live=True, env=DEBUG)
    jvm = lab.jvm(original.copy(lab.folder / "copy"), prefix=cgroup.enter())
    trace.wait_for("JVMInformation", pid=jvm.pid)
    jvm.attach(fixtures.library("scripted"), "env")
    jvm.finish()
    events = trace.stop().lines()

    assert KNOWN in trace.process.stderr
    assert events.agents().values("evidence") == ["observed"]
    assert not any("probed" in gap.detail for gap in events.of("Gap"))


MAPPER = """
import mmap, sys, time
file = open(sys.argv[1])
code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_EXEC)
print("mapped", flush=True)
time.sleep(600)
"""


class TestFalseCopy:
    @pytest.fixture
    def trace(self, lab, any_jdk, cgroup):
        return lab.trace("--cgroup", cgroup.path, "--jdk", any_jdk.home, live=True, env=DEBUG)

    @pytest.fixture
    def copy(self, lab, any_jdk):
        return any_jdk.copy(lab.folder / "copy")

    def test_one_whose_probed_code_differs_is_analysed(self, lab, cgroup, trace, copy):
        listing = lab.run("objdump", "-F", "--disassemble=JNI_CreateJavaVM", copy.libjvm).stdout
        address, offset = re.search(r"(\w+) <JNI_Create\S+ \(File Offset: (\w+)", listing).groups()
        # The last byte of such a padding instruction means nothing.
        padding, code = re.search(r"(\w+):\t((?:\w\w )+) *\tnop[lw] +0x0\(", listing).groups()
        start = int(padding, 16) - int(address, 16) + int(offset, 16)
        patch(copy.libjvm, start + len(code.split()) - 1, b"\x01")
        lab.jvm(copy, prefix=cgroup.enter())
        wait_until(lambda: f"{copy.libjvm}: " in trace.process.stderr, "its analysis")
        trace.stop()
        assert KNOWN not in trace.process.stderr

    def test_one_whose_unwind_table_differs_is_analysed(self, lab, cgroup, trace, copy):
        """Only the table says where functions start: other bytes may look like a description."""
        symbols = lab.run("nm", "--dynamic", copy.libjvm).stdout
        start = int(re.search(r"(\w+) T JNI_CreateJavaVM", symbols)[1], 16)
        segments = lab.run("readelf", "-lW", copy.libjvm).stdout
        offset, table = (int(n, 16) for n in re.search(r"EH_FRAME +(\w+) (\w+)", segments).groups())
        entry = copy.libjvm.read_bytes().index(struct.pack("i", start - table), offset)
        patch(copy.libjvm, entry, struct.pack("i", start - table + 1))
        jvm = lab.jvm(copy, prefix=cgroup.enter())
        trace.wait_for("Gap", pid=jvm.pid, reason="unsupported")
        trace.stop(status=3)
        assert KNOWN not in trace.process.stderr

    def test_one_that_only_has_the_size_is_not_watched(self, lab, cgroup, trace, copy):
        process = Path(f"/proc/{trace.process.pid}")
        other = lab.folder / "other.so"
        other.write_bytes(bytes(copy.libjvm.stat().st_size))
        mapper = lab.start(*cgroup.enter(), sys.executable, "-c", MAPPER, other)
        wait_until(lambda: "mapped" in mapper.stdout, "the mapping")
        lab.jvm(copy, prefix=cgroup.enter())
        wait_until(lambda: KNOWN in trace.process.stderr, "the true copy to be armed")

        def watched():
            with contextlib.suppress(FileNotFoundError):
                text = "".join(file.read_text() for file in (process / "fdinfo").iterdir())
                return {int(n, 16) for n in re.findall(r"inotify wd:\w+ ino:(\w+)", text)}
            return set()

        true, false = copy.libjvm.stat().st_ino, other.stat().st_ino
        wait_until(lambda: watched() & {true, false} == {true}, "a watch on the true copy alone")
        trace.stop()

    def test_one_that_differs_elsewhere_is_disarmed(self, lab, cgroup, trace, copy):
        content = copy.libjvm.read_bytes()
        patch(copy.libjvm, content.index(b"built on", content.index(b" JRE (")), b"BUILT ON")
        first = lab.jvm(copy, prefix=cgroup.enter())
        wait_until(lambda: KNOWN in trace.process.stderr, "the copy to be armed")

        def outcome():
            lines = [line for line in trace.process.stdout.splitlines() if str(first.pid) in line]
            return any("but differs" in line or "BUILT ON" in line for line in lines)

        wait_until(outcome, "a gap, or the true version")
        second = lab.jvm(copy, prefix=cgroup.enter())
        [information] = trace.wait_for("JVMInformation", pid=second.pid)
        assert "BUILT ON" in information.jvmVersion


@pytest.mark.parametrize(
    ("folder", "delay_s"), [("absolute", 0), ("relative", 0), ("absolute", 1.1)]
)
def test_a_jar_that_a_late_jvm_has_not_opened_yet(lab, fixtures, any_jdk, cgroup, delay_s, folder):
    jar = Path(shutil.copy(fixtures.jar("scripted"), lab.folder))
    typed = jar if folder == "absolute" else jar.name
    # The first agent's VMInit comes before the second's premain.
    slow = f"-agentpath:{fixtures.library('scripted')}=env,init:{int(delay_s * 1000) + 500}"
    trace = lab.trace("--cgroup", cgroup.path, live=True)
    trace.process.suspend()
    process = lab.start(*cgroup.enter(), *lab.java(any_jdk, slow, f"-javaagent:{typed}"))
    wait_until(lambda: lab.agent_log().where(what="init"), "VMInit")
    time.sleep(delay_s)
    trace.process.resume()
    trace.wait_for("AgentFile", 2)
    process.wait()

    file = trace.stop().lines().one("AgentFile", path=str(jar))
    assert (file.version, file.sha256) == ("1.2.3", hashlib.sha256(jar.read_bytes()).hexdigest())


@pytest.fixture
def btrfs(lab):
    disk, folder = lab.folder / "disk", lab.folder / "btrfs"
    folder.mkdir()
    lab.run("truncate", "--size", "256M", disk)
    lab.run("mkfs.btrfs", "--quiet", disk)
    lab.run("mount", "-o", "loop", disk, folder)
    yield folder
    lab.run("umount", "--lazy", folder)


def test_btrfs_snapshots_of_one_jdk_are_each_probed(lab, fixtures, image, cgroup, btrfs):
    lab.run("btrfs", "subvolume", "create", btrfs / "layer")
    lab.run("cp", "-a", image.root / "opt/jre", btrfs / "layer")
    jdks = [replace(image.jdk, home=btrfs / name / "jre") for name in ("a", "b")]
    for jdk in jdks:
        lab.run("btrfs", "subvolume", "snapshot", btrfs / "layer", jdk.home.parent)
    assert jdks[0].libjvm.stat().st_ino == jdks[1].libjvm.stat().st_ino

    trace = lab.trace("--cgroup", cgroup.path, live=True)
    jvms = []
    for jdk in jdks:
        jvms.append(lab.jvm(jdk, prefix=cgroup.enter()))
        trace.wait_for("JVMInformation", pid=jvms[-1].pid)
    for jvm in jvms:
        jvm.attach(fixtures.library("scripted"), "env")
        jvm.finish()
    agents = trace.stop().lines().agents()
    assert agents.values("pid", "evidence") == [(jvm.pid, "observed") for jvm in jvms]
