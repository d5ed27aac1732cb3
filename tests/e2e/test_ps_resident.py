"""Reading a JVM faults no page into it."""

import ctypes
import os
import re
import signal
from pathlib import Path

import pytest

from harness.process import process_state, wait_until
from harness.ps import columns, ps_one

SYS_PROCESS_MADVISE = 440
MADV_PAGEOUT = 21


def page_out(pid, library):
    """Takes the library's clean pages from the process, as memory pressure would."""
    pidfd = os.pidfd_open(pid)
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if line.endswith(str(library)) and " r-" in line:
            start, end = (int(word, 16) for word in line.split()[0].split("-"))
            vector = (ctypes.c_size_t * 2)(start, end - start)
            count = ctypes.c_size_t(1)
            done = ctypes.CDLL(None).syscall(
                SYS_PROCESS_MADVISE, pidfd, vector, count, MADV_PAGEOUT, 0
            )
            assert done > 0
    os.close(pidfd)


def footprint(pid):
    """smaps counts exactly, where VmRSS may lag."""
    text = Path(f"/proc/{pid}/status").read_text() + Path(f"/proc/{pid}/smaps_rollup").read_text()
    return dict(re.findall(r"^(VmRSS|VmPTE|Rss):\s*(\d+)", text, re.MULTILINE))


@pytest.mark.root
@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
def test_ps_and_doctor_add_no_page_to_a_jvm(lab, fixtures, private_jdk, jdk_major, stripped):
    # Only a page that is written back, and that no other process maps, can be taken.
    library = lab.folder / "agent.so"
    with open(library, "wb") as copy:
        copy.write(fixtures.library("scripted").read_bytes())
        copy.flush()
        os.fsync(copy.fileno())
    agents = [f"-agentpath:{library}=env,init:0", f"-javaagent:{fixtures.jar('scripted')}"]
    jvm = lab.jvm(private_jdk(jdk_major, stripped), *agents)
    os.kill(jvm.pid, signal.SIGSTOP)
    threads = Path(f"/proc/{jvm.pid}/task")
    wait_until(lambda: all(process_state(t.name) == "T" for t in threads.iterdir()), "the stop")
    page_out(jvm.pid, library)
    before = footprint(jvm.pid)

    listed = ps_one(lab, jvm.pid, "--hash")
    lab.jvmsnoop("doctor", jvm.pid, status=None)

    assert footprint(jvm.pid) == before
    assert listed["status"] == "ok"
    assert columns(listed["agents"], "fileState", "liveEnvs") == [("present", 1)] * 2
