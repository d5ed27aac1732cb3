"""JVMs that are not supported, or not known, are named as such and never given a number."""

import re

import pytest

from harness.findings import finding
from harness.ps import ps

pytestmark = pytest.mark.root

LAUNCHER = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv)
{
	puts(dlopen(argv[1], RTLD_NOW) ? "loaded" : dlerror());
	fflush(stdout);
	return getchar() == 0;
}
"""


@pytest.mark.parametrize(
    ("compiler", "text"), [("cc", "IBM_JAVA_OPTIONS"), ("musl-gcc", "J9_CreateJavaVM")]
)
def test_openj9_is_named_under_either_loader(lab, cgroup, compiler, text):
    """No OpenJ9 can be fetched. Each stand-in has a string of one of its two libjvm.so files."""
    (lab.folder / "launcher.c").write_text(LAUNCHER)
    (lab.folder / "jvm.c").write_text(f'const char *name(void) {{ return "{text}"; }}')
    lab.run(compiler, "-o", "java", "launcher.c")
    lab.run(compiler, "-shared", "-fPIC", "-o", "libjvm.so", "jvm.c")
    trace = lab.trace("--cgroup", cgroup.path)
    jvm = lab.start(*cgroup.enter(), "./java", "./libjvm.so")
    jvm.wait_for_output("loaded")

    listed = ps(lab, "-p", jvm.pid, status=3)[jvm.pid]
    assert (listed["status"], listed["agents"]) == ("unsupported", None)
    assert "it is OpenJ9" in listed["reason"]
    trace.process.wait_for_output("it is OpenJ9")
    gap = trace.stop(status=3).recording().one("Gap", pid=jvm.pid, reason="unsupported")
    assert "it is OpenJ9" in gap.detail


@pytest.mark.jdks(25)
def test_a_later_jdk_is_read_but_not_called_complete(lab, jdk):
    jdk = jdk.copy(lab.folder / "jdk")
    banner = f" JRE ({jdk.major}".encode()
    jdk.libjvm.write_bytes(jdk.libjvm.read_bytes().replace(banner, b" JRE (99"))
    doctor = lab.jvmsnoop("doctor", jdk.home, status=None).stdout
    assert re.search(r"limited +its version: it is newer", doctor)
    events = lab.trace(command=lab.java(jdk, app=["gc"])).wait(None).lines()
    assert "JDK 99 is newer than this jvmsnoop" in events.one("Gap").detail


def test_pauses_that_do_not_add_up_are_a_gap(lab, any_jdk):
    """The code that stores the sum of pauses is changed, to take an address for it."""
    jdk = any_jdk.copy(lab.folder / "jdk")
    listing = lab.run("nm", "-S", jdk.libjvm).stdout
    start, size = re.search(r"(\w+) (\w+) t _ZN11OldGCTracer18report_gc_end_impl", listing).groups()
    content = bytearray(jdk.libjvm.read_bytes())
    start, end = int(start, 16), int(start, 16) + int(size, 16)
    # mov 0x28(%rdx),%rcx becomes lea. Debian's builds load each byte at its offset in the file.
    content[content.index(bytes([0x48, 0x8B, 0x4A, 0x28]), start, end) + 1] = 0x8D
    jdk.libjvm.write_bytes(content)

    trace = lab.trace(command=lab.java(jdk, "-XX:+UseG1GC", app=["gc", "gc"])).wait(None)
    events = trace.lines()
    assert not events.of("GarbageCollection")
    assert "do not add up" in events.one("Gap").detail
    assert finding(lab, trace, "full-gc").severity == "na"
