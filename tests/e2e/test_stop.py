"""SIGTERM ends trace and collect in the time that their manuals state."""

import contextlib
import os
import select
import signal
import time
from pathlib import Path

import pytest

from harness.collector import Repository
from harness.events import read_recording
from harness.process import wait_until
from harness.trace import READY

pytestmark = pytest.mark.root

STATED_S = 25


class Pipe:
    """A pipe whose reader stops reading."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path = path
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def prefix(self, number):
        return ["sh", "-c", f'exec "$@" {number}>{self.path}', "sh"]

    def read_until(self, text):
        seen = bytearray()

        def has_come():
            if select.select([self.fd], [], [], 0)[0]:
                seen.extend(os.read(self.fd, 1 << 16))
            return text.encode() in seen

        wait_until(has_come, repr(text))

    def fill(self):
        for size in (4096, 1):
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(self.fd, b"x" * size)


@pytest.fixture
def pipe(lab):
    pipe = Pipe(lab.folder / "pipe")
    yield pipe
    os.close(pipe.fd)


def stall_env(lab, folder):
    library, flag = lab.fixtures.library("stalled_disk"), lab.folder / "stalled"
    return {"LD_PRELOAD": library, "STALL_FOLDER": folder, "STALL_FLAG": flag}


def wait_until_stuck(process):
    wchan = Path(f"/proc/{process.pid}/wchan")
    wait_until(lambda: "pipe_write" in wchan.read_text(), "it to block", unless_ended=process)


def terminate(*processes, status):
    start = time.monotonic()
    for process in processes:
        process.signal(signal.SIGTERM)
    for process in processes:
        process.wait(status)
    assert time.monotonic() - start < STATED_S


@pytest.mark.parametrize(("more", "status"), [([], 0), (["-o", "-"], 1)], ids=["text", "json"])
def test_trace_into_a_full_pipe_ends_and_writes_its_file(lab, any_jdk, pipe, more, status):
    jvm = lab.jvm(any_jdk)
    command = lab.trace_command("-p", jvm.pid, "-o", "t.jfr", *more)
    trace = lab.start(*pipe.prefix(1), *command)
    trace.wait_for_output(READY)
    pipe.fill()
    jvm.attach(lab.fixtures.library("scripted"), "env")
    wait_until_stuck(trace)

    terminate(trace, status=status)
    assert "standard output is not being read" in trace.stderr
    assert read_recording(any_jdk, lab.folder / "t.jfr").one("NativeAgent").options == "env"


def test_a_collector_whose_log_is_stuck_ends_and_finishes_its_chunks(lab, any_jdk, cgroup, pipe):
    repository = Repository(lab)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    collector = lab.start(*pipe.prefix(2), *repository.collect_command(cgroup))
    pipe.read_until(READY)
    pipe.fill()
    collector.signal(signal.SIGHUP)
    wait_until_stuck(collector)
    jvm.attach(lab.fixtures.library("scripted"), "env")

    terminate(collector, status=0)
    assert not repository.chunks(ending=".part")
    assert repository.recording().one("NativeAgent").options == "env"


def test_a_disk_that_does_not_answer_is_given_up(lab, any_jdk, cgroup):
    disk = lab.folder / "disk"
    disk.mkdir()
    env, repository = stall_env(lab, disk), Repository(lab, disk / "repository")
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    collector = repository.collect(cgroup, env=env)
    trace = lab.start(*lab.trace_command("-p", jvm.pid, "-o", disk / "t.jfr"), env=env)
    trace.wait_for_output(READY)
    repository.wait_for("JVMInformation")
    env["STALL_FLAG"].touch()

    terminate(collector, trace, status=1)
    assert "giving up" in trace.stderr
    assert "giving up" in collector.stderr
    assert os.listdir(disk) == ["repository"]
    repository.collect(cgroup)
    assert repository.recording().one("JVMInformation")
