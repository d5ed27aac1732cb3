"""Types the commands of the README and the task pages, and holds their output to the pages.

With RENEW=1 it writes the real output into the pages instead: see docs/testing.md.
"""

import os
import re
import signal
import subprocess
import time

import pytest

from harness import pages
from harness.desk import Desk
from harness.process import PATIENCE_S
from harness.s3 import StrictStore
from harness.trace import READY
from tools.testbed import CHECKOUT
from tools.testbed.network import private_network

TASKS = ["getting-started", "what-is-in-this-jvm", "why-does-memory-grow", "why-did-it-die"]
PAGES = ["README.md", *(f"docs/{name}.md" for name in [*TASKS, "fleet", "troubleshooting"])]
RENEW = bool(os.environ.get("RENEW"))
# An outdated page never matches, so renewing waits only as long as the slowest command needs.
RENEW_PATIENCE_S = 30
# The commands of "sh" blocks. They build, or need a host or a cluster, so these tests run them.
RUN_ELSEWHERE = {
    "make demo": "test_install.py::test_the_demo",
    "make examples": "test_manual.py::examples",
    "sudo make install": "test_package.py::test_make_install_from_a_fresh_clone",
    "make deb": "test_package.py::test_the_deb_installs_traces_and_is_purged",
    "sudo apt install ./jvmsnoop_*.deb": "test_deployed_service.py::installed",
    "sudo systemctl enable --now jvmsnoop": "test_deployed_service.py::test_an_upgrade_restarts",
    "kubectl apply -f tools/kubernetes/jvmsnoop.yaml": "test_deployed_cluster.py::cluster",
}
# No systemd runs here, so its part is played by a memory cgroup below the test's own.
SYSTEMD_RUN = re.compile(r"systemd-run --user --scope -q -p MemoryMax=(\d+)M -p MemorySwapMax=0")
# These only look, so they are typed again until what they look for has happened.
LOOKING = re.compile(r"(sudo )?jvmsnoop (ps|memory|export)|curl ")
WAS_THERE_FIRST = "was loaded earlier"
JOB = re.compile(r"\[\d+\] (\d+)")


@pytest.fixture(scope="module")
def examples(stage, private_jdk):
    """What `make examples` builds."""
    variables = os.environ | {"JAVA_HOME": str(private_jdk(17).home)}
    subprocess.run(
        [CHECKOUT / "tools/demo/examples.sh", stage / "examples"], env=variables, check=True
    )
    return stage / "examples"


@pytest.fixture
def store():
    with private_network():
        store = StrictStore()
        yield store
        store.close()


@pytest.fixture
def desk(store, cgroup, memory_cgroup, lab, private_jdk, examples):
    desk = Desk(lab, private_jdk(17), cgroup, examples)
    yield desk
    desk.close()


class Reader:
    """Follows a page. A collector, or a command that is ended with ^C, gets a second terminal."""

    def __init__(self, desk, memory_cgroup, variables):
        self.desk, self.memory_cgroup, self.variables = desk, memory_cgroup, variables
        self.terminal = desk.terminal("/srv", variables)
        self.folder = "/srv"
        self.real_pids = {}
        self.outputs = []

    def follow(self, steps):
        to_interrupt = []
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if "^C" in step.shown:
                to_interrupt.append((step, self.start_beside(step)))
            elif "jvmsnoop collect" in step.command and "--check" not in step.command:
                terminal = self.start_beside(step)
                self.check(step, self.wait_for(terminal, step.shown))
            else:
                self.run(step, may_fail=following and following.command == "echo $?")
            while to_interrupt and (not following or following.section != step.section):
                self.interrupt(*to_interrupt.pop())

    def type(self, terminal, command):
        for shown, real in self.real_pids.items():
            command = re.sub(rf"\b{shown}\b", real, command)
        if limit := SYSTEMD_RUN.match(command):
            command = "limited" + command[limit.end() :]
            self.install_limit(int(limit[1]) << 20)
        terminal.type(command)

    def install_limit(self, size):
        path = self.memory_cgroup.limit(size).path / "cgroup.procs"
        script = self.desk.programs / "limited"
        script.write_text(f'#!/bin/sh\nsudo sh -c "echo $$ > {path}" && exec "$@"\n')
        script.chmod(0o755)

    def lines(self, terminal):
        """With the pids that the page has for its background jobs."""
        text = "\n".join(terminal.lines())
        for shown, real in self.real_pids.items():
            text = re.sub(rf"\b{real}\b", shown, text)
        return text.splitlines()

    def wait_for(self, terminal, shown, again=lambda: None):
        """Returns the last output, even if it never matched."""
        deadline = time.monotonic() + (RENEW_PATIENCE_S if RENEW else PATIENCE_S)
        while not pages.matches(shown, real := self.lines(terminal)):
            if time.monotonic() > deadline:
                break
            time.sleep(0.2)
            again()
        return real

    def run(self, step, may_fail):
        def type_it():
            self.type(self.terminal, step.command)
            statuses.append(self.terminal.wait())

        statuses = []
        type_it()
        if step.command.startswith("cd "):
            self.folder = os.path.join(self.folder, step.command[3:])
        if step.command.endswith("&"):
            shown, real = JOB.match(step.shown[0]), JOB.search("\n".join(self.terminal.lines()))
            self.real_pids[shown[1]] = real[1]
            real = self.wait_for(self.terminal, step.shown)
        elif LOOKING.match(step.command):
            real = self.wait_for(self.terminal, step.shown, again=type_it)
        else:
            real = self.lines(self.terminal)
        self.check(step, real)
        assert statuses[-1] == 0 or may_fail, f"$ {step.command}\n" + "\n".join(real)

    def start_beside(self, step):
        terminal = self.desk.terminal(self.folder, self.variables)
        self.type(terminal, step.command)
        terminal.wait_for_output(READY)
        # An agent that was there first gets its line a moment later, which no typist could beat.
        if any(WAS_THERE_FIRST in line for line in step.shown):
            terminal.wait_for_output(WAS_THERE_FIRST)
        return terminal

    def interrupt(self, step, terminal):
        end = step.shown.index("^C")
        self.wait_for(terminal, step.shown[:end])
        terminal.interrupt()
        assert terminal.wait() in (0, 128 + signal.SIGINT)
        self.check(step, self.lines(terminal))

    def check(self, step, real):
        self.outputs.append((step, real))
        print(f"$ {step.command}", *real, sep="\n")
        assert RENEW or pages.matches(step.shown, real), (
            f"line {step.first_line}: $ {step.command}\n"
            + "\n".join(["The page shows:", *step.shown, "It printed:", *real])
        )


