"""The .deb, the static binary, an install from a clone, and the deployments' privileges."""

import hashlib
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import s3
from harness.checks import assert_one_error
from harness.collector import Repository, stop
from harness.process import NOBODY, as_user, wait_until
from harness.prometheus import Endpoint
from tools.testbed import BUILD, CHECKOUT, Missing

PACKAGE = CHECKOUT / "tools/package"
UNIT = (PACKAGE / "jvmsnoop.service").read_text()
DAEMON_SET = (CHECKOUT / "tools/kubernetes/jvmsnoop.yaml").read_text()


def assert_traces(lab, binary, jdk, *arguments):
    lab.binary = binary
    agent = lab.fixtures.library("scripted")
    trace, jvm = lab.traced_jvm(jdk, f"-agentpath:{agent}=env", arguments=arguments)
    jvm.finish()
    made = trace.recording().one("EnvCreate")
    assert made.address == jvm.log().where(what="env").only().address


@pytest.mark.root
def test_the_deb_installs_traces_and_is_purged(lab, any_jdk):
    # The package is made of this build's program, in a folder of the test's.
    build, root = lab.folder / "build", lab.folder / "root"
    lab.run("make", "-C", CHECKOUT, f"BUILD={build}", "deb", f"PROGRAM={lab.binary}")
    (deb,) = build.glob("jvmsnoop_*.deb")
    depends = lab.run("dpkg-deb", "-f", deb, "Depends").stdout
    for library in ("libbpf", "libcapstone", "libcurl", "libdw"):
        assert re.search(rf"\b{library}\d", depends)

    # A copy of this machine's list of packages, so that dpkg checks the dependencies.
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    (root / "var/lib/dpkg/info").mkdir()
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    shutil.copy("/var/lib/dpkg/info/format", root / "var/lib/dpkg/info")
    dpkg = ["dpkg", f"--root={root}", "--log=dpkg.log", "--force-script-chrootless"]
    lab.run(*dpkg, "--install", deb)
    assert_traces(lab, root / "usr/bin/jvmsnoop", any_jdk)
    assert (root / "usr/share/man/man1/jvmsnoop-collect.1.gz").exists()
    unit = (root / "lib/systemd/system/jvmsnoop.service").read_text()
    assert "ExecStart=/usr/bin/jvmsnoop collect --config /etc/jvmsnoop.conf\n" in unit

    (root / "etc/jvmsnoop.conf").write_text("listen = 1\n")
    lab.run(*dpkg, "--install", deb)
    assert (root / "etc/jvmsnoop.conf").read_text() == "listen = 1\n"
    lab.run(*dpkg, "--purge", "jvmsnoop")
    assert [path.name for path in root.iterdir()] == ["var"]


@pytest.mark.root
def test_make_install_from_a_fresh_clone(lab, any_jdk):
    if not (CHECKOUT / ".git").exists():
        raise Missing("needs a git checkout")
    (lab.folder / "gitconfig").write_text("[safe]\ndirectory = *\n")
    trusting = {"GIT_CONFIG_GLOBAL": lab.folder / "gitconfig"}
    lab.run("git", "clone", "--depth=1", f"file://{CHECKOUT}", "clone", env=trusting)
    prefix = lab.folder / "prefix"
    make = lab.start(
        *("make", "-C", "clone", "-j2", "CFLAGS=-O0", f"prefix={prefix}", "install"),
        env={"MAKEFLAGS": ""},
    )
    # A whole build may take longer than one wait, so each wait is for one more step.
    while make.running:
        wait_until(lambda seen=make.stdout: make.stdout != seen or not make.running, "make")
    make.wait()
    shutil.rmtree(lab.folder / "clone")
    assert_traces(lab, prefix / "bin/jvmsnoop", any_jdk)

    unit = prefix / "lib/systemd/system/jvmsnoop.service"
    verdict = lab.run("systemd-analyze", "verify", unit, env={"MANPATH": prefix / "share/man"})
    assert "jvmsnoop" not in verdict.stdout + verdict.stderr


