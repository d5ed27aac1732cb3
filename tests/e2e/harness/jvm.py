"""A JVM that runs tests/fixtures/app/App.java and takes its commands from standard input."""

import contextlib
import os
import re
import signal
from pathlib import Path

from harness.events import whole_lines
from harness.process import wait_until


class Jvm:
    """process is what was started: the JVM itself, or a wrapper or tracer around it.

    pid is the JVM's as it sees it. In a pid namespace, set it to the host's before attaching.
    """

    def __init__(self, lab, jdk, process):
        self.lab = lab
        self.jdk = jdk
        self.process = process
        self.pid = int(self._wait_for_reply(0))
        lab.jvm_pids.append(self.pid)
        self._remove_stale_socket()

    def _remove_stale_socket(self):
        """Ours cannot remove one that another user's killed JVM left under this pid."""
        socket, process = Path(f"/tmp/.java_pid{self.pid}"), Path(f"/proc/{self.pid}")
        with contextlib.suppress(OSError):
            is_ours = (process / "exe").samefile(self.jdk.java)
            if is_ours and socket.stat().st_uid != process.stat().st_uid:
                socket.unlink()

    def _replies(self):
        lines = whole_lines(self.process.stdout) + whole_lines(self.process.stderr)
        return [found[1] for line in lines if (found := re.search(r"App: (.*)", line))]

    def _wait_for_reply(self, index):
        late = wait_until(lambda: self._replies()[index:], "App's reply", unless_ended=self.process)
        return late[0]

    def send(self, *words):
        """Runs one of App's commands, and returns its reply."""
        index = len(self._replies())
        self.process.write_line(" ".join(map(str, words)))
        return self._wait_for_reply(index)

    def start_attach(self, agent, options=""):
        """Has jattach load a jar, a library's path, or a library's bare name."""
        if str(agent).endswith(".jar"):
            words = ["instrument", "false", f"{agent}={options}" if options else agent]
        else:
            words = [agent, "true" if isinstance(agent, Path) else "false", options]
        return self.lab.start("jattach", self.pid, "load", *words)

    def attach(self, agent, options="", *, succeeds=True):
        """Returns the ended jattach. succeeds=None accepts either result."""
        client = self.start_attach(agent, options).wait(None)
        assert succeeds in (None, client.status == 0), f"{client}: {client.stdout}{client.stderr}"
        return client

    def jcmd(self, *words):
        """The output of a diagnostic command. jattach is far quicker than the JDK's jcmd."""
        return self.lab.run("jattach", self.pid, "jcmd", " ".join(map(str, words))).stdout

    def maps(self, path):
        return str(path) in Path(f"/proc/{self.pid}/maps").read_text()

    def log(self):
        """What the scripted agents did in this JVM."""
        return self.lab.agent_log().where(pid=self.pid)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)

    def finish(self, status=0):
        """Ends App's input, and so the JVM, in an orderly way."""
        return self.process.wait(status)
