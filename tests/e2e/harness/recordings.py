"""Recordings that a JVM makes of itself, and JDK Mission Control's samples."""

import csv

import pytest

from tools.testbed import CHECKOUT

SAMPLES = CHECKOUT.parent / "shared/jfr-samples"


def expected_samples():
    """The rows of expected.tsv as test parameters. They are not ours to ship, so CI may skip."""
    if not SAMPLES.is_dir():
        skip = pytest.mark.skip(reason=f"JDK Mission Control's samples are not in {SAMPLES}")
        return [pytest.param(None, marks=skip)]
    with open(SAMPLES / "expected.tsv") as table:
        return [pytest.param(row, id=row["file"]) for row in csv.DictReader(table, delimiter="\t")]


def record(lab, jdk, *commands, options=(), name="app.jfr", env=None):
    """Runs App's commands under the JVM's own recorder, and returns the file."""
    path = lab.folder / name
    start = f"-XX:StartFlightRecording=filename={path},settings=profile"
    lab.run(*lab.java(jdk, start, *options, app=commands), env=env)
    return path
