"""jvmsnoop report and the rules, on traces, on JVMs' own recordings, and in a browser."""

import os
import re
import shutil
import zlib

import pytest

from harness.events import parse_json_lines, read_jfr
from harness.page import assert_promises, page_of, parse
from harness.recordings import SAMPLES, expected_samples, record
from tools.testbed import CHECKOUT, Missing

RULES_SECTION = (CHECKOUT / "docs/rules.md").read_text().split("\n## ")[1]
RULES = re.findall(r"^\| `([a-z-]+)` \|", RULES_SECTION, re.MULTILINE)
MARKUP = "<img src=x onerror=document.write('pw'+'ned')>\"'&amp;"

EXTENSION = r"""
#include "extension.h"

static int flush(struct jvmsnoop_stage *stage)
{
    static const struct jvmsnoop_field fields[] = {{"rule", .kind = JVMSNOOP_STRING},
        {"severity", .kind = JVMSNOOP_STRING}, {"summary", .kind = JVMSNOOP_STRING}};
    static const struct jvmsnoop_type type = {"jvmsnoop.Finding", .fields = fields, 3};
    const struct jvmsnoop_value values[] = {{JVMSNOOP_STRING, 4, .string = "mine"},
        {JVMSNOOP_STRING, 4, .string = "info"}, {JVMSNOOP_STRING, 5, .string = "Hello"}};
    struct jvmsnoop_sink *sink;
    int error = jvmsnoop_open(stage->next, &type, &sink) ?: jvmsnoop_accept(sink, values);

    jvmsnoop_close(sink);
    return error;
}

static int create(const char *options, struct jvmsnoop_stage **ret)
{
    static struct jvmsnoop_stage stage = {.flush = flush};

    *ret = &stage;
    return 0;
}

JVMSNOOP_EXTENSION(create);
"""


def findings(lab, *arguments, status=0):
    return parse_json_lines(lab.jvmsnoop("report", "--json", *arguments, status=status).stdout)


def warnings(found):
    return dict(found.where(severity="warning").values("rule", "count"))


@pytest.mark.parametrize("sample", expected_samples())
def test_samples_get_mission_controls_full_gc_verdict(lab, sample):
    path = SAMPLES / sample["file"]
    if sample["format_version"] == "0.9":
        assert "JFR format 0.9" in lab.jvmsnoop("report", path, status=1).stderr
        return
    found = findings(lab, path)
    verdict = found.where(rule="full-gc").only()

    assert found.values("rule") == RULES
    if sample["old_collector"] == "ParallelOld":
        # Mission Control's rule is only for G1 and CMS.
        assert (verdict.severity, verdict.count) == ("info", int(sample["old_garbage_collection"]))
    else:
        assert verdict.severity == sample["jmc_full_gc"].lower()
    if sample["old_collector"] == "G1Old":
        assert verdict.count == int(sample["g1full"])
    if sample["old_collector"] == "ConcurrentMarkSweep":
        assert "9 concurrent cycles and 4 Full GCs" in verdict.summary


def test_full_gcs_of_a_jvms_own_recording_equal_its_log(lab, jdk):
    log = lab.folder / "gc.log"
    path = record(lab, jdk, "gc", "gc", "gc", options=["-XX:+UseG1GC", f"-Xloggc:{log}"])
    logged = len(re.findall("Pause Full|Full GC", log.read_text()))
    verdict = findings(lab, "--fail-on=warning", path, status=4).where(rule="full-gc").only()

    assert (verdict.severity, verdict.count) == ("warning", logged)
    assert "3 for System.gc()" in verdict.summary


def test_an_agent_in_a_folder_with_a_blank_keeps_its_name(lab, fixtures, any_jdk):
    (lab.folder / "Some Tools").mkdir()
    jar = shutil.copy(fixtures.jar("scripted"), lab.folder / "Some Tools/helper.jar")
    path = record(lab, any_jdk, options=[f"-javaagent:{jar}"])

    assert re.search(r"^  helper\.jar +java ", lab.jvmsnoop("report", path).stdout, re.MULTILINE)


