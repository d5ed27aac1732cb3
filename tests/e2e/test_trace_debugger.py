"""A target under a debugger is warned of, as watching begins and as it ends."""

import pytest

pytestmark = pytest.mark.root


def attach_gdb(lab, jvm):
    gdb = lab.start(
        "gdb", "-nx", "-q", "--readnever", "-iex", "set auto-solib-add off", "-p", jvm.pid
    )
    gdb.write_line("echo attached\\n")
    gdb.wait_for_output("attached\n")
    return gdb


def warnings(trace):
    return [line for line in trace.process.stderr.splitlines() if "debugger" in line]


def test_a_debugger_that_was_there_first(lab, any_jdk):
    debugged, other = lab.jvm(any_jdk), lab.jvm(any_jdk)
    gdb = attach_gdb(lab, debugged)
    trace = lab.trace("-p", f"{debugged.pid},{other.pid}")
    trace.process.wait_for_output("debugger")
    gdb.wait()
    (warning,) = warnings(trace.stop())
    assert f"JVM {debugged.pid} is under a debugger (process {gdb.pid}):" in warning
    assert debugged.send("echo alive") == "alive"


def test_a_debugger_that_is_there_at_the_end(lab, any_jdk):
    jvm = lab.jvm(any_jdk)
    trace = lab.trace("-p", jvm.pid, live=True)
    trace.wait_for("JvmProcess")
    gdb = attach_gdb(lab, jvm)
    (warning,) = warnings(trace.stop())
    assert f"JVM {jvm.pid} is under a debugger (process {gdb.pid}) as watching ends" in warning
    gdb.wait()
    assert jvm.send("echo alive") == "alive"
