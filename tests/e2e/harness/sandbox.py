"""A container with a root of its own, unlike container.py's, for tests of paths within it."""

from pathlib import Path

from harness.process import as_user, children_of

# The mounts are private to the namespace, and go with it.
SCRIPT = """set -e
box=$1 jdk=$2 fixtures=$3 entry=$4 root=$1/root
shift 4
mount --bind "$root" "$root"
mount -t overlay overlay -o "lowerdir=/usr,upperdir=$box/usr,workdir=$box/usr-work" "$root/usr"
mount -t overlay overlay -o "lowerdir=$jdk,upperdir=$box/jdk,workdir=$box/jdk-work" "$root$jdk"
for path in /etc "$fixtures"; do mount --bind -o ro "$path" "$root$path"; done
mount -t proc proc "$root/proc"
[ "$entry" = pivot ] || exec chroot "$root" "$@"
cd "$root"
pivot_root . old
umount -l /old
exec "$@"
"""


class Sandbox:
    """Before it starts, put files in root, or in usr to have them appear under /usr."""

    def __init__(self, lab, jdk, name):
        self.lab, self.jdk, self.folder = lab, jdk, lab.folder / name
        self.root, self.usr = self.folder / "root", self.folder / "usr"
        for part in ("usr", "usr-work", "jdk", "jdk-work"):
            (self.folder / part).mkdir(parents=True)
        for path in ("/usr", "/etc", "/proc", "/old", "/tmp", jdk.home, lab.fixtures.folder):
            self.inside(path).mkdir(parents=True, exist_ok=True)
        for link in ("bin", "sbin", "lib", "lib64"):
            (self.root / link).symlink_to(f"usr/{link}")
        self.inside("/log").touch()
        self.inside("/log").chmod(0o666)

    def inside(self, path):
        return self.root / Path(path).relative_to("/")

    def jvm(self, *options, entry="pivot"):
        """Starts a JVM as pid 1, and not as root. Its pid is the host's.

        With entry="chroot", /proc shows its files by their paths outside.
        """
        unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        script = ["sh", "-c", SCRIPT, "sh", self.folder, self.jdk.home, self.lab.fixtures.folder]
        prefix = [*unshare, *script, entry, *as_user()]
        jvm = self.lab.jvm(self.jdk, *options, prefix=prefix, env={"AGENT_LOG": "/log"})
        (jvm.pid,) = children_of(jvm.process.pid)
        return jvm
