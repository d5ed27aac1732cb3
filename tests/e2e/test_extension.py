"""--extension, with extensions that are built as a user would: from the installed header alone."""

import shutil

import pytest

from harness.events import parse_json_lines, read_jfr
from harness.recordings import record
from tools.testbed import CHECKOUT

EXAMPLE = CHECKOUT / "tools/extensions/pause_budget.c"

# Not ordered: each sink counts on its own thread, and sends its count on when it is closed.
COUNTER = r"""
#include <cerrno>
#include <string>
#include <jvmsnoop/extension.h>

namespace {
const jvmsnoop_field fields[] = {{"count", nullptr, nullptr, JVMSNOOP_INTEGER, 0, nullptr}};
const jvmsnoop_type count_type = {"test.Count", nullptr, nullptr, nullptr, fields, 1};
std::string wanted;

struct Counter : jvmsnoop_sink {
    jvmsnoop_stage *next;
    int64_t count;
};

int count(jvmsnoop_sink *sink, const jvmsnoop_value *) {
    static_cast<Counter *>(sink)->count++;
    return wanted == "jdk.Shutdown" ? -EPROTO : 0;
}

void send(jvmsnoop_sink *sink) {
    auto *counter = static_cast<Counter *>(sink);
    jvmsnoop_value value = {JVMSNOOP_INTEGER, 0, {counter->count}};
    jvmsnoop_sink *out;
    if (jvmsnoop_open(counter->next, &count_type, &out) == 0) {
        jvmsnoop_accept(out, &value);
        jvmsnoop_close(out);
    }
    delete counter;
}

int open(jvmsnoop_stage *stage, const jvmsnoop_type *type, jvmsnoop_sink **ret) {
    *ret = wanted == type->name ? new Counter{{count, send}, stage->next, 0} : nullptr;
    return 0;
}

int create(const char *options, jvmsnoop_stage **ret) {
    static jvmsnoop_stage stage;
    wanted = options;
    stage.open = open;
    *ret = &stage;
    return 0;
}
}

JVMSNOOP_EXTENSION(create);
"""


def build(lab, name, source):
    (lab.folder / "jvmsnoop").mkdir(exist_ok=True)
    shutil.copy(CHECKOUT / "userspace/event/extension.h", lab.folder / "jvmsnoop")
    (lab.folder / name).write_text(source)
    stem, _, language = name.partition(".")
    compiler = ["clang++", "-std=c++17"] if language == "cc" else ["cc", "-std=c11"]
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fvisibility=hidden"]
    lab.run(*compiler, *strict, "-I.", "-shared", "-fPIC", "-o", f"{stem}.so", name)


def test_the_example_adds_a_field_and_ends_with_its_own_event(lab, any_jdk):
    build(lab, "budget.c", EXAMPLE.read_text())
    path = record(lab, any_jdk, "gc", "gc", "gc", "gc")
    collections = read_jfr(any_jdk, path, "jdk.GarbageCollection").sorted_by("longestPause")
    budget_ns = sum(collections.values("longestPause")[1:3]) // 2
    extension = f"--extension=budget.so={budget_ns / 1e6}"

    events = parse_json_lines(lab.jvmsnoop("print", "--json", extension, path).stdout)
    verdicts = events.of("GarbageCollection").sorted_by("longestPause").values("overBudget")
    assert verdicts == [False] * 2 + [True] * (len(collections) - 2)
    assert len(events) == len(parse_json_lines(lab.jvmsnoop("print", "--json", path).stdout)) + 1
    summary = events[-1]
    assert summary.type == "example.PauseBudget"
    assert (summary.collections, summary.overBudget) == (len(collections), len(collections) - 2)
    assert summary.longestPause == collections[-1].longestPause
    assert summary.startTime == collections[-1].startTime

    # It still sees the events that --events leaves out.
    alone = lab.jvmsnoop("print", "--json", extension, "--events=example.*", path)
    assert parse_json_lines(alone.stdout) == [summary]


def test_an_unordered_extension_in_cxx_keeps_the_order_of_chunks(lab, any_jdk):
    build(lab, "counter.cc", COUNTER)
    emit, rotate = "call EveryField emit", "call EveryField rotate"
    path = record(lab, any_jdk, emit, rotate, emit, emit, rotate, emit, emit, emit)

    for threads in (1, 4):
        extension = "--extension=counter.so=test.EveryField"
        done = lab.jvmsnoop("print", "--json", f"--threads={threads}", extension, path, path)
        counts = parse_json_lines(done.stdout).values("count")
        assert [count for count in counts if count] == [7, 14, 21] * 2

    failed = lab.jvmsnoop("print", "--extension=counter.so=jdk.Shutdown", path, status=1)
    assert failed.stderr == "jvmsnoop: stopped by an extension or an output: Protocol error\n"


HEADER = "#include <jvmsnoop/extension.h>\n"
ENTRY = HEADER + "const struct jvmsnoop_extension jvmsnoop_extension = "


@pytest.mark.parametrize(
    ("source", "argument", "message"),
    [
        (None, "absent.so", "cannot load extension absent.so: No such file"),
        (HEADER, "bad.c", "cannot load extension bad.c: "),
        (HEADER, "bad.so", "bad.so is not an extension: it lacks the symbol jvmsnoop_extension"),
        (ENTRY + "{99, 0};", "bad.so", "interface version 99, but this jvmsnoop has version 1"),
        (ENTRY + "{1, 0};", "bad.so", "extension bad.so made no stage"),
        (EXAMPLE.read_text(), "bad.so=soon", "extension bad.so did not start: Invalid argument"),
    ],
    ids=["absent", "not-elf", "no-entry", "other-version", "no-stage", "refuses"],
)
def test_an_extension_that_cannot_be_used_is_named(lab, source, argument, message):
    if source:
        build(lab, "bad.c", source)
    done = lab.jvmsnoop("print", "--extension", argument, "unread.jfr", status=1)

    assert message in done.stderr.splitlines()[-1]
