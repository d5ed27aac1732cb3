"""Where S3's credentials come from, and their renewal. Each test has a network of its own."""

import time

import pytest

from harness.checks import assert_one_error
from harness.collector import Repository, stop
from harness.issuer import Issuer
from harness.process import wait_until
from harness.s3 import (
    BUCKET,
    KEY_ID,
    SECRET,
    TOKEN,
    Keys,
    StrictStore,
    assert_no_credentials,
    plant_chunks,
    plant_released_fleet,
)
from tools.testbed.network import private_network

pytestmark = pytest.mark.root

URL = f"s3://{BUCKET}/prod"
ISSUERS = ["web-identity", "container", "instance"]
PROFILE = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
PROFILE += f"aws_session_token = {TOKEN}\n"
OTHER = "[other]\naws_access_key_id = FAKE1\naws_secret_access_key = FAKE2\n"


@pytest.fixture
def store():
    with private_network():
        store = StrictStore()
        yield store
        store.close()


@pytest.fixture
def issuer(lab, store):
    issuer = Issuer(store, lab.folder / "token")
    yield issuer
    issuer.close()


def export(lab, env, status=0):
    process = lab.jvmsnoop("export", "--repository", URL, "--list", status=status, env=env)
    assert_no_credentials(process)
    return process


@pytest.mark.parametrize("kind", ISSUERS)
def test_an_export_asks_once_for_all_its_connections(lab, store, issuer, kind):
    jvms = plant_released_fleet(store, "prod", hosts=6)
    assert len(export(lab, issuer.env(kind)).stdout.splitlines()) == 1 + len(jvms)
    assert set(store.key_ids) == set(issuer.issued) == {"FAKEID0"}


@pytest.mark.parametrize("kind", ISSUERS)
def test_a_collector_renews_its_keys_before_they_expire(lab, cgroup, store, issuer, kind):
    repository = Repository(lab)
    plant_chunks(repository, 100, size=10)
    issuer.lifetime_s, store.delay_s = 4, 0.1
    collector = repository.collect(cgroup, "--upload", URL, env=issuer.env(kind))
    wait_until(lambda: "FAKEID1" in store.key_ids, "the second keys")
    store.delay_s = 0
    wait_until(lambda: len(store.objects) == 100, "all chunks")
    assert not store.refusals
    assert len(issuer.issued) < 20
    assert "cannot" not in stop(collector).stderr


@pytest.mark.parametrize("kind", ["web-identity", "container"])
def test_keys_that_the_store_refuses_are_replaced_with_the_present_token(
    lab, any_jdk, cgroup, store, issuer, kind
):
    repository = Repository(lab)
    plant_chunks(repository, 1)
    collector = repository.collect(cgroup, "--upload", URL, jdk=any_jdk, env=issuer.env(kind))
    wait_until(lambda: store.objects, "the first chunk")
    issuer.rotate_token("FAKE.second")
    store.keys["FAKEID0"] = store.keys["FAKEID0"]._replace(expiry=0)
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
    wait_until(lambda: len(store.chunks()) == 2, "the second chunk")
    assert store.refusals == ["ExpiredToken"]
    assert "cannot" not in stop(collector).stderr


def test_keys_serve_out_their_time_while_their_issuer_is_down(lab, cgroup, store, issuer):
    repository = Repository(lab)
    plant_chunks(repository, 200, size=10)
    issuer.lifetime_s, store.delay_s = 3, 0.05
    collector = repository.collect(cgroup, "--upload", URL, env=issuer.env("container"))
    wait_until(lambda: store.objects, "the first chunk")
    issuer.fixed_answer = (503, b"FAKE")
    collector.wait_for_output("going on with the earlier credentials")
    collector.wait_for_output(f"cannot upload to {URL}: cannot get credentials from the container")
    assert time.time() >= store.keys["FAKEID0"].expiry
    issuer.fixed_answer, issuer.lifetime_s, store.delay_s = None, 3600, 0
    wait_until(lambda: len(store.objects) == 200, "all chunks")
    assert stop(collector).stderr.count("going on with") == 1
    assert_no_credentials(collector)


def test_a_collector_follows_a_shared_file_that_only_root_can_read(
    lab, any_jdk, cgroup, store, issuer
):
    repository, path = Repository(lab), lab.folder / "credentials"
    plant_chunks(repository, 1)
    path.write_text(f"{OTHER}[fleet]\n{PROFILE}")
    path.chmod(0o600)
    env = issuer.env("none", AWS_SHARED_CREDENTIALS_FILE=path, AWS_PROFILE="fleet")
    collector = repository.collect(cgroup, "--upload", URL, jdk=any_jdk, env=env)
    wait_until(lambda: store.objects, "the first chunk")
    store.keys = {"FAKE1": Keys("FAKE2", None)}
    path.write_text(OTHER.replace("other", "fleet"))
    lab.jvm(any_jdk, prefix=cgroup.enter()).finish()
    wait_until(lambda: len(store.chunks()) == 2, "the second chunk")
    assert not store.refusals
    assert_no_credentials(stop(collector))


@pytest.mark.parametrize(
    "content",
    [
        f"{OTHER}[default]\n{PROFILE}".encode(),
        f"\ufeff[default]\n{PROFILE}{OTHER}".replace("\n", "\r\n").encode(),
        f"[default]\n{PROFILE}".replace("\n", "\r\n").encode("utf-16"),
        f"# ours\n\n [ default ] \n{PROFILE}".replace(" = ", "=").strip().encode(),
        f"[default]\ns3 =\n  max_queue_size = 9\n{PROFILE.replace('aws_', 'AWS_')}".encode(),
    ],
    ids=["plain", "bom-crlf", "utf-16", "blanks", "other-settings"],
)
def test_the_shared_file_in_the_home_folder(lab, store, issuer, content):
    (lab.folder / ".aws").mkdir()
    (lab.folder / ".aws/credentials").write_bytes(content)
    export(lab, issuer.env("container", HOME=lab.folder))
    assert (store.key_ids, issuer.requests) == ([KEY_ID], [])


