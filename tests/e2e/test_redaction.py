"""Each way that a JVM's text takes to an output or the disk: secrets stay, and the rest shows."""

import json

import pytest

from harness.collector import Repository, stop
from harness.cores import gcore
from harness.events import read_jfr
from harness.jvm import Jvm
from harness.prometheus import Endpoint

pytestmark = pytest.mark.root

# No other test may use this word: a JVM's own recording lists every command line on the host.
SECRETS = [
    "OTEL_EXPORTER_OTLP_HEADERS=a=1,b=HUSH1",
    "scott/HUSH2@orcl",
    "adminpass=HUSH3",
    "basic.auth.user.info=svc:HUSH4",
    "password HUSH5",
]
HARMLESS = "jwt.issuer=acme,upstream=token-service:8080"
MAIN = "com.acme.Log4j2S3Ec2K8sApplication"


def test_no_secret_reaches_an_output_or_the_disk(lab, fixtures, any_jdk, cgroup):
    repository, out = Repository(lab), lab.folder / "out"
    out.mkdir()
    collector = repository.collect(cgroup, "-o", out / "feed.jsonl", "--listen", "0", jdk=any_jdk)
    trace = lab.trace("--cgroup", cgroup.path, "--jdk", any_jdk.home)
    jar, library, own = fixtures.jar("scripted"), fixtures.library("scripted"), lab.folder / "a.jfr"
    java = lab.java(
        any_jdk,
        *(f"-javaagent:{jar}={options}" for options in [HARMLESS, *SECRETS]),
        f"-XX:StartFlightRecording=filename={own}",
        "-Xmx32m",
        "-XX:CompressedClassSpaceSize=16m",
        "-XX:ReservedCodeCacheSize=16m",
        app=(),
    )
    env = dict(secret.split("=", 1) for secret in SECRETS if "=" in secret)
    command = [*cgroup.enter(), *java[:-1], MAIN, HARMLESS, *SECRETS]
    jvm = Jvm(lab, any_jdk, lab.start(*command, env=env))
    repository.wait_for("JVMInformation")
    for secret in SECRETS:
        jvm.attach(library, secret)
    # Options where the name belongs.
    jvm.attach(lab.folder / "libabsent.so,adminpass=HUSH6", succeeds=False)
    jvm.attach("instrument", "absent.jar -Dadminpass=HUSH7", succeeds=None)
    repository.wait_for("Attach", len(SECRETS) + 2)

    ps = lab.jvmsnoop("ps", "-p", jvm.pid)
    memory = lab.jvmsnoop("memory", "-p", jvm.pid, "--quick")
    metrics = Endpoint(collector).get("/metrics")[1]
    core = gcore(lab, jvm.pid)
    exported = lab.jvmsnoop("export", "--core", core, "-o", "-", "-o", out / "core.jfr")
    core.unlink()
    lab.run("sh", "-c", f"kill {jvm.pid}", *SECRETS)
    (death,) = repository.wait_for("JvmExit")
    jvm.finish(143)
    stop(collector)
    trace.stop()
    merged = repository.export("--merge", own, "-o", out / "merged.jfr")
    listed = repository.export("--list", "--json")
    report = lab.jvmsnoop("report", own)

    runs = [collector, trace.process, ps, memory, exported, merged, listed, report]
    files = [trace.jfr, trace.jsonl, *out.iterdir(), *repository.path.rglob("*")]
    assert all(f"HUSH{number}".encode() in own.read_bytes() for number in range(1, 6))
    assert repository.chunks()
    assert not [path for path in files if path.is_file() and b"HUSH" in path.read_bytes()]
    assert not [run for run in runs if "HUSH" in run.stdout + run.stderr]
    assert "HUSH" not in metrics

    assert "adminpass=***" in death.killerCommand
    for events in (trace.recording(), repository.lines(), read_jfr(any_jdk, out / "core.jfr")):
        information = events.of("JVMInformation")[0]
        assert information.javaArguments.startswith(f"{MAIN} {HARMLESS} ")
        assert HARMLESS in information.jvmArguments
        assert events.of("JavaAgent")[0].options == HARMLESS
    errors = read_jfr(any_jdk, out / "merged.jfr", "jdk.JavaErrorThrow").values("message")
    assert errors.count("cannot use OTEL_EXPORTER_OTLP_HEADERS=***") == 3
    assert json.loads(listed.stdout)["mainClass"] == MAIN
    assert all(MAIN in text for text in (ps.stdout, memory.stdout, metrics))
    assert HARMLESS in ps.stdout


def test_a_launcher_may_give_a_secret_as_the_main_class(lab, any_jdk):
    jvm = lab.jvm(any_jdk, env={"_JAVA_OPTIONS": "-Dsun.java.command=scott/FAKE@orcl"})

    for command in (["ps"], ["ps", "--json"], ["memory", "--quick"]):
        shown = lab.jvmsnoop(*command, "-p", jvm.pid).stdout
        assert "***@orcl" in shown and "FAKE" not in shown
    assert "FAKE" in lab.jvmsnoop("ps", "--json", "--redact", "none", "-p", jvm.pid).stdout
