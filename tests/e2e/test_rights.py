"""Nothing of a file that a JVM's user cannot read reaches any output."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from harness.collector import Repository, stop
from harness.process import NOBODY, as_user, wait_until
from harness.prometheus import Endpoint
from harness.ps import columns, ps_one, sha256

pytestmark = pytest.mark.root
GROUP = 54321
IN_GROUP = [*as_user()[:-1], f"--groups={GROUP}"]


def place(source, target, mode, uid=0, gid=0):
    """A copy with a hash of its own."""
    target.write_bytes(source.read_bytes() + target.name.encode())
    if target.suffix == ".jar":
        with zipfile.ZipFile(shutil.copy(source, target), "a") as jar:
            jar.comment = target.name.encode()
    os.chown(target, uid, gid)
    target.chmod(mode)
    return target


def holding(path, flags):
    """The words to put before a command so that it has this descriptor."""
    code = f"os.set_inheritable(os.open({str(path)!r}, {flags}), True)"
    return [sys.executable, "-c", f"import os, sys; {code}; os.execvp(sys.argv[1], sys.argv[1:])"]


def repoint(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)
    return link


def files_of(lab, jvm, **keywords):
    return columns(ps_one(lab, jvm.pid, "--hash", **keywords)["agents"], "fileState", "sha256")


def attach_secrets_then_own(lab, fixtures, jvm):
    """Returns the hashes that must not be shown, and those that must."""
    secrets = [
        place(fixtures.jar("retransforming"), lab.folder / "secret.jar", 0o640),
        place(fixtures.library("scripted"), lab.folder / "secret.so", 0o640),
    ]
    own = [
        place(fixtures.jar("scripted"), lab.folder / "own.jar", 0o600, uid=NOBODY),
        place(fixtures.library("scripted"), lab.folder / "group.so", 0o640, gid=GROUP),
    ]
    for path in secrets:
        jvm.attach(path, succeeds=None)
    for path in own:
        jvm.attach(path)
    return list(map(sha256, secrets)), list(map(sha256, own))


def assert_only_own(events, secrets, own):
    assert all(digest in str(events) for digest in own)
    assert not any(digest in str(events) for digest in secrets)
    about_secrets = [str(event) for event in events if "secret." in str(event)]
    assert about_secrets
    assert not any("present" in text or "Scripted agent" in text for text in about_secrets)


def test_scenario_20_the_collector_shows_only_what_the_user_can_read(
    lab, fixtures, any_jdk, cgroup
):
    repository = Repository(lab)
    endpoint = Endpoint(repository.collect(cgroup, "--listen", "0", jdk=any_jdk))
    jvm = lab.jvm(any_jdk, prefix=[*cgroup.enter(), *IN_GROUP])
    repository.wait_for("JVMInformation")

    secrets, own = attach_secrets_then_own(lab, fixtures, jvm)

    wait_until(lambda: all(h in endpoint.get("/metrics")[1] for h in own), "the user's own hashes")
    assert not any(digest in endpoint.get("/metrics")[1] for digest in secrets)
    stop(endpoint.collector)
    assert_only_own(repository.lines(), secrets, own)


def test_trace_shows_only_what_the_user_can_read(lab, fixtures, any_jdk):
    jvm = lab.jvm(any_jdk, prefix=IN_GROUP)
    trace = lab.trace("-p", jvm.pid)

    secrets, own = attach_secrets_then_own(lab, fixtures, jvm)

    assert_only_own(trace.stop().lines(), secrets, own)


def test_what_the_jvm_holds_is_read_after_it_became_unreadable(lab, fixtures, any_jdk):
    jar = place(fixtures.jar("scripted"), lab.folder / "own.jar", 0o600, uid=NOBODY)
    library = place(fixtures.library("scripted"), lab.folder / "own.so", 0o600, uid=NOBODY)
    jvm = lab.jvm(any_jdk, f"-javaagent:{jar}", f"-agentpath:{library}", prefix=as_user())
    expected = [("present", sha256(jar)), ("present", sha256(library))]
    assert files_of(lab, jvm) == expected

    for path in (jar, library):
        os.chown(path, 0, 0)

    assert files_of(lab, jvm) == expected
    unable = ["setpriv", "--bounding-set=-setuid,-setgid"]
    assert files_of(lab, jvm, prefix=unable) == [("unknown", digest) for _, digest in expected]


@pytest.mark.parametrize("flags", ["O_PATH", "O_WRONLY"])
def test_a_descriptor_that_cannot_read_gives_nothing(lab, fixtures, any_jdk, flags):
    secret = place(fixtures.jar("retransforming"), lab.folder / "secret.jar", 0o622)
    link = repoint(lab.folder / "link.jar", fixtures.jar("scripted"))
    prefix = [*as_user(), *holding(secret, getattr(os, flags))]
    jvm = lab.jvm(any_jdk, f"-javaagent:{link}", prefix=prefix)
    assert secret in [fd.resolve() for fd in Path(f"/proc/{jvm.pid}/fd").iterdir()]

    repoint(link, secret)

    assert files_of(lab, jvm) == [("unknown", None)]


@pytest.mark.parametrize(
    "prefix",
    [as_user(), ["setpriv", "--bounding-set=-all"], ["unshare", "--map-root-user"]],
    ids=["user", "root-without-capabilities", "root-in-a-namespace"],
)
def test_a_closed_folder_does_not_tell_what_it_holds(lab, fixtures, any_jdk, prefix):
    closed = lab.folder / "closed"
    (closed / "there").mkdir(parents=True)
    closed.chmod(0o700)
    os.chown(closed, GROUP, GROUP)
    link = repoint(lab.folder / "link.jar", fixtures.jar("scripted"))
    jvm = lab.jvm(any_jdk, f"-javaagent:{link}", prefix=prefix)
    real_root = lab.jvm(any_jdk, f"-javaagent:{link}")

    for name, state in (("there", "replaced"), ("absent", "deleted")):
        repoint(link, closed / name)
        assert files_of(lab, jvm) == [("unknown", None)]
        assert files_of(lab, real_root) == [(state, None)]


def test_a_debug_file_counts_only_if_the_user_can_read_it(lab, any_jdk):
    jdk = any_jdk.copy(lab.folder / "jdk", stripped=True)
    debug = Path(shutil.copy(any_jdk.libjvm, jdk.libjvm.with_name("libjvm.debug")))
    lab.run("objcopy", "-R", ".gnu_debuglink", f"--add-gnu-debuglink={debug}", jdk.libjvm)
    jvm = lab.jvm(jdk, prefix=as_user())

    for mode, is_used in ((0o644, True), (0o600, False)):
        debug.chmod(mode)
        run = lab.jvmsnoop("ps", "-p", jvm.pid, env={"JVMSNOOP_DEBUG": 1})
        assert (f"took symbols from {debug}" in run.stderr) == is_used


@pytest.mark.jdks(17)
def test_a_jvm_that_goes_on_as_a_setuid_program_gains_no_rights(lab, fixtures, jdk):
    secret = place(fixtures.jar("retransforming"), lab.folder / "secret.jar", 0o600)
    program = Path(shutil.copy(shutil.which("cat"), lab.folder))
    program.chmod(0o4755)
    trace, jvm = lab.traced_jvm(jdk, prefix=as_user(), live=True)
    jvm.process.write_line(f"agent-load {fixtures.library('scripted')} pause:go,exec:{program}")
    wait_until(lambda: jvm.log().where(what="pause"), "the agent that will exec")
    jvm.jcmd("VM.uptime")
    trace.process.suspend()
    jvm.attach(secret, succeeds=False)
    (lab.folder / "go").touch()
    status = Path(f"/proc/{jvm.pid}/status")
    wait_until(lambda: f"Uid:\t{NOBODY}\t0\t0\t0" in status.read_text(), "it to have root's rights")
    trace.process.resume()

    file = trace.wait_for("AgentFile", path=str(secret)).only()
    assert (file.sha256, file.version, file.fileState) == (None, None, "unknown")
