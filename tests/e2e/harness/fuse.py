"""A real FUSE file system that a test can hang: see tests/fixtures/programs/hanging_fs.c."""

import dataclasses
import shutil
import signal
import subprocess
from pathlib import Path

from harness.process import wait_until
from tools.testbed import Missing


class HangingMount:
    """The fixture `mount`. Put files there, start JVMs on them, and then call hang()."""

    def __init__(self, lab):
        if not Path("/dev/fuse").exists():
            raise Missing("needs /dev/fuse")
        self.source, self.path = lab.folder / "fuse-source", lab.folder / "fuse"
        self.source.mkdir()
        self.path.mkdir()
        self.server = lab.start(lab.fixtures.program("hanging_fs"), self.source, self.path)
        wait_until(self.path.is_mount, "the mount", unless_ended=self.server)

    def put(self, file):
        """Returns the copy's path on the mount."""
        return self.path / Path(shutil.copy(file, self.source)).name

    def put_jdk(self, jdk):
        jdk.copy(self.source / "jdk")
        return dataclasses.replace(jdk, home=self.path / "jdk")

    def _switch(self, number, reply):
        before = self.server.stdout.count(reply)
        self.server.signal(number)
        wait_until(lambda: self.server.stdout.count(reply) > before, f"it to say {reply}")

    def hang(self):
        self._switch(signal.SIGUSR1, "hangs")

    def recover(self):
        self._switch(signal.SIGUSR2, "works")

    def wait_for_request(self):
        """Until the hung server has taken one."""
        self.server.wait_for_output("took ")

    def close(self):
        """Whoever still waits for the server gets an error."""
        self.server.kill()
        subprocess.run(["umount", "--lazy", "--no-canonicalize", self.path], check=True)