@pytest.mark.root
def test_the_static_binary_traces_and_refuses_what_it_lacks(lab, any_jdk, cgroup):
    static = Path(shutil.copy(BUILD / "static/jvmsnoop", lab.folder))
    assert "INTERP" not in lab.run("readelf", "-l", static).stdout
    assert_traces(lab, static, any_jdk, "--user", "nobody")
    assert re.search(r"ok +counting native memory", lab.jvmsnoop("doctor", any_jdk.home).stdout)
    (recording,) = lab.folder.glob("*.jfr")
    refused = lab.jvmsnoop("print", "--extension", "x.so", recording, status=None)
    assert_one_error(refused, "x.so", "static")
    with socket.create_server(("127.0.0.1", 0)) as store:
        env = s3.variables(f"http://127.0.0.1:{store.getsockname()[1]}")
        export = ["export", "--repository", "s3://fleet/x", "--list"]
        assert_one_error(lab.jvmsnoop(*export, status=None, env=env), "static")
        upload = Repository(lab).collect_command(cgroup, "--upload", "s3://fleet/x")
        assert_one_error(lab.run(*upload, status=None, env=env), "static")

    endpoint = Endpoint(Repository(lab).collect(cgroup, "--listen", "0"))
    assert endpoint.samples("jvmsnoop_jvms") == [{"value": 0}]


def capabilities_of_unit():
    return re.findall(r"CAP_(\w+)", " ".join(re.findall(r"CapabilityBoundingSet=.*", UNIT)))


def capabilities_of_daemon_set():
    return re.search(r"add: \[(.*)\]", DAEMON_SET)[1].split(", ")


@pytest.mark.root
@pytest.mark.parametrize(
    "deployment", ["unit", pytest.param("daemon-set", marks=pytest.mark.kernel_core)]
)
@pytest.mark.perf_uprobes
def test_the_deployed_capabilities_are_enough(lab, fixtures, any_jdk, cgroup, deployment):
    names = capabilities_of_unit() if deployment == "unit" else capabilities_of_daemon_set()
    uprobes = ["--uprobes", "perf"] if deployment == "unit" else []
    bounded = ",".join(["-all", *(f"+{name.lower()}" for name in names)])
    confined = ["unshare", "--mount", "--uts", "--ipc"]
    confined += ["setpriv", "--no-new-privs", f"--bounding-set={bounded}"]

    # Another user's JVMs, with a jar that only they can read: one from before, and one from after.
    jar = Path(shutil.copy(fixtures.jar("scripted"), lab.folder))
    os.chown(jar, NOBODY, NOBODY)
    jar.chmod(0o600)
    jdk = any_jdk.copy(lab.folder / "jdk")
    tenant = [*cgroup.enter(), *as_user()]
    lab.jvm(any_jdk, f"-javaagent:{jar}", prefix=tenant)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lab.folder / "notify"))
        collector = Repository(lab).collect(
            cgroup,
            *("--listen", "0", "--config", PACKAGE / "jvmsnoop.conf", *uprobes),
            prefix=confined,
            env={"NOTIFY_SOCKET": lab.folder / "notify"},
        )
        manager.settimeout(30)
        assert manager.recv(100).startswith(b"READY=1")
    endpoint = Endpoint(collector)
    late = lab.jvm(jdk, prefix=tenant)
    wait_until(lambda: len(endpoint.samples("jvmsnoop_jvm_readable", value=1)) == 2, "both JVMs")
    late.attach(jar)

    digest = hashlib.sha256(jar.read_bytes()).hexdigest()
    endpoint.wait_for("jvmsnoop_agent_info", sha256=digest, evidence="recovered")
    endpoint.wait_for("jvmsnoop_agent_info", sha256=digest, evidence="observed")
    endpoint.wait_for("jvmsnoop_agent_attacher_info", client_program="jattach")
    stop(collector)
    assert "unsupported" not in Repository(lab).lines().losses().values("reason")


def test_the_default_settings_name_real_options(lab):
    names = set(re.findall(r"^#(\S+) = ", (PACKAGE / "jvmsnoop.conf").read_text(), re.MULTILINE))
    assert {"listen"} <= names <= set(re.findall(r"--(\S+)", lab.jvmsnoop("collect", "-h").stdout))


def test_bash_completes_commands_options_and_values(lab):
    def complete(*words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _jvmsnoop "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        shell = lab.run("bash", "-c", script, PACKAGE / "completion.bash", lab.binary, *words)
        assert not shell.stderr
        return shell.stdout.split()

    assert complete("p") == ["print", "ps"]
    assert complete("collect", "--max") == ["--max-size", "--max-age"]
    assert complete("trace", "--out") == ["--output"]
    assert complete("trace", "--redact", "s") == complete("ps", "--redact", "=", "s") == ["secrets"]
    assert "jattach" in complete("trace", "--", "jatt")
    assert complete("trace", "--", "java", "--") == complete("print", "a") == []