@pytest.mark.root
@pytest.mark.parametrize("page", PAGES)
def test_a_page_shows_what_its_commands_print(page, desk, memory_cgroup, store):
    steps = pages.steps_of((CHECKOUT / page).read_text())
    assert steps
    variables = {name: value for name, value in store.env().items() if value}
    reader = Reader(desk, memory_cgroup, variables)

    reader.follow(steps)

    if RENEW:
        pages.rewrite(CHECKOUT / page, reader.outputs)


def test_each_other_command_of_those_pages_has_a_test():
    texts = [(CHECKOUT / page).read_text() for page in PAGES]
    commands = {command for text in texts for command in pages.commands_without_output(text)}
    assert commands == {*RUN_ELSEWHERE, "sudo make test"}, "the last is what runs this test"
    for place in RUN_ELSEWHERE.values():
        file, function = place.split("::")
        assert f"\ndef {function}" in (CHECKOUT / "tests/e2e" / file).read_text()
    for text in texts:
        assert set(re.findall(r"^```(\w*)$", text, re.MULTILINE)[::2]) <= {"console", "sh", "yaml"}


def test_a_changed_word_or_a_missing_line_does_not_match():
    steps = [step for page in PAGES for step in pages.steps_of((CHECKOUT / page).read_text())]
    for step in steps:
        real = [line for line in step.shown if line != pages.SKIP]
        assert pages.matches(step.shown, real)
        for index, line in enumerate(real):
            before, after = real[:index], real[index + 1 :]
            if changed := re.search(r"(?<!\S)[a-z]{4,}(?!\S)", line):
                other = line[: changed.start()] + "un" + line[changed.start() :]
                assert not pages.matches(step.shown, [*before, other, *after]), line
            assert not pages.words([line]) or not pages.matches(step.shown, before + after), line


def test_pids_times_and_sizes_may_vary_but_not_counts_or_lines():
    shown = ["JVM 4242 at 04:00:00: 1 agent, 980KiB in 410ms,", "at Leak.open:24"]
    assert pages.matches(
        shown, ["JVM 977 at 11:12:13: 1 agent,", "1.2MiB in 1.3s, at Leak.open:24"]
    )
    assert not pages.matches(shown, [shown[0].replace("1 agent", "2 agent"), shown[1]])
    assert not pages.matches(shown, [shown[0], "at Leak.open:25"])
    assert not pages.matches(shown, [*shown, "warning"])


def test_renewing_keeps_what_a_page_leaves_out():
    shown = ["JVM 4242", "...", "Total 1MiB", "old words"]
    real = ["JVM 5001", "Java heap 1MiB", "Other 1MiB", "Total 2MiB", "new words"]
    assert pages.renewed(shown, real) == ["JVM 5001", "...", "Total 2MiB", "new words"]
