"""What the end-to-end tests and the benchmarks both stand on: JDKs, fixtures and cgroups."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / (os.environ.get("JVMSNOOP_BUILD") or "build")


class Missing(Exception):
    """This machine lacks something. The message names it and the remedy."""
