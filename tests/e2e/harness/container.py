"""Containers made of unshare and overlayfs, whose JDK is a layer that they share."""

import tempfile
from dataclasses import replace
from pathlib import Path

from harness.process import as_user, children_of

# The JVM keeps its attach socket in /tmp under its own pid, so each container needs a /tmp.
ENTER = """
stage=$1 lower=$2 layers=$3 home=$4
shift 4
cd "$stage"
mount -t tmpfs tmpfs /tmp
mkdir -p "$stage"
mount --no-canonicalize --rbind . "$stage"
mount -t overlay overlay -o "lowerdir=$lower,upperdir=$layers/upper,workdir=$layers/work" "$home"
cd "$home"
exec "$@"
"""


class Container:
    """Each sees its own overlay of the image, a JDK, at the same path: self.home."""

    def __init__(self, lab, image):
        self._lab = lab
        self._layers = Path(tempfile.mkdtemp(prefix="layers-", dir=lab.folder))
        self._image = image
        self.home = lab.folder / "container-jdk"
        self.libjvm = self.home / image.libjvm.relative_to(image.home)
        self.upper = self._layers / "upper"
        self.jvm = None
        for folder in (self.home, self.upper, self._layers / "work"):
            folder.mkdir(exist_ok=True)

    def start(self, *options, prefix=()):
        """Starts a JVM as pid 1, and not as root."""
        unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        folders = [self._lab.folder.parent, self._image.home, self._layers, self.home]
        enter = [*prefix, *unshare, "sh", "-ec", ENTER, "sh", *folders, *as_user()]
        self.jvm = self._lab.jvm(replace(self._image, home=self.home), *options, prefix=enter)
        assert self.jvm.pid == 1
        [self.jvm.pid] = children_of(self.jvm.process.pid)
        return self.jvm

    def outside(self, path):
        """The name by which the host reaches one of the container's files."""
        return Path(f"/proc/{self.jvm.pid}/root{path}")