def test_the_sources_are_tried_in_the_order_of_amazons_tools(lab, store, issuer):
    (lab.folder / ".aws").mkdir()
    (lab.folder / ".aws/credentials").write_text(OTHER)
    issuer.token_path.write_text(f"\ufeff{issuer.token}\r\n")
    env = issuer.env("instance", HOME=lab.folder)
    for kind, path in (("instance", "/latest/"), ("container", "/v1/"), ("web-identity", "/")):
        env |= {name: value for name, value in issuer.env(kind).items() if value}
        issuer.requests.clear()
        export(lab, env)
        assert {asked[: len(path) + (path == "/")] for _, asked in issuer.requests} == {path}
    export(lab, env | {name: value for name, value in store.env().items() if value})
    assert store.key_ids == [*issuer.issued, KEY_ID]


def test_instance_metadata_is_left_alone_unless_it_is_asked_for(lab, cgroup, store, issuer):
    assert_one_error(export(lab, issuer.env("none"), 1), "JVMSNOOP_INSTANCE_METADATA=yes")
    export(lab, issuer.env("none", JVMSNOOP_INSTANCE_METADATA="no"), 1)
    forbidden = issuer.env("instance", AWS_EC2_METADATA_DISABLED="true")
    assert_one_error(export(lab, forbidden, 1), "AWS_EC2_METADATA_DISABLED forbids")
    command = Repository(lab).collect_command(cgroup, "--upload", URL)
    assert "no credentials" in lab.run(*command, status=1, env=issuer.env("none")).stderr
    assert issuer.requests == store.requests == []


@pytest.mark.parametrize("kind", ["container", "instance"])
def test_a_local_issuer_is_never_asked_through_a_proxy(lab, store, issuer, kind):
    proxy = Issuer(store, lab.folder / "unused")
    endpoint = f"http://localhost:{store.server_port}"
    settings = {"http_proxy": proxy.url, "no_proxy": "localhost", "AWS_ENDPOINT_URL": endpoint}
    export(lab, issuer.env(kind, **settings))
    proxy.close()
    assert issuer.issued and not proxy.requests


@pytest.mark.parametrize(
    ("kind", "change", "variables", "words"),
    [
        ("web-identity", {"token": "x"}, {}, "refused (HTTP 400 InvalidIdentityToken)"),
        ("web-identity", {}, {"AWS_ROLE_ARN": ""}, "AWS_ROLE_ARN is not set"),
        ("web-identity", {}, {"AWS_WEB_IDENTITY_TOKEN_FILE": "absent"}, "absent: No such file"),
        ("web-identity", {}, {"AWS_WEB_IDENTITY_TOKEN_FILE": "."}, "not a regular file"),
        ("web-identity", {"fixed_answer": (200, b"<html>FAKE")}, {}, "holds no keys"),
        ("container", {"token": "x"}, {}, "refused (HTTP 403"),
        ("container", {"fixed_answer": (200, b'{"Token": "FAKE"')}, {}, "holds no keys"),
        ("container", {"fixed_answer": (302, b"FAKE")}, {}, "HTTP 302"),
        ("instance", {"role": None}, {}, "has no IAM role"),
        ("instance", {}, {"JVMSNOOP_INSTANCE_METADATA": "maybe"}, "takes yes or no"),
    ],
)
def test_what_is_wrong_with_an_issuer_is_named(lab, store, issuer, kind, change, variables, words):
    vars(issuer).update(change)
    assert_one_error(export(lab, issuer.env(kind, **variables), 1), words)
    assert not store.requests


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (OTHER, "has no profile [default]"),
        ("[default]\naws_access_key_id = FAKE\n", "has no aws_secret_access_key"),
        (f"[default]\n{PROFILE}role_arn = x\n", "has a role_arn"),
        ("[default]\nFAKE secret\n", "credentials:2: expected"),
        ("[default]\naws_access_key_id = FAKE key\n", "credentials:2: aws_access_key_id"),
        (f"[default]\n{PROFILE}".replace(SECRET, "FAKE"), "from [default] in credentials were"),
    ],
)
def test_what_is_wrong_with_the_shared_file_is_named(lab, issuer, content, words):
    (lab.folder / "credentials").write_text(content)
    env = issuer.env("container", AWS_SHARED_CREDENTIALS_FILE="credentials")
    assert_one_error(export(lab, env, 1), words)
    assert not issuer.requests


def test_a_store_that_takes_only_virtual_hosts(lab, any_jdk, cgroup, store):
    store.domain = "localhost"
    env = store.env(AWS_ENDPOINT_URL=f"http://localhost:{store.server_port}")
    assert_one_error(export(lab, env, 1), "JVMSNOOP_S3_ADDRESSING=virtual")
    env["JVMSNOOP_S3_ADDRESSING"] = "virtual"
    collector = Repository(lab).collect(cgroup, "--upload", URL, jdk=any_jdk, env=env)
    jvm = lab.jvm(any_jdk, prefix=cgroup.enter())
    jvm.finish()
    wait_until(store.chunks, "the chunk")
    stop(collector)
    assert f" {jvm.pid} " in export(lab, env).stdout
