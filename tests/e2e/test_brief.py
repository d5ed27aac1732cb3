"""trace --brief: what a person reads on a terminal, and what must not change for a pipe."""

import contextlib
import os
import re
import shutil
import signal
import unicodedata
import zipfile

import pytest

from harness.events import parse_json_lines
from harness.process import wait_until
from harness.trace import READY

pytestmark = pytest.mark.root
COLOUR = re.compile(r"\x1b\[\d+m")
SENTENCE = re.compile(r"^\d\d:\d\d:\d\d \[(\d+)\] (.*)$", re.M)
EVENT = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} \d+ .*$", re.M)


class Terminal:
    """A pty. Only the descriptor that is named goes to it."""

    def __init__(self, lab):
        self.lab = lab
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.received = b""

    def trace(self, *arguments, fd=1, env=None):
        redirect = ["sh", "-c", f'exec "$@" {fd}>{os.ttyname(self.slave)}', "sh"]
        variables = {"TERM": "xterm", "NO_COLOR": "", **(env or {})}
        self.process = self.lab.start(*redirect, *self.lab.trace_command(*arguments), env=variables)
        wait_until(lambda: READY in self.process.stderr + self.raw, "trace to be ready")
        return self

    @property
    def raw(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.received += os.read(self.master, 65536)
        return self.received.decode(errors="surrogateescape").replace("\r\n", "\n")

    @property
    def text(self):
        return COLOUR.sub("", self.raw)

    def wait_for(self, condition):
        wait_until(lambda: condition(self.text), "a line", unless_ended=self.process)

    def finish(self):
        """Reads on meanwhile, as a pty holds little."""
        wait_until(lambda: self.raw is None or not self.process.running, "the end of trace")
        assert max(map(columns, self.text.splitlines())) <= 120, self.text
        return self.text


@pytest.fixture
def terminal(lab):
    terminal = Terminal(lab)
    yield terminal
    os.close(terminal.master)
    os.close(terminal.slave)


def columns(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def sentences(text, pid, word=""):
    return [line for whose, line in SENTENCE.findall(text) if int(whose) == pid and word in line]


def times(lines):
    return sum(int((re.findall(r"(\d+) more", line) or [1])[0]) for line in lines)


def test_two_jvms_on_a_terminal(lab, any_jdk, terminal):
    library = lab.fixtures.library("scripted")
    jvm = lab.jvm(any_jdk)
    other = lab.jvm(any_jdk, f"-javaagent:{lab.fixtures.jar('scripted')}")
    terminal.trace("-p", f"{jvm.pid},{other.pid}")
    terminal.wait_for(lambda text: sentences(text, other.pid, "scripted.jar"))

    first = jvm.attach(library, "env-once,password=FAKE123")
    for _ in range(9):
        jvm.attach(library, "env-once")
    # No later event brings the folded line out.
    terminal.wait_for(lambda text: times(sentences(text, jvm.pid, "jattach")) == 10)
    attaches = sentences(terminal.text, jvm.pid, "jattach")
    jvm.attach(library, "return:7", succeeds=None)
    other.jcmd("GC.run")
    other.send("gc")
    jvm.finish()
    killer = lab.run("kill", "-KILL", other.pid)
    text = terminal.finish()

    assert len(attaches) < 10
    assert f"{library.name} was loaded by jattach (pid {first.pid}, root" in attaches[0]
    assert "FAKE" not in text
    assert sentences(text, jvm.pid, "failed")[0].endswith("it returned 7.")
    assert "Exited with status 0." in sentences(text, jvm.pid)
    assert not sentences(text, jvm.pid, "Full GC")
    assert "read from the JVM's memory" in sentences(text, other.pid, "scripted.jar")[0]
    by_jcmd, by_code = sentences(text, other.pid, "Full GC")
    assert '"jcmd GC.run"' in by_jcmd
    assert "System.gc() at App.run:" in by_code
    assert sentences(text, other.pid, f"Killed by SIGKILL from kill (pid {killer.pid}, root).")
    assert not re.search(r"0x[0-9a-f]{6}|agentId|COVERAGE", text)
    assert len(re.findall(r"^  AGENT ", text, re.M)) == 2
    assert re.search(rf"^  client +jattach .*: load {library.name} 11 times$", text, re.M)
    assert re.search(r"\x1b\[31m.*it returned 7", terminal.raw)


def test_a_target_cannot_widen_a_line_or_steer_the_terminal(lab, any_jdk, terminal):
    library = lab.folder / ("\x1b]0;x\x07" + "漢字" * 35 + ".so")
    shutil.copy(lab.fixtures.library("scripted"), library)
    jvm = lab.jvm(any_jdk)
    terminal.trace("-p", jvm.pid, env={"NO_COLOR": "1"})
    jvm.attach(library, "env,\x1b[2J\r\n" + "😀" * 100)
    jvm.attach(lab.folder / ("missing" * 30), succeeds=False)
    jvm.finish()
    text = terminal.finish()

    assert re.search(r"\.\.\.[漢字]+\.so was loaded by jattach", text)
    assert sentences(text, jvm.pid, "could not be loaded by jattach")
    assert not re.search(r"[\x00-\x09\x0b-\x1f\udc80-\udcff]", terminal.raw)


def test_changed_classes_are_counted_and_not_listed(lab, any_jdk, terminal):
    with zipfile.ZipFile("/usr/share/java/org.jacoco.agent.jar") as outer:
        jacoco = outer.extract("jacocoagent.jar", lab.folder)
    (lab.folder / "dumped").mkdir()
    agent = f"-javaagent:{jacoco}=classdumpdir=dumped"
    calls = ["call Garbage make 0", "call Dying leak 0"]
    command = lab.java(any_jdk, agent, app=calls)
    terminal.trace("--transforms", "--", *command, fd=2, env={"TERM": "dumb"})
    text = terminal.finish()

    counts = [int(count) for count in re.findall(r"\] jacocoagent.jar changed (\d+)", text)]
    assert len(counts) < sum(counts) == len(list((lab.folder / "dumped").rglob("*.class")))
    assert "jacocoagent.jar" in re.findall(r"\] Java agent (\S+) .*from the command line", text)
    assert "\x1b" not in terminal.raw


def test_a_long_message_is_wrapped_on_a_terminal_only(lab, terminal):
    arguments = ["-d", "not a time " * 12, "--", "true"]
    piped = lab.run(*lab.trace_command(*arguments), status=2).stderr
    redirect = ["sh", "-c", f'exec "$@" 2>{os.ttyname(terminal.slave)}', "sh"]
    terminal.process = lab.start(*redirect, *lab.trace_command(*arguments))

    assert max(map(columns, piped.splitlines())) > 120
    assert terminal.finish().split() == piped.split()


def test_an_oom_kill(lab, any_jdk, memory_cgroup, terminal):
    memory_cgroup.limit(160 << 20)
    jvm = lab.jvm(any_jdk, "-XX:MaxDirectMemorySize=64g", prefix=memory_cgroup.enter())
    terminal.trace("-p", jvm.pid)
    jvm.process.write_line("call Dying leak 1000")
    jvm.finish(-signal.SIGKILL)

    assert sentences(terminal.finish(), jvm.pid, "Killed by the kernel")[0].endswith("of 160MiB.")


def test_only_a_terminal_or_the_flag_changes_the_lines(lab, any_jdk, terminal):
    command = lab.java(any_jdk, f"-agentpath:{lab.fixtures.library('scripted')}=env", app=())
    piped = lab.jvmsnoop("trace", "-o", "a.jfr", "--", *command, env={"TERM": "xterm"}).stderr
    shown = terminal.trace("--brief", "--verbose", "-o", "b.jfr", "--", *command, fd=2)
    wait_until(lambda: shown.raw is None or not shown.process.running, "the end of trace")

    for text, recording in ((piped, "a.jfr"), (shown.raw, "b.jfr")):
        printed = EVENT.findall(lab.jvmsnoop("print", recording).stdout)
        totals = r" (Finding|MallocTag|NamedAllocator|ResidentMemory) "
        assert EVENT.findall(text) == [line for line in printed if not re.search(totals, line)]
        assert re.search(
            r" EnvCreate address=0x\w+ version=0x\w+ agentId=1 identity=true caller=\S+ "
            r"evidence=observed$",
            text,
            re.M,
        )
        assert not SENTENCE.search(text)
        assert "\x1b" not in text

    arguments = ["--brief", "-o", "-", "-o", "c.jfr", "--", *command]
    brief = lab.jvmsnoop("trace", *arguments, env={"TERM": "xterm"})
    assert brief.stdout == lab.jvmsnoop("print", "--json", "c.jfr").stdout
    assert sentences(brief.stderr, parse_json_lines(brief.stdout).one("JvmExit").pid, "Exited")
    assert "\x1b" not in brief.stderr
