"""The Containerfile, built without a network on a cached Debian root."""

import shutil
import subprocess

from harness.node import cached
from harness.runtime import Podman
from tools.testbed import CHECKOUT

BUILD_LIMIT_S = 3600
KEEP_LAYERS = "168h"


def _run(*command):
    command = list(map(str, command))
    subprocess.run(command, check=True, timeout=BUILD_LIMIT_S, stdin=subprocess.DEVNULL)


def _podman(lab, cgroup, image, release):
    """Its layers are kept, so only changes are compiled."""
    storage = cached("fleet") / f"podman-{release}"
    for name in ("run", "tmp"):
        shutil.rmtree(storage / name, ignore_errors=True)
    return Podman(lab, cgroup, image, storage)


def _import_root(podman, release, *options):
    name = f"localhost/debian:{release}"
    if podman("image", "exists", name, status=None).status:
        archive = podman.lab.folder / "base.tar"
        _run("tar", "-C", cached(f"fleet/debian-{release}/root"), "-cf", archive, ".")
        _run(*podman.command, "import", "--quiet", *options, archive, name)
        archive.unlink()
    return name


def _build(podman, release, base, *options):
    options += ("--network", "none", "--pull=never", "--cgroup-parent", "/containers")
    options += ("--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096")
    options += ("--volume", f"{cached(f'fleet/debian-{release}/pool')}:/pool:ro")
    options += ("--build-arg", f"BASE={base}")
    options += ("--file", CHECKOUT / "tools/package/Containerfile")
    _run(*podman.command, "build", *options, CHECKOUT)
    podman("image", "prune", "--force", "--filter", f"until={KEEP_LAYERS}")


def build(lab, cgroup, image, release):
    """Returns a podman and the image's name."""
    podman, name = _podman(lab, cgroup, image, release), f"localhost/jvmsnoop:{release}"
    _build(podman, release, _import_root(podman, release), "--tag", name)
    return podman, name


def build_for_both(lab, cgroup):
    """As build(), for amd64 and arm64 under one name. It needs tools/emulating-arm64.sh."""
    podman = _podman(lab, cgroup, None, "12-arm64")
    base, name = "localhost/debian:both", "localhost/jvmsnoop:both"
    if podman("manifest", "exists", base, status=None).status:
        roots = [_import_root(podman, 12), _import_root(podman, "12-arm64", "--arch", "arm64")]
        podman("manifest", "create", base, *(f"containers-storage:{root}" for root in roots))
    # A build adds to the list that is there.
    podman("manifest", "rm", name, status=None)
    options = ["--platform", "linux/amd64,linux/arm64", "--manifest", name]
    options += ["--build-arg", "BUILDPLATFORM=linux/amd64"]
    options += ["--volume", f"{cached('arm64/sysroot')}:/root/.cache/jvmsnoop/arm64/sysroot:ro"]
    _build(podman, "12-arm64", base, *options)
    return podman, name
