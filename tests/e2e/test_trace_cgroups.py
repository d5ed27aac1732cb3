"""--cgroup and --exclude-cgroup follow their paths, as cgroups are removed and made."""

import pytest

from harness.checks import assert_one_error
from tools.testbed.cgroup import hierarchy

pytestmark = pytest.mark.root

MISSING = "does not exist yet"


@pytest.fixture
def agent(fixtures):
    return f"-agentpath:{fixtures.library('scripted')}=env"


@pytest.mark.kernel_core
def test_a_cgroup_that_is_made_again_keeps_its_part(lab, any_jdk, cgroup, agent):
    def make():
        service = cgroup.child("slice/service")
        return service, service.child("secret")

    service, secret = make()
    trace = lab.trace(
        "--cgroup", service.path, "--exclude-cgroup", secret.path, "--jdk", any_jdk.home
    )
    # It can then neither change its filter in time, nor ask /proc where these JVMs were.
    trace.process.suspend()
    wanted = []
    for _ in range(2):
        service.remove()
        service.path.parent.rmdir()
        service, secret = make()
        namesake = cgroup.child(f"other-{len(wanted)}/{cgroup.path.name}/slice/service")
        jvms = [lab.jvm(any_jdk, agent, prefix=at.enter()) for at in (service, secret, namesake)]
        for jvm in jvms:
            jvm.finish()
        wanted.append(jvms[0].pid)
    trace.process.resume()
    events = trace.stop().lines()

    assert events.of("JvmProcess").values("pid") == wanted
    assert events.agents().values("pid", "evidence") == [(pid, "observed") for pid in wanted]
    assert MISSING not in trace.process.stderr


@pytest.mark.kernel_core
@pytest.mark.parametrize("spelling", ["directory", "name"])
def test_a_cgroup_that_does_not_exist_yet(lab, private_jdk, any_jdk, cgroup, agent, spelling):
    path = f"{cgroup.path if spelling == 'directory' else cgroup.name}/slice/service"
    trace = lab.trace("--cgroup", path, "--exclude-cgroup", f"{path}/secret", live=True)
    trace.process.suspend()
    service = cgroup.child("slice/service")
    between = lab.jvm(any_jdk, agent, prefix=service.enter())
    secret = lab.jvm(any_jdk, agent, prefix=service.child("secret").enter())
    trace.process.resume()
    trace.wait_for("EnvCreate", pid=between.pid)
    # Only the kernel's report of its mapping can tell of a JVM of another libjvm.
    later = lab.jvm(private_jdk(any_jdk.major, stripped=True), agent, prefix=service.enter())
    trace.wait_for("EnvCreate", pid=later.pid)
    for jvm in (between, secret, later):
        jvm.finish()
    events = trace.stop().lines()

    assert events.of("JvmProcess").values("pid") == [between.pid, later.pid]
    assert len(events.of("Gap", pid=between.pid, reason="late-start")) == 1
    assert trace.process.stderr.count(f"{cgroup.name}/slice/service {MISSING}") == 1


def test_new_libjvms_are_found_in_a_cgroup_that_is_made_again(lab, any_jdk, cgroup, agent):
    service = cgroup.child("service")
    trace = lab.trace("--cgroup", service.path, live=True)
    service.remove()
    jvm = lab.jvm(any_jdk, agent, prefix=cgroup.child("service").enter())
    trace.wait_for("EnvCreate", pid=jvm.pid)
    trace.stop()


def test_a_path_outside_the_hierarchy_is_an_error(lab, cgroup):
    for path in (lab.folder, lab.folder / "absent", cgroup.path / "absent/../other", ""):
        refused = lab.run(*lab.trace_command("--cgroup", path), status=None)
        assert refused.status != 0
        assert_one_error(refused, "is not a cgroup", str(hierarchy()))
