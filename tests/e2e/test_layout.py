"""Holds userspace/ to the table of folders in docs/architecture.md."""

import graphlib
import re
import subprocess
from collections import defaultdict

import pytest

from tools.testbed import BUILD, CHECKOUT

USERSPACE = CHECKOUT / "userspace"
SOURCES = sorted(str(path.relative_to(USERSPACE)) for path in USERSPACE.rglob("*.[ch]"))


def folder_of(path):
    return path.partition("/")[0] + "/"


def includes_of(source, brackets='""'):
    pattern = rf"^#include {brackets[0]}(.+){brackets[1]}"
    return re.findall(pattern, (USERSPACE / source).read_text(), re.MULTILINE)


def assert_no_circle(edges):
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        pytest.fail(f"a circle: {' <- '.join(error.args[1])}")


@pytest.fixture(scope="module")
def table():
    """For each folder: its row's text, and the folders and single headers that it may use."""
    page = (CHECKOUT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `(\w+/)` \|(.*)\|(.*)\|$", page.split("\n## ")[2], re.MULTILINE)
    return {folder: (job, set(re.findall(r"`(.+?)`", uses))) for folder, job, uses in rows}


def test_the_table_has_every_folder(table):
    assert set(table) == {folder_of(source) for source in SOURCES}
    for folder, (job, _) in table.items():
        inner = {f"{path.name}/" for path in (USERSPACE / folder).iterdir() if path.is_dir()}
        assert set(re.findall(r"`(\w+/)`", job)) == inner, folder


def test_each_folder_includes_what_the_table_says_and_no_more(table):
    used = {folder: set() for folder in table}
    for source in SOURCES:
        folder = folder_of(source)
        allowed = table[folder][1]
        for header in includes_of(source):
            if header in SOURCES and folder_of(header) not in (folder, "util/"):
                entry = header if header in allowed else folder_of(header)
                assert entry in allowed, f"{source} includes {header}"
                used[folder].add(entry)
    assert used == {folder: allowed for folder, (_, allowed) in table.items()}


def test_the_folders_are_layers(table):
    assert_no_circle({folder: map(folder_of, allowed) for folder, (_, allowed) in table.items()})


def test_only_the_tracer_and_the_memory_probes_use_libbpf():
    users = {
        folder_of(source)
        for source in SOURCES
        if any(header.startswith("bpf/") for header in includes_of(source, "<>"))
    }
    assert users == {"tracer/", "memory/"}


def test_no_files_call_each_other_outside_the_model():
    owners, needs = {}, defaultdict(set)
    for source in (source for source in SOURCES if source.endswith(".c")):
        built = BUILD / "obj/userspace" / f"{source[:-2]}.o"
        symbols = subprocess.check_output(["nm", "--extern-only", "-P", built], text=True)
        part = "model/" if folder_of(source) == "model/" else source
        for name, kind, *_ in map(str.split, symbols.splitlines()):
            if kind == "U":
                needs[part].add(name)
            else:
                owners[name] = part
    calls = {part: {owners[n] for n in names & owners.keys()} for part, names in needs.items()}
    assert "model/" in calls["source/live.c"]
    assert_no_circle({part: callees - {part} for part, callees in calls.items()})