@pytest.mark.jdks(21, 25)
def test_a_jvms_own_repeats_of_an_agent_are_folded(lab, fixtures, jdk):
    path = lab.folder / "own.jfr"
    jvm = lab.jvm(jdk, f"-XX:StartFlightRecording=filename={path}")
    for _ in range(5):
        jvm.attach(fixtures.library("scripted"), "env-once")
    jvm.jcmd("JFR.dump", f"filename={lab.folder}/ends-a-chunk.jfr")
    jvm.finish()
    found = findings(lab, path)

    assert len(read_jfr(jdk, path, "NativeAgent")) >= 10
    assert warnings(found) == {"dynamic-agent": 1}
    assert "inferred: its 5 loads" in found.where(rule="dynamic-agent").only().summary
    assert found.where(rule="env-leak").only().severity == "na"


@pytest.mark.root
def test_a_healthy_jvm_with_one_agent_draws_no_warning(lab, fixtures, jdk):
    command = lab.java(jdk, f"-javaagent:{fixtures.jar('scripted')}", app=["echo done"])
    trace = lab.trace(command=command).wait()
    found = findings(lab, "--fail-on=warning", trace.jfr)

    assert found.values("rule") == RULES
    assert found == trace.lines().of("Finding")
    assert found.where(rule="multiple-agents").only().severity == "ok"
    page = page_of(lab, trace.jfr)
    assert page.one("h1").text.endswith("but not all could be checked")
    for unchecked in found.where(severity="na"):
        assert any(unchecked.summary in card.text for card in page.all(".finding"))


@pytest.mark.root
@pytest.mark.parametrize("steps", ["env-once", "env"])
def test_ten_attaches_are_one_agent_or_a_leak(lab, fixtures, any_jdk, steps):
    trace, jvm = lab.traced_jvm(any_jdk)
    for _ in range(10):
        jvm.attach(fixtures.library("scripted"), steps)
    jvm.finish()
    expected = {"dynamic-agent": 1, "repeated-unload": 1}
    row = r"libscripted\.so +native +attach +10 +9 +1 +10 "
    if steps == "env":
        expected |= {"dynamic-agent": 10, "multiple-agents": 10, "env-leak": 10}
        expected |= {"duplicate-agent": 1}
        row = r"libscripted\.so +native +attach +10 +10 +0 +10 +10 "

    assert warnings(findings(lab, trace.jfr)) == expected
    page = page_of(lab, trace.jfr)
    assert len(page.one(".lead").all(".lane")[-1].all(".attach")) == 10
    for text in (trace.process.stderr, lab.jvmsnoop("report", trace.jfr).stdout):
        assert len(re.findall(row, text)) == 1
        assert sorted(re.findall(r"^  warning +([a-z-]+):", text, re.M)) == sorted(expected)


@pytest.mark.root
def test_a_failed_attach_that_keeps_its_env(lab, fixtures, jdk):
    library = fixtures.library("scripted")
    trace, jvm = lab.traced_jvm(jdk)
    jvm.attach(library, "env,return:-1", succeeds=None)
    mapped = jvm.maps(library)
    jvm.finish()
    found = findings(lab, trace.jfr)
    expected = {"dynamic-agent": 1, "failed-startup": 1, "missed-unload": 1}

    assert not jvm.log().where(what="unload")
    assert warnings(found) == expected | ({} if mapped else {"unloaded-with-live-env": 1})
    summary = found.where(rule="failed-startup").only().summary
    assert "returned -1 without disposing its JVMTI env" in summary
    assert ("still mapped" if mapped else "no longer mapped") in summary


