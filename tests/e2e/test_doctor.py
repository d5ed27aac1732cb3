"""doctor's verdicts, against what the test has taken away."""

import re
import shutil

import pytest

from harness.checks import assert_one_error

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def verdicts(output):
    rows = re.findall(r"^  (ok|limited|missing) +([^:\n]+)(?:: (.*))?$", output, re.MULTILINE)
    return {feature: (health, note) for health, feature, note in rows}


@pytest.mark.root
@pytest.mark.jdk_core
def test_each_jdk_can_be_probed_with_and_without_symbols(lab, jdk, stripped_jdk):
    whole = verdicts(lab.jvmsnoop("doctor", jdk.home).stdout)
    stripped = verdicts(lab.jvmsnoop("doctor", stripped_jdk.home).stdout)

    assert re.match(rf"(1\.)?{jdk.major}\b", whole["HotSpot"][1])
    for feature in ("privileges", "jvmsnoop's BPF programs", "pausing a command to place probes"):
        assert whole[feature][0] == "ok"
    assert (whole["symbols"][0] == "ok") == jdk.has_symbols
    assert whole["watching agents"] == stripped["watching agents"] == ("ok", "")
    assert stripped["symbols"][0] == "limited"
    assert "debug symbols" in stripped["symbols"][1]


@pytest.mark.root
def test_a_running_jvm_is_read(lab, any_jdk):
    jvm = lab.jvm(any_jdk)
    seen = verdicts(lab.jvmsnoop("doctor", jvm.pid).stdout)
    assert seen["reading its agents from memory"] == ("ok", "")


@pytest.mark.root
def test_without_root_the_remedy_is_sudo_and_the_jdk_is_still_checked(lab, any_jdk):
    seen = verdicts(lab.jvmsnoop("doctor", any_jdk.home, prefix=NOBODY, status=1).stdout)
    assert seen["privileges"][0] == "missing"
    assert "sudo" in seen["privileges"][1]
    assert seen["watching agents"][0] == "ok"


def lacking(fixtures, what):
    return {"LD_PRELOAD": fixtures.library("lacking_kernel"), "KERNEL_LACKS": what}


@pytest.mark.root
def test_a_kernel_whose_jit_lacks_atomics_is_named_as_too_old(lab, fixtures, any_jdk):
    env = lacking(fixtures, "atomics")
    seen = verdicts(lab.jvmsnoop("doctor", any_jdk.home, env=env, status=1).stdout)
    trace = lab.jvmsnoop("trace", "--", "true", env=env, status=None)

    assert seen["BPF"][0] == "missing"
    assert "Linux 5.18" in seen["BPF"][1]
    assert trace.status != 0
    assert_one_error(trace, "Linux 5.18")


@pytest.mark.root
def test_counting_is_ok_only_if_its_probes_fire(lab, fixtures, any_jdk):
    whole = verdicts(lab.jvmsnoop("doctor", any_jdk.home).stdout)
    env = lacking(fixtures, "hits")
    deaf = verdicts(lab.jvmsnoop("doctor", any_jdk.home, env=env).stdout)

    assert whole["counting native memory"] == ("ok", "")
    assert deaf["counting native memory"][0] == "limited"
    assert "missed some calls" in deaf["counting native memory"][1]


def test_a_libjvm_that_is_not_hotspots(lab, fixtures):
    server = lab.folder / "jdk/lib/server"
    server.mkdir(parents=True)
    shutil.copy(fixtures.library("scripted"), server / "libjvm.so")
    seen = verdicts(lab.jvmsnoop("doctor", lab.folder / "jdk", status=1).stdout)
    assert seen["HotSpot"][0] == "missing"
    assert "not HotSpot" in seen["HotSpot"][1]


def test_an_argument_that_is_no_jdk_and_no_jvm(lab):
    assert_one_error(lab.jvmsnoop("doctor", lab.folder, status=1), "no libjvm.so")
    assert_one_error(lab.jvmsnoop("doctor", lab.start("cat").pid, status=1), "not a JVM")
