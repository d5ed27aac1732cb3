"""Writes seeds into the folder given: small recordings with every kind of value, and a JVM's."""

import gzip
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

PRIMITIVES = ["boolean", "byte", "char", "short", "int", "long", "float", "double"]
ANNOTATIONS = ["Timestamp", "Timespan", "Unsigned", "Category", "Label", "DataAmount"]
# A field is NAME TYPE, where * marks a pool key and [] an array, and then annotations.
STRUCTS = {
    "jdk.types.GCName": ["name java.lang.String"],
    "java.lang.Thread": ["javaName java.lang.String", "group *java.lang.Thread"],
    "jdk.types.StackFrame": ["method *java.lang.Thread", "lineNumber int"],
    "jdk.types.StackTrace": ["truncated boolean", "frames jdk.types.StackFrame[]"],
    "jdk.JavaAgent": [
        "startTime long Timestamp=TICKS",
        "duration long Timespan=MILLISECONDS Unsigned=",
        "eventThread *java.lang.Thread Label=Thread",
        "stackTrace *jdk.types.StackTrace",
        "name *jdk.types.GCName",
        "options java.lang.String",
        *(f"{name} {name}" for name in PRIMITIVES),
    ],
}
NAMES = [*PRIMITIVES, "java.lang.String", *(f"jdk.jfr.{name}" for name in ANNOTATIONS), *STRUCTS]
IDS = {name: number for number, name in enumerate(NAMES, 2)}


def varint(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 0x7F:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def string(text):
    return varint(3, len(text.encode())) + text.encode()


def record(kind, payload):
    size = len(payload) + 3
    return bytes([size & 0x7F | 0x80, size >> 7, kind]) + payload


def field(text):
    name, kind, *notes = text.split()
    attributes = {"name": name, "class": IDS[kind.strip("*[]")]}
    attributes |= {"constantPool": "true"} if "*" in kind else {}
    attributes |= {"dimension": 1} if "[]" in kind else {}
    pairs = (note.split("=") for note in notes)
    children = [("annotation", {"class": IDS[f"jdk.jfr.{a}"], "value": v}, []) for a, v in pairs]
    return "field", attributes, children


def metadata():
    strings = {}

    def index(text):
        return varint(strings.setdefault(str(text), len(strings)))

    def element(name, attributes, children):
        head = index(name) + varint(len(attributes))
        head += b"".join(index(key) + index(value) for key, value in attributes.items())
        return head + varint(len(children)) + b"".join(element(*child) for child in children)

    classes = [
        ("class", {"name": name, "id": IDS[name]}, [*map(field, STRUCTS.get(name, []))])
        for name in NAMES
    ]
    classes[-1][1]["superType"] = "jdk.jfr.Event"
    classes[-1][2].append(("annotation", {"class": IDS["jdk.jfr.Category"], "value-0": "A"}, []))
    tree = element("root", {}, [("metadata", {}, classes)])
    return record(0, varint(0, 0, 1, len(strings)) + b"".join(map(string, strings)) + tree)


def chunk():
    pools = {
        "java.lang.String": [string("token=pooled"), varint(2, 0)],
        "jdk.types.GCName": [string("G1Full")],
        "java.lang.Thread": [string("main") + varint(1), string("\N{SNOWMAN}") + varint(0)],
        "jdk.types.StackTrace": [varint(0, 3, 0, 10, 1, 300, 0, 30)],
    }
    body = varint(0, 0, 0, 0, len(pools))
    for name, values in pools.items():
        body += varint(IDS[name], len(values))
        body += b"".join(varint(key) + value for key, value in enumerate(values))
    types, checkpoint = metadata(), record(1, body)
    numbers = varint(1, 2, 65, 4, 5, 6) + struct.pack(">fd", 0.5, 1e100)
    texts = [varint(0), varint(2, 1), string("a b"), varint(4, 2, 0xD83D, 0xDE00), b"\5\1\xe9"]
    events = [record(IDS["jdk.JavaAgent"], varint(99, 7, 0, 0, 0) + t + numbers) for t in texts]
    rest = types + checkpoint + b"".join(events)
    fields = (68 + len(rest), 68 + len(types), 68, 10**18, 1, 0, 2 * 10**9)
    return struct.pack(">4sHH7QI", b"FLR", 2, 1, *fields, 1) + rest


def main(folder):
    one = chunk()
    (folder / "one").write_bytes(one)
    (folder / "two").write_bytes(one + one)
    (folder / "cut").write_bytes(one[:-9])
    (folder / "gzip").write_bytes(gzip.compress(one, mtime=0) + gzip.compress(one, 0, mtime=0))
    # The frame's flags and their checksum, then one block that is stored as it is.
    frame = b"\x04\x22\x4d\x18\x60\x40\x82" + struct.pack("<I", len(one) | 1 << 31)
    (folder / "lz4").write_bytes(frame + one + bytes(4))
    with zipfile.ZipFile(folder / "zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("a"), one, zipfile.ZIP_DEFLATED)
        with archive.open(zipfile.ZipInfo("b"), "w", force_zip64=True) as entry:
            entry.write(one)
    option = f"-XX:StartFlightRecording=filename={folder / 'jvm'},settings=none"
    option += ",+jdk.JVMInformation#enabled=true,+jdk.Shutdown#enabled=true"
    subprocess.run(["java", option, "-version"], check=True, capture_output=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