def test_exit_statuses_and_an_extensions_finding(lab, any_jdk):
    path = record(lab, any_jdk, "echo done")
    (lab.folder / "mine.c").write_text(EXTENSION)
    lab.run("cc", f"-I{CHECKOUT}/userspace/event", "-shared", "-fPIC", "-o", "mine.so", "mine.c")
    cut = lab.folder / "cut.jfr"
    cut.write_bytes(path.read_bytes() + path.read_bytes()[:5000])
    old = lab.folder / "old.html"
    old.write_text("old")

    lab.jvmsnoop("report", "--fail-on=info", path)
    lab.jvmsnoop("report", "--fail-on=warning", "--extension=./mine.so", path)
    found = findings(lab, "--fail-on=info", "--extension=./mine.so", path, status=4)
    assert found.where(severity="info").values("rule", "summary") == [("mine", "Hello")]
    assert warnings(findings(lab, cut, status=3)) == {"coverage-gap": 1}
    lab.jvmsnoop("report", "--fail-on=warning", cut, status=4)

    for arguments, status, cause in [
        ([], 2, "no recording"),
        (["--fail-on=ok", path], 2, "info or warning"),
        (["-o", "page.txt", path], 2, ".html"),
        (["-o", "missing/page.html", path], 1, "create the directory"),
        (["-o", old, "mine.c"], 1, "mine.c"),
    ]:
        done = lab.jvmsnoop("report", *arguments, status=status)
        assert (done.stdout, done.stderr.count("\n")) == ("", 1)
        assert cause in done.stderr
    assert old.read_text() == "old"


def browse(lab, page, *options):
    """Chromium's DOM of the page. It runs with no network at all."""
    if not shutil.which("chromium"):
        raise Missing("needs chromium")
    offline = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if lab.run(*offline, "true", status=None).status != 0:
        raise Missing("needs a network namespace, to keep the browser offline")
    quiet = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [*offline, "chromium", *quiet, f"--user-data-dir={lab.folder}/profile", *options]
    return parse(lab.run(*command, "--dump-dom", page.as_uri(), env={"HOME": lab.folder}).stdout)


def corner_brightness(png):
    """Of the first pixel, which no PNG filter changes."""
    data = png.read_bytes()
    return sum(zlib.decompressobj().decompress(data[data.index(b"IDAT") + 4 :], 4)[1:]) / 3


def test_the_page_shows_every_string_as_text_in_light_and_dark(lab, fixtures, any_jdk):
    jar = shutil.copy(fixtures.jar("scripted"), lab.folder / "<b>bold.jar")
    options = ["-XX:+UseG1GC", f"-javaagent:{jar}=token=FAKE123", f"-javaagent:{jar}"]
    path = record(lab, any_jdk, "gc", options=options).rename(lab.folder / MARKUP)
    page, picture = lab.folder / "report.html", lab.folder / "page.png"

    for jvms, scheme in ((1, "light"), (200, "dark")):
        lab.jvmsnoop("report", "-o", page, *[path] * jvms)
        preference = f"--blink-settings=preferredColorScheme={int(scheme == 'light')}"
        shown = browse(lab, page, preference, f"--screenshot={picture}")

        assert_promises(shown.one("body"))
        assert shown.one("h1").text.startswith("Full GC" if jvms == 1 else "200 of 200 JVMs")
        assert len(shown.all(".lane")) == jvms
        assert MARKUP in shown.text
        assert "<b>bold.jar ran as 2 instances" in shown.text
        assert "FAKE123" not in page.read_text()
        assert not {"img", "script", "link", "iframe"} & {e.tag for e in shown.walk()}
        assert not {"src", "onerror"} & {name for e in shown.walk() for name in e.attributes}
        assert (corner_brightness(picture) > 128) == (scheme == "light")


def test_of_many_jvms_those_with_findings_come_first_and_the_rest_are_folded(lab, any_jdk):
    healthy = record(lab, any_jdk, "echo done").rename(lab.folder / "healthy.jfr")
    paused = record(lab, any_jdk, "gc", options=["-XX:+UseG1GC"]).rename(lab.folder / "paused.jfr")

    page = page_of(lab, *[healthy] * 150, paused, *[healthy] * 49)

    assert page.one("h1").text == "1 of 200 JVMs has warnings"
    assert len(page.one(".map").all("a")) == 200
    first, rest = page.all(".group")
    assert "open" in first.attributes and "paused.jfr" in first.one(".jvm").text
    assert "open" not in rest.attributes and len(rest.all(".jvm")) == 199
