"""jvmsnoop print, judged by the JDK's jfr tool and by JDK Mission Control's counts."""

import ctypes
import gzip
import json
import signal
import struct
import zipfile
from collections import Counter

import pytest

from harness.events import jfr_tool, parse_json_lines, whole_lines
from harness.process import wait_until
from harness.recordings import SAMPLES, expected_samples, record

EMIT, ROTATE = "call EveryField emit", "call EveryField rotate"


def print_json(lab, *arguments, status=0):
    return lab.jvmsnoop("print", "--json", *arguments, status=status)


def shell(lab, script, status=0):
    """In the script, $0 is jvmsnoop."""
    return lab.run("bash", "-o", "pipefail", "-c", script, lab.binary, status=status)


def lz4_frame(data):
    frame, size = ctypes.create_string_buffer(2 * len(data)), ctypes.c_size_t
    compress = ctypes.CDLL("liblz4.so.1").LZ4F_compressFrame
    used = compress(frame, size(len(frame)), data, size(len(data)), None)
    return frame.raw[:used]


def chunk_offsets(data):
    offsets = [0]
    while offsets[-1] < len(data):
        offsets.append(offsets[-1] + int.from_bytes(data[offsets[-1] + 8 :][:8], "big"))
    return offsets[:-1]


@pytest.mark.parametrize("sample", expected_samples())
def test_samples_have_the_expected_counts(lab, sample):
    path = SAMPLES / sample["file"]
    if sample["format_version"] == "0.9":
        assert "JFR format 0.9" in print_json(lab, path, status=1).stderr
        return
    events = parse_json_lines(print_json(lab, "--stack-depth=0", path).stdout)

    assert len(events) == int(sample["total_events"])
    assert len(events.of("jdk.GarbageCollection")) == int(sample["garbage_collection"])
    assert len(events.of("jdk.GarbageCollection", name="G1Full")) == int(sample["g1full"])
    assert len(events.of("jdk.OldGarbageCollection")) == int(sample["old_garbage_collection"])
    collectors = set(events.of("jdk.GCConfiguration").values("oldCollector"))
    assert (collectors or {"-"}) == {sample["old_collector"]}


