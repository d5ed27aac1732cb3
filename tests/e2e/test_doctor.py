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
