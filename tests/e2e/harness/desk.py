"""A reader's machine: namespaces with jvmsnoop installed, one JDK, sudo, and terminals.

A host-wide command sees only the processes of this pid namespace, and finds only this JDK.
"""

import fcntl
import os
import re
import select
import shutil
import struct
import termios

from harness.process import NOBODY, as_user, children_of, wait_until
from tools.testbed import Missing

COLUMNS = 120
PATH = "/usr/local/bin:/usr/lib/jvm/jdk-17/bin:/usr/bin:/bin"
SUDOERS = f"""Defaults env_reset, !fqdn, !syslog, !use_pty, !pam_session, secure_path="{PATH}"
#{NOBODY} ALL=(root) NOPASSWD: SETENV: ALL
"""
# The mounts, the name and the count of pids all belong to the new namespaces.
SET_UP = """
mount --bind checkout /srv
mount --bind local /usr/local
mount --bind state /var/lib
mount --bind sudoers /etc/sudoers
mount --bind jvm /usr/lib/jvm
mount --bind "$1" /usr/lib/jvm/jdk-17
for folder in /opt /usr/java /etc/sudoers.d /run /tmp; do
    [ ! -d $folder ] || mount -t tmpfs -o mode=755 tmpfs $folder
done
chmod 1777 /tmp
hostname host-1
echo 5000 > /proc/sys/kernel/ns_last_pid
echo set up
read -r _
"""
PROMPT = re.compile(r"<prompt (\d+)>")
JOB_ENDED = re.compile(r"\[\d+\][+-]? +(Done|Exit \d+|Terminated|Killed) ")


def screen(text):
    """The lines that stay on a terminal: without colours, and without what was overwritten."""
    text = PROMPT.sub("", text).replace("\r\n", "\n")
    text = re.sub(r"\^C(?=.)", "^C\n", text)
    lines = [re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", line) for line in text.split("\n")]
    lines = [line.rpartition("\r")[2].rstrip() for line in lines if not JOB_ENDED.match(line)]
    return "\n".join(lines).strip("\n").splitlines()


class Terminal:
    """An interactive bash, as an ordinary user."""

    def __init__(self, lab, enter, variables):
        self._master, self._slave = os.openpty()
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", 50, COLUMNS, 0, 0))
        variables = {"PATH": PATH, "TERM": "xterm", "LANG": "C.UTF-8", "TZ": "UTC", **variables}
        variables |= {"PS1": "<prompt $?>", "HISTFILE": ""}
        shell = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        shell += ["bash", "--norc", "--noediting", "-i"]
        on_terminal = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(self._slave)]
        self._bytes = b""
        self._shell = lab.start(*enter, *on_terminal, "setsid", "--ctty", *as_user(), *shell)
        self.wait()

    def _read(self):
        while select.select([self._master], [], [], 0)[0]:
            self._bytes += os.read(self._master, 1 << 16)
        return self._bytes.decode(errors="replace")

    def type(self, command):
        self._bytes = b""
        os.write(self._master, f"{command}\n".encode())

    def interrupt(self):
        os.write(self._master, b"\x03")

    def lines(self):
        """What has followed the echo of the last command."""
        return screen(self._read().partition("\n")[2])

    def wait_for_output(self, text):
        wait_until(lambda: text in self._read() or PROMPT.search(self._read()), repr(text))
        assert text in self._read(), self._read()

    def wait(self):
        """Waits for the prompt, and returns the command's exit status."""
        prompt = wait_until(lambda: PROMPT.search(self._read()), "bash", unless_ended=self._shell)
        return int(prompt[1])

    def close(self):
        os.close(self._master)
        os.close(self._slave)


class Desk:
    """Its terminals open in /srv, which is like a checkout after `make examples`."""

    def __init__(self, lab, jdk, cgroup, examples):
        if not shutil.which("sudo"):
            raise Missing("needs sudo")
        self._lab = lab
        self._terminals = []
        for folder in ("local/bin", "state", "jvm/jdk-17"):
            (lab.folder / folder).mkdir(parents=True)
        self.programs = lab.folder / "local/bin"
        shutil.copy(lab.binary, self.programs)
        shutil.copytree(examples, lab.folder / "checkout/build/examples", symlinks=True)
        lab.run("chown", "-R", "-h", NOBODY, "checkout")
        (lab.folder / "sudoers").write_text(SUDOERS)
        unshare = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        holder = lab.start(*cgroup.enter(), *unshare, "bash", "-ec", SET_UP, "bash", jdk.home)
        holder.wait_for_output("set up")
        (init,) = children_of(holder.pid)
        self._enter = [*cgroup.enter(), "nsenter", f"--target={init}", "-m", "-u", "-p", "-n"]

    def terminal(self, folder, variables):
        enter = [*self._enter, "env", f"--chdir={folder}"]
        self._terminals.append(Terminal(self._lab, enter, variables))
        return self._terminals[-1]

    def close(self):
        for terminal in self._terminals:
            terminal.close()