def flattened(value, path=""):
    """Each leaf by its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flattened(item, f"{path}/{key}").items()}
    return {path: value}


def same_leaf(ours, theirs):
    if ours == theirs:
        return True
    if ours is None:
        return theirs == -(2**31)  # A missing int, which jfr's text shows as N/A.
    if isinstance(theirs, float):
        return struct.pack("f", ours) == struct.pack("f", theirs) and len(repr(ours)) < 16
    if not isinstance(ours, int) or not isinstance(theirs, int):
        return False
    forever = ours == 2**63 - 1 and theirs > ours
    # jfr's JSON ignores that a field is unsigned.
    return forever or (theirs < 0 and ours - theirs in (2**8, 2**16, 2**32, 2**64))


def by_type_and_time(events):
    groups = {}
    for kind, values in events:
        (leaves,) = parse_json_lines(json.dumps(flattened(values)) + "\n")
        groups.setdefault((kind, leaves["/startTime"], leaves.get("/duration")), []).append(leaves)
    return groups


def assert_same_as_jfr(lab, jdk, path):
    lines = whole_lines(print_json(lab, "--redact=none", "--stack-depth=all", path).stdout)
    ours = [(event.pop("type"), event) for event in map(json.loads, lines)]
    for _, event in ours:
        if "type_" in event:
            event["type"] = event.pop("type_")
    printed = json.loads(jfr_tool(jdk, "print", "--json", "--stack-depth", "2048", path))
    theirs = [(event["type"], event["values"]) for event in printed["recording"]["events"]]
    assert Counter(kind for kind, _ in ours) == Counter(kind for kind, _ in theirs)

    # jfr sorts by end time, and leaves events that end together in the order of the file.
    expected = by_type_and_time(theirs)
    for key, group in by_type_and_time(ours).items():
        for mine, other in zip(group, expected[key], strict=True):
            assert mine.keys() == other.keys(), key
            wrong = {k: (v, other[k]) for k, v in mine.items() if not same_leaf(v, other[k])}
            assert not wrong, key
    return ours


def test_every_value_equals_that_of_jfr_print(lab, jdk):
    path = record(lab, jdk, EMIT, "gc", options=["-XX:+UseG1GC"])
    ours = assert_same_as_jfr(lab, jdk, path)

    texts = [event["text"] for kind, event in ours if kind == "test.EveryField"]
    assert len(texts) == 7
    assert "\N{GRINNING FACE}" in texts
    assert len({kind for kind, _ in ours}) > 50


def test_every_way_in_gives_the_same_lines(lab, any_jdk):
    path = record(lab, any_jdk, EMIT, ROTATE, EMIT, ROTATE, EMIT)
    data = path.read_bytes()
    assert len(chunk_offsets(data)) >= 3
    expected = print_json(lab, "--threads=1", path).stdout
    assert len(parse_json_lines(expected).of("EveryField")) == 21

    (lab.folder / "gzip").write_bytes(gzip.compress(data, 1))
    (lab.folder / "lz4").write_bytes(lz4_frame(data))
    with zipfile.ZipFile(lab.folder / "zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "not a recording")
        archive.writestr("first.jfr", data[: chunk_offsets(data)[1]], zipfile.ZIP_STORED)
        with archive.open("rest.jfr", "w", force_zip64=True) as entry:
            entry.write(data[chunk_offsets(data)[1] :])
    for script in [
        "$0 print --json --threads 7 app.jfr",
        "$0 print --json gzip",
        "$0 print --json lz4",
        "$0 print --json zip",
        "$0 print --json - < app.jfr",
        "cat app.jfr | $0 print --json -",
        "$0 print --json <(cat zip)",
    ]:
        process = shell(lab, script)
        assert (process.stdout == expected, process.stderr) == (True, ""), script


def test_text_names_threads_and_frames_and_obeys_nothing(lab, any_jdk):
    path = record(lab, any_jdk, EMIT, "gc", options=["-XX:+UseG1GC"])
    done = lab.jvmsnoop(
        "print", "--events=test.*", "--events=GarbageCollection,Typo", "--stack-depth=1", path
    )

    lines = whole_lines(done.stdout)
    assert {line.split()[1] for line in lines} == {"test.EveryField", "jdk.GarbageCollection"}
    assert sum("eventThread=main stackTrace=[ EveryField.emit:" in line for line in lines) == 7
    assert " ... ] flag=true" in done.stdout
    assert "name=G1Full cause=System.gc()" in done.stdout
    assert "\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stderr == "jvmsnoop: no event type matches 'Typo'\n"


def test_secrets_in_a_jvms_recording_are_hidden_by_default(lab, any_jdk):
    options, env = ["-Ddb.password=FAKE321", "-Dcolour=teal"], {"API_TOKEN": "FAKE654"}
    path = record(lab, any_jdk, "gc", options=options, env=env)

    def shown(*mode):
        text = print_json(lab, *mode, path).stdout
        return [word for word in ("FAKE321", "FAKE654", "teal") if word in text]

    assert shown("--redact=none") == ["FAKE321", "FAKE654", "teal"]
    assert shown() == ["teal"]
    assert shown("--redact=all") == []


def test_what_is_whole_in_a_damaged_file_is_printed(lab, any_jdk):
    data = record(lab, any_jdk, EMIT, ROTATE, EMIT).read_bytes()
    last = chunk_offsets(data)[-1]
    (lab.folder / "whole").write_bytes(data[:last])
    expected = print_json(lab, "whole").stdout
    assert "test.EveryField" in expected

    for content, message in [
        (data[: last + 200], f"at byte {last}: cut short at 200 of {len(data) - last} bytes"),
        (data[: last + 30], "the chunk header is cut short"),
        (data[:last] + b"stray bytes", f"not read from byte {last} on"),
        (gzip.compress(data[:last], 1)[:-3], "the gzip data is cut short"),
    ]:
        (lab.folder / "damaged").write_bytes(content)
        done = print_json(lab, "damaged", status=3)
        assert done.stdout == expected
        assert message in done.stderr
        assert done.stderr.count("\n") == 1
    assert print_json(lab, "absent", "whole", status=3).stdout == expected


@pytest.mark.jdks(17, 25)
def test_the_chunk_of_a_killed_jvm_is_read_to_its_last_flush(lab, jdk):
    repository = lab.folder / "repository"
    jvm = lab.jvm(
        jdk, "-XX:StartFlightRecording", f"-XX:FlightRecorderOptions=repository={repository}"
    )
    jvm.send("call", "EveryField", "emit")
    (chunk,) = repository.glob("*/*.jfr")

    def events(status):
        return parse_json_lines(print_json(lab, "--events=EveryField", chunk, status=status).stdout)

    wait_until(lambda: len(events(None)) == 7, "a flush")
    jvm.process.signal(signal.SIGKILL)
    jvm.process.wait(-signal.SIGKILL)

    assert events(3).values("flag") == [True, False] * 3 + [True]
    assert "its writer did not finish it" in lab.processes[-1].stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.jfr"], 1, "cannot open absent.jfr: No such file"),
        (["."], 1, ". is not a jvmsnoop repository"),
        (["/dev/null"], 1, "not a JFR recording: it is empty"),
        (["/bin/sh"], 1, "not a JFR recording: it is a program"),
        (["old.jfr"], 1, "JFR format 0.9 (Oracle JDK 7 and 8) is not supported"),
        ([], 2, "no recording given"),
        (["--events=a,,b", "old.jfr"], 2, "empty pattern"),
        (["--redact=some", "old.jfr"], 2, "--redact takes"),
        (["--threads=0", "old.jfr"], 2, "--threads takes 1 to 64"),
        (["--stack-depth=-1", "old.jfr"], 2, "--stack-depth takes"),
    ],
)
def test_bad_input_gets_one_line(lab, arguments, status, message):
    (lab.folder / "old.jfr").write_bytes(gzip.compress(b"FLR\0\0\0\0\x09" + bytes(100)))
    done = lab.jvmsnoop("print", *arguments, status=status)

    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_a_full_or_closed_output_ends_it(lab, any_jdk):
    record(lab, any_jdk, "gc")

    full = shell(lab, "$0 print app.jfr > /dev/full", status=1)
    assert "No space left" in full.stderr
    assert full.stderr.count("\n") == 1
    closed = shell(lab, "$0 print --json app.jfr | head -n 1", status=None)
    assert (closed.stdout.count("\n"), closed.stderr) == (1, "")


@pytest.mark.root
def test_our_own_file_prints_as_the_lines_that_trace_wrote(lab, fixtures, any_jdk):
    library, jar = fixtures.library("scripted"), fixtures.jar("scripted")
    odd = '-Dodd="\x1b[2J \N{GRINNING FACE} \\'
    options = [f"-agentpath:{library}=env", f"-javaagent:{jar}", odd, "-Dtoken=FAKE123"]
    trace, jvm = lab.traced_jvm(any_jdk, *options)
    jvm.attach(library, "env")
    jvm.attach(library, "env,dispose")
    jvm.finish()

    assert len(trace.lines().agents()) == 4
    assert print_json(lab, trace.jfr).stdout == trace.jsonl.read_text()
