"""What cannot work gets one line with the cause and the remedy, and the documented status."""

import shutil
from pathlib import Path

import pytest

from harness.checks import assert_one_error
from harness.events import parse_json_lines, read_recording
from harness.process import as_user

root = pytest.mark.root


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--frobnicate"], "--frobnicate"),
        (["-p"], "-p"),
        (["-p", "java"], "java"),
        (["-p", "0"], "0"),
        (["-d", "soon"], "soon"),
        (["-o", "out.txt"], ".jfr"),
        (["--redact", "some"], "some"),
        (["--uprobes", "magic"], "magic"),
        (["--ring-size", "1K"], "64K"),
    ],
)
def test_wrong_usage(lab, arguments, named):
    # The pid keeps a trace that wrongly starts from watching the host.
    process = lab.jvmsnoop("trace", "-p", lab.start("cat").pid, *arguments, status=2)
    assert_one_error(process, named, "--help")
    assert not process.stdout


@root
def test_without_root(lab, any_jdk):
    jvm = lab.jvm(any_jdk, prefix=as_user())
    assert_one_error(lab.jvmsnoop("trace", "-p", jvm.pid, prefix=as_user(), status=1), "sudo")
    process = lab.jvmsnoop("trace", "--", "echo", "ran", prefix=as_user(), status=125)
    assert_one_error(process, "sudo")
    assert not process.stdout


@root
def test_without_btf(lab, any_jdk):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs x /sys/kernel/btf && exec "$@"', "sh"]
    process = lab.jvmsnoop("trace", "-p", lab.jvm(any_jdk).pid, prefix=hide, status=1)
    assert_one_error(process, "BTF", "CONFIG_DEBUG_INFO_BTF")


@root
@pytest.mark.parametrize(
    ("options", "named"),
    [(["--pid"], "/proc"), (["--time", "--boottime", "5000"], "time namespace")],
    ids=["pid", "time"],
)
def test_a_namespace_in_which_proc_and_bpf_disagree(lab, options, named):
    prefix = ["unshare", "--fork", *options]
    process = lab.jvmsnoop("trace", "--", "echo", "ran", prefix=prefix, status=125)
    assert_one_error(process, named)
    assert not process.stdout


@root
def test_a_target_that_is_not_there(lab):
    cat = lab.start("cat")
    assert_one_error(lab.jvmsnoop("trace", "-p", cat.pid, status=1), cat.pid, "JVM", "jvmsnoop ps")
    assert_one_error(lab.jvmsnoop("trace", "-p", 4194305, status=1), 4194305)
    process = lab.run(*lab.trace_command("--cgroup", lab.folder), status=1)
    assert_one_error(process, lab.folder, "cgroup")


@root
def test_an_unknown_user(lab):
    process = lab.jvmsnoop("trace", "--user", "no-such-user", "--", "echo", "ran", status=2)
    assert_one_error(process, "no-such-user")
    assert not process.stdout


@root
@pytest.mark.parametrize("path", ["absent/out.jfr", "absent/%p.jsonl", "folder.jfr"])
def test_a_path_that_cannot_be_written_is_refused_at_once(lab, any_jdk, path):
    (lab.folder / "folder.jfr").mkdir()
    named = path.split("/")[0]
    assert_one_error(lab.jvmsnoop("trace", "-p", lab.jvm(any_jdk).pid, "-o", path, status=1), named)
    process = lab.jvmsnoop("trace", "-o", path, "--", "echo", "ran", status=125)
    assert_one_error(process, named)
    assert not process.stdout


@root
@pytest.mark.parametrize("name", ["out.jfr", "out.jsonl"])
def test_a_disk_that_fills_up(lab, fixtures, any_jdk, name):
    disk = lab.folder / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=256k x "$0" && echo mounted && exec cat'
    namespace = lab.start("unshare", "--mount", "sh", "-c", mount, disk)
    namespace.wait_for_output("mounted")
    inside = Path(f"/proc/{namespace.pid}/root{disk}")

    jvm = lab.jvm(any_jdk)
    enter = ["nsenter", "--mount", "--target", namespace.pid]
    trace = lab.trace("-p", jvm.pid, "-o", disk / name, prefix=enter, live=True)
    trace.wait_for("JvmProcess")
    (inside / "filler").write_bytes(bytes(shutil.disk_usage(inside).free))
    jvm.attach(fixtures.library("scripted"), "env,churn:500")

    assert_one_error(trace.stop(status=1).process, name, "No space left")
    assert trace.recording().agents(), "the other outputs must not suffer"
    cut = Path(shutil.copy(inside / name, lab.folder))
    events = (
        read_recording(any_jdk, cut) if name == "out.jfr" else parse_json_lines(cut.read_text())
    )
    assert events.one("JvmProcess").pid == jvm.pid
    assert events.one("Gap", reason="disk-full").count == len(trace.lines()) - (len(events) - 1)

    with open(inside / "filler", "ab") as filler:
        filler.write(bytes(shutil.disk_usage(inside).free))
    again = lab.jvmsnoop("trace", "-p", jvm.pid, "-o", disk / name, prefix=enter, status=1)
    assert_one_error(again, name, "No space left")
    assert (inside / name).read_bytes() == cut.read_bytes()
