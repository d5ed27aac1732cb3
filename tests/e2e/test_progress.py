"""Long work shows its progress on a terminal, leaves none of it there, and shows none elsewhere."""

import os

import pytest

from harness.progress import IN_TERMINAL, screen_of
from tools.testbed import CHECKOUT

STORED = CHECKOUT / "tests/fixtures/format-1"
RECORDING = STORED / "recording.jfr"


@pytest.mark.parametrize("command", ["report", "print"])
def test_a_recording_that_comes_slowly(lab, command):
    for name in ("shown", "hidden"):
        os.mkfifo(lab.folder / name)
    hidden = lab.start(lab.binary, command, "hidden")
    with open(lab.folder / "hidden", "wb") as first:
        shown = lab.start(*IN_TERMINAL, lab.binary, command, "shown")
        with open(lab.folder / "shown", "wb") as second:
            shown.wait_for_output("jvmsnoop: reading the recording (")
            second.write(RECORDING.read_bytes())
        first.write(RECORDING.read_bytes())

    assert hidden.wait().stderr == ""
    assert screen_of(shown.wait().stdout) == screen_of(hidden.stdout.replace("\n", "\r\n"))


def test_a_message_takes_the_place_of_the_progress(lab):
    os.mkfifo(lab.folder / "slow")
    shown = lab.start(*IN_TERMINAL, lab.binary, "report", RECORDING, "slow")
    shown.wait_for_output("reading files: 1 of 2")
    (lab.folder / "slow").write_text("no recording")

    assert screen_of(shown.wait(3).stdout).startswith("jvmsnoop: slow: not a JFR recording")


@pytest.mark.root
@pytest.mark.parametrize("command", ["ps", "memory"])
def test_a_jvm_that_is_slow_to_read(lab, any_jdk, mount, command):
    quick, slow = lab.jvm(any_jdk), lab.jvm(mount.put_jdk(any_jdk))
    mount.hang()
    shown = lab.start(*IN_TERMINAL, lab.binary, command, "-p", f"{quick.pid},{slow.pid}")
    shown.wait_for_output("reading processes: 1 of 2")

    screen = screen_of(shown.wait(3).stdout)
    assert str(quick.pid) in screen and "reading processes" not in screen


@pytest.mark.root
@pytest.mark.parametrize("words", [["export", "-o", "core.jfr"], ["memory"]], ids=lambda w: w[0])
def test_a_core_dump_on_a_slow_disk(lab, mount, words):
    core = mount.put(RECORDING)
    mount.server.suspend()
    shown = lab.start(*IN_TERMINAL, lab.binary, *words, "--core", core)
    shown.wait_for_output("reading the core dump")
    mount.server.resume()

    assert screen_of(shown.wait(1).stdout).startswith(f"jvmsnoop: {core}: not a core dump")


@pytest.mark.root
@pytest.mark.perf_uprobes
def test_probes_that_go_one_by_one(lab, any_jdk):
    jvm = lab.jvm(any_jdk)
    words = lab.trace_command("--uprobes", "perf", "--malloc", "off", "-d", "10ms", "-p", jvm.pid)
    shown = lab.run(*IN_TERMINAL, *words).stdout

    assert "removing probes" in shown
    assert "removing probes" not in screen_of(shown) and "placing" not in screen_of(shown)
