"""Writes the memory of small JVMs, laid out as inspection.c expects, to the folder given."""

import struct
import sys
from pathlib import Path

BASE = 0x10000
TEXTS, HANDLES, AGENTS, JPLIS, ENVS, LIBRARY = 0x80, 0x100, 0x180, 0x280, 0x300, 0x800


def memory(choice):
    image = bytearray(0x900)

    def put(offset, form, *values):
        struct.pack_into(f"<{form}", image, offset, *values)

    def point(offset, *targets):
        put(offset, f"{len(targets)}Q", *(BASE + target if target else 0 for target in targets))

    put(0, "QQ", choice, 1)
    point(16, 40)
    put(24, "I", 1)
    point(32, TEXTS, TEXTS + 16)
    put(TEXTS, "16s32s", b"instrument", b"-javaagent:a.jar=x")
    point(HANDLES + 16, 0x1000, HANDLES + 40)
    point(HANDLES + 56, LIBRARY, 0, HANDLES)
    java, native = AGENTS, AGENTS + 96
    if choice % 4 < 2:
        point(64, java, native)
        point(java, TEXTS, TEXTS + 27, HANDLES, 0, native)
        point(native, TEXTS + 5, 0, HANDLES + 40)
    else:
        point(64, native)
        point(java + 40, TEXTS + 27, 0, HANDLES, 0, JPLIS)
        point(native + 32, java, TEXTS + 5, 0, HANDLES + 40)
    point(96, ENVS)
    point(JPLIS + 8, ENVS, JPLIS)
    put(ENVS, "QIIQQQ", BASE, 0x71EE, 0x30010000, BASE + ENVS + 400, 0, BASE + JPLIS + 8)
    put(ENVS + 400, "QIIQQQQ", BASE, 0x71EE, 0x30010000, 0, 0, 0, BASE + LIBRARY + 0xF0)
    # An ELF header, two segments and an unwind table with that one callback.
    put(LIBRARY, "32sQ16xH", b"\x7fELF", 64, 2)
    put(LIBRARY + 64, "I52xI12xQ", 1, 0x6474E550, 0xC0)
    put(LIBRARY + 0xC0, "IIIii", 0x3B031B01, 0, 1, 0x30, 0)
    return image


for choice in range(8):
    Path(sys.argv[1], f"jvm-{choice}").write_bytes(memory(choice))
