"""Builds a toy libjvm, with and without symbols, into the folder given."""

import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parent / "seeds/toy_libjvm.c"
SMALL = ["-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"]

for name, flags in {"symbols": [], "stripped": ["-s"], "no-plt": ["-s", "-fno-plt"]}.items():
    output = Path(sys.argv[1], name)
    command = ["cc", "-shared", "-fPIC", "-fvisibility=hidden", *SMALL, *flags]
    subprocess.run([*command, "-o", output, SOURCE], check=True)
