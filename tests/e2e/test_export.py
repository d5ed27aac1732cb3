"""Every version must open the repository and the recording of each earlier format.

They hold a JVM with two agents that was killed, and one that outlived its collector's crash.
"""

import shutil

import pytest

from harness.checks import assert_one_error
from harness.collector import Repository
from harness.events import parse_json_lines
from tools.testbed import CHECKOUT

FORMAT_1 = CHECKOUT / "tests/fixtures/format-1"


@pytest.fixture
def repository(lab):
    return Repository(lab, shutil.copytree(FORMAT_1 / "repository", lab.folder / "repository"))


def test_format_1_opens(lab, jdk, repository):
    killed, survivor = repository.jvms().values()
    assert (killed["state"], killed["signal"], survivor["state"]) == ("exited", 9, "unknown")

    exported = repository.recording(jdk=jdk)
    kept = parse_json_lines(lab.jvmsnoop("print", "--json", FORMAT_1 / "recording.jfr").stdout)
    for events in (exported, kept):
        assert events.agents(pid=killed["pid"]).values("type", "options", "dynamic") == [
            ("jdk.JavaAgent", "token=***", False),
            ("jdk.NativeAgent", "env", True),
        ]
        assert events.agents(pid=survivor["pid"]).values("agentId") == [1, 2]
        assert events.of("Gap").values("reason") == ["collector-down"] * 2
    assert sorted(exported.values("type", "startTime")) == sorted(kept.values("type", "startTime"))


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"junk" + b[4:]])
@pytest.mark.parametrize("ending", [".jfr", ".part"])
def test_a_damaged_chunk_is_named_and_the_rest_is_exported(repository, damage, ending):
    killed, survivor = repository.jvms()
    (chunk,) = repository.chunks(survivor, ending)
    chunk.write_bytes(damage(chunk.read_bytes()))

    assert_one_error(repository.export("-o", "all.jfr", status=3), chunk.name)
    events = repository.recording(status=3)
    assert len(events.agents(jvmId=killed)) == 2
    assert events.agents(jvmId=survivor)[0].agentId == 1
    assert events.one("Gap", reason="damaged-file").jvmId == survivor
    assert not repository.export("--jvm", killed, "-o", "one.jfr").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "-o"),
        (["--list", "-o", "x.jfr"], 2, "not both"),
        (["--since", "yesterday", "-o", "x.jfr"], 2, "'yesterday'"),
        (["--since", "-1h", "--until", "-2h", "-o", "x.jfr"], 2, "later than"),
        (["--until", "2001-01-01", "-o", "x.jfr"], 1, "no JVM"),
        (["--container", "abc", "-o", "x.jfr"], 1, "--list"),
        (["--pod", "web-0", "-o", "x.jfr"], 1, "no JVM"),
        (["--pod", "shop/web-0", "--list"], 2, "--namespace"),
        (["--service", "", "--list"], 2, "a name"),
        (["--service", "a", "--service", "b", "--list"], 2, "one name"),
        (["--events", "Gap,", "-o", "x.jfr"], 2, "empty pattern"),
        (["--events", "Gap", "--list"], 2, "--events"),
        (["--repository", "absent", "--list"], 1, "No such file"),
        (["--repository", ".", "--list"], 1, "not a jvmsnoop repository"),
    ],
)
def test_a_wrong_request(lab, repository, arguments, status, words):
    assert_one_error(repository.export(*arguments, status=status), words)
    assert not (lab.folder / "x.jfr").exists()


@pytest.mark.parametrize("option", ["--container", "--pod", "--namespace", "--service", "--host"])
@pytest.mark.parametrize("style", [[], ["--json"]])
def test_a_list_says_that_nothing_matched(repository, option, style):
    listed = repository.export("--list", *style, option, "NOTHING")
    assert_one_error(listed, "matches")
    assert not listed.stdout


def test_only_the_chosen_types_are_exported(lab, repository):
    def exported(*options):
        return parse_json_lines(repository.export(*options, "-o", "-").stdout)

    wanted = {"jdk.JavaAgent", "jdk.NativeAgent", "jvmsnoop.Gap"}
    chosen = exported("--events", "jdk.*Agent", "--events", "Gap")
    assert list(chosen) == [event for event in exported() if event["type"] in wanted]
    assert set(chosen.values("type")) == wanted

    repository.export("-o", "all-%p-%t.jfr")
    repository.export("--events", "Gap", "-o", "gaps-%p-%t.jfr")
    names = {path.name.removeprefix("all-") for path in lab.folder.glob("all-*")}
    assert {path.name.removeprefix("gaps-") for path in lab.folder.glob("gaps-*")} == names
