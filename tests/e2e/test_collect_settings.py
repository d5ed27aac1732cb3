"""Checking the collector's settings beforehand, changing them later, and advice on privileges."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.checks import assert_one_error
from harness.collector import Repository, stop
from harness.config_map import project
from harness.process import as_user
from harness.prometheus import Endpoint
from tools.testbed import CHECKOUT

pytestmark = pytest.mark.root

CAP_SYS_ADMIN = 21


def test_check_judges_a_file_without_root_and_starts_nothing(lab):
    config = lab.folder / "jvmsnoop.conf"

    def check(text, status):
        config.write_text(text)
        words = ["collect", "--check", "--config", config]
        return lab.jvmsnoop(*words, prefix=as_user(), status=status)

    example = re.search(r"```ini\n(.*?)```", (CHECKOUT / "docs/collector.md").read_text(), re.S)[1]
    assert_one_error(check(example, 0), f"{config} are valid")
    assert_one_error(check("\nmax-size = lots\n", 2), f"{config}:2:", "lots")
    assert_one_error(check("max-sise = 2G\n", 2), "did you mean 'max-size'")
    assert_one_error(check("upload = http://x\n", 2), f"{config}:1:", "s3://")
    assert "'colour' is ignored" in check("colour = blue\n", 0).stderr
    assert_one_error(lab.jvmsnoop("collect", "--check", "--config", "absent", status=1), "absent")
    assert_one_error(lab.jvmsnoop("collect", "--check", "--max-age", "0s", status=2), "at least 1s")
    assert_one_error(lab.jvmsnoop("collect", "--check", "--repository", "new"), "are valid")
    assert not (lab.folder / "new").exists()


def test_reload_fails_unless_the_whole_file_has_taken_effect(lab, cgroup):
    config, env = lab.folder / "jvmsnoop.conf", {"JVMSNOOP_CONTROL": lab.folder / "control"}

    def reload(text, status, prefix=()):
        config.write_text(text)
        return lab.jvmsnoop("collect", "--reload", env=env, status=status, prefix=prefix)

    assert_one_error(reload("listen = 0\n", 1), "cannot reach a collector")
    collector = Repository(lab).collect(cgroup, "--config", config, env=env)
    status = Path(f"/proc/{collector.pid}/status").read_text()
    has_admin = int(re.search(r"CapEff:\t(\w+)", status)[1], 16) >> CAP_SYS_ADMIN & 1
    endpoint = Endpoint(collector)
    assert_one_error(reload("listen = 0\n", 1, as_user()), "Permission denied")
    for text, complaint in (
        ("listen = 0\nmax-size = lots\n", "keeps its old settings"),
        ("listen = 0\noutput = absent/x.jsonl\n", "keeps its old settings"),
        ("", "needs a restart"),
        *([] if has_admin else [("listen = 0\nuprobes = perf\n", "needs a restart")]),
    ):
        assert_one_error(reload(text, 1), complaint)
        endpoint.wait_for("jvmsnoop_settings_stale", value=1)
    reload("listen = 0\noutput = feed.jsonl\n", 0)
    assert (lab.folder / "feed.jsonl").exists()
    endpoint.wait_for("jvmsnoop_settings_stale", value=0)
    stop(collector)


def test_a_watched_file_takes_effect_by_itself(lab, cgroup):
    volume = lab.folder / "settings"
    project(volume, {"jvmsnoop.conf": "listen = 0\n"})
    config = ["--config", volume / "jvmsnoop.conf", "--watch-config"]
    collector = Repository(lab).collect(cgroup, *config)
    endpoint = Endpoint(collector)

    project(volume, {"jvmsnoop.conf": "listen = 0\nmax-size = lots\n"})
    endpoint.wait_for("jvmsnoop_settings_stale", value=1)
    project(volume, {"jvmsnoop.conf": "listen = 0\noutput = feed.jsonl\n"})
    endpoint.wait_for("jvmsnoop_settings_stale", value=0)
    assert (lab.folder / "feed.jsonl").exists()

    (volume / "jvmsnoop.conf").write_text("output = feed.jsonl\n")
    collector.wait(os.EX_TEMPFAIL)
    assert "to be started again" in collector.stderr
    assert collector.stderr.count("lots") == 1
    assert_one_error(lab.jvmsnoop("collect", "--watch-config", status=2), "needs --config")


def test_under_sudo_the_json_lines_are_the_users_also_after_a_reload(lab, cgroup):
    lab.folder.chmod(0o1777)
    feed, sudo = lab.folder / "feed.jsonl", {"SUDO_UID": 4242, "SUDO_GID": 4242}
    collector = Repository(lab).collect(cgroup, "-o", feed, env=sudo)
    collector.signal(signal.SIGHUP)
    collector.wait_for_output("reloaded")
    stop(collector)
    assert "cannot" not in collector.stderr
    lab.run(*as_user(4242), "cat", feed)
    lab.run(*as_user(4243), "cat", feed, status=1)

    (lab.folder / "jvmsnoop.conf").write_text("output = service.jsonl\n")
    stop(Repository(lab).collect(cgroup, "--config", "jvmsnoop.conf", env=sudo))
    assert (lab.folder / "service.jsonl").stat().st_uid == 0


@pytest.mark.parametrize(
    ("host", "advice"),
    [
        (["KUBERNETES_SERVICE_HOST=127.0.0.1"], "add SYS_ADMIN to the container's securityContext"),
        ([], "grant CAP_SYS_ADMIN"),
    ],
    ids=["pod", "elsewhere"],
)
def test_root_without_a_capability_is_not_told_to_use_sudo(lab, cgroup, host, advice):
    confined = ["env", "-i", *host, "setpriv", "--bounding-set=-sys_admin"]
    command = Repository(lab).collect_command(cgroup, "--uprobes", "perf")
    refusal = lab.run(*confined, *command, status=1)
    assert_one_error(refusal, advice)
    assert "sudo" not in refusal.stderr
