"""make install, the demo, and the manuals' agreement with the program."""

import re

import pytest

from harness.checks import assert_one_error
from tools.testbed import BUILD, CHECKOUT


def commands(lab):
    listed = lab.jvmsnoop("--help").stdout.partition("Commands:\n")[2]
    return re.findall(r"^  (\w+) ", listed, re.MULTILINE)


def long_options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text.replace("\\-", "-"))) - {"--help"}


def test_install_and_uninstall_honour_prefix_and_destdir(lab):
    make = ["make", "-C", CHECKOUT, f"BUILD={BUILD}", "prefix=/opt/x", f"DESTDIR={lab.folder}/root"]
    lab.run(*make, "--assume-old=all", "install")

    prefix = lab.folder / "root/opt/x"
    assert re.fullmatch(r"jvmsnoop [\d.]+\n", lab.run(prefix / "bin/jvmsnoop", "--version").stdout)
    for page in ["jvmsnoop", *(f"jvmsnoop-{command}" for command in commands(lab))]:
        assert ".TH " in (prefix / f"share/man/man1/{page}.1").read_text()
    lab.run("cc", "-fsyntax-only", prefix / "include/jvmsnoop/extension.h")

    lab.run(*make, "uninstall")
    assert not [path for path in (lab.folder / "root").rglob("*") if path.is_file()]


@pytest.mark.root
def test_the_demo_shows_one_agent_where_the_jvm_counts_ten_and_the_line_that_leaks(lab, any_jdk):
    (lab.folder / "jvmsnoop").symlink_to(lab.binary)
    demo = lab.run(CHECKOUT / "tools/demo.sh", lab.folder, env={"JAVA_HOME": any_jdk.home})
    assert "as the JVM counts them: 10 " in demo.stdout
    assert "as jvmsnoop counts them: 1 " in demo.stdout
    lines = (demo.stdout + demo.stderr).splitlines()
    assert max(map(len, lines)) <= 120
    assert len(lines) <= 80
    live = [line for line in lines if re.match(r"\d\d:\d\d:\d\d ", line)]
    attaches = [line for line in live if "jattach" in line]
    assert len(attaches) <= 10
    assert sum(int((re.findall(r"(\d+) more", line) or [1])[0]) for line in attaches) == 10
    assert len([line for line in live if "Java agent byteman.jar" in line]) == 1
    assert re.search(r"^Line \d+ of Uploads.java: .* // never closed$", demo.stdout, re.M)


def test_help_and_the_manual_name_the_same_options(lab):
    overview = (CHECKOUT / "docs/man/jvmsnoop.1.scd").read_text()
    assert "trace" in commands(lab)
    for command in commands(lab):
        assert f"jvmsnoop-{command}" in overview
        usage = lab.jvmsnoop(command, "--help").stdout
        assert usage.startswith(f"Usage: jvmsnoop {command}")
        manual = (CHECKOUT / f"docs/man/jvmsnoop-{command}.1.scd").read_text()
        terms = "\n".join(re.findall(r"^\*-.*", manual, re.MULTILINE))
        assert long_options(terms) <= long_options(usage) <= long_options(manual), command


def test_a_wrong_command_or_flag(lab):
    assert_one_error(lab.jvmsnoop(status=2), "--help")
    assert_one_error(lab.jvmsnoop("frobnicate", status=2), "frobnicate", "--help")
    for command in commands(lab):
        assert_one_error(lab.jvmsnoop(command, "--frobnicate", status=2), "--frobnicate", "--help")


def test_the_event_reference_is_up_to_date(lab):
    generated = lab.run(BUILD / "event-reference").stdout
    assert (CHECKOUT / "docs/events.md").read_text() == generated, "run 'make docs'"
