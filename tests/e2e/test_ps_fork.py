"""ps and a program that forks while it hosts a JVM."""

import sys

import pytest

from harness.ps import ps
from test_trace_host import FORKING_HOST


@pytest.mark.root
def test_the_fork_of_a_jvm_is_not_listed(lab, any_jdk, cgroup):
    host = lab.start(*cgroup.enter(), sys.executable, "-c", FORKING_HOST, any_jdk.libjvm)
    host.wait_for_output("forked")
    assert len(cgroup.pids()) == 2
    assert list(ps(lab, "--cgroup", cgroup.path)) == [host.pid]
