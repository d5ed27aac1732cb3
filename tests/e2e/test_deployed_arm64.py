"""The image for both architectures. For arm64 an emulated apt installs a cross-built .deb."""

import pytest

from harness import product_image
from tools.testbed import CHECKOUT

pytestmark = [pytest.mark.root, pytest.mark.arm64_image]

RECORDING = CHECKOUT / "tests/fixtures/format-1/recording.jfr"


def test_each_architectures_image_reads_a_recording_as_this_build_does(lab, cgroup):
    podman, name = product_image.build_for_both(lab, cgroup)

    def run(architecture, *command, flags=()):
        flags = ["--rm", "--arch", architecture, "--volume", f"{RECORDING}:{RECORDING}:ro", *flags]
        return podman.start(name, architecture, *command, flags=flags).wait().stdout

    for architecture in ("amd64", "arm64"):
        query = ["--show", "--showformat", "${Architecture} ${db:Status-Status}", "jvmsnoop"]
        installed = run(architecture, *query, flags=["--entrypoint", "dpkg-query"])
        assert installed == f"{architecture} installed"
        assert run(architecture, "--version") == lab.jvmsnoop("--version").stdout
        for command in (["print"], ["print", "--json"], ["report"]):
            expected = lab.jvmsnoop(*command, RECORDING, env={"TZ": "UTC"}).stdout
            assert run(architecture, *command, RECORDING) == expected != ""
