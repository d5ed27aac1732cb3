"""Writes small core dumps, with and without their notes, to the folder that is given."""

import struct
import sys
from pathlib import Path

START = 0x10000
LOAD, DYNAMIC, NOTE = 1, 2, 4


def elf(kind, *segments):
    header = b"\x7fELF\2\1\1".ljust(16, b"\0")
    header += struct.pack("<HHIQQQI6H", kind, 62, 1, 0, 64, 0, 0, 64, 56, len(segments), 0, 0, 0)
    for what, offset, address, size in segments:
        header += struct.pack("<II6Q", what, 5, offset, address, 0, size, size, 1)
    return header


def note(kind, content):
    return struct.pack("<III8s", 5, len(content), kind, b"CORE") + content


# A program whose DT_DEBUG leads to a list of one library: itself.
memory = elf(3, (LOAD, 0, 0, 512), (DYNAMIC, 176, 176, 16))
memory += struct.pack("<4Q", 21, START + 192, 1, START + 208)
memory += struct.pack("<5Q", START, START + 248, START + 176, 0, 0) + b"/libjvm.so\0"
memory = memory.ljust(512, b"\0")
notes = note(1, bytes(12) + b"\6\0\0\0") + note(3, bytes(136)) + note(6, bytes(16))
notes += note(0x46494C45, struct.pack("<5Q12s", 1, 4096, START, START + 4096, 0, b"/libjvm.so"))
core = elf(4, (NOTE, 688, 0, len(notes)), (LOAD, 176, START, 512)) + memory + notes

corpus = Path(sys.argv[1])
(corpus / "whole").write_bytes(core)
(corpus / "without-notes").write_bytes(core[:688])
