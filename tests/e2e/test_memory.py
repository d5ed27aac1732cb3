"""jvmsnoop memory, against the kernel, NMT's ranges, the MXBeans and malloc's own figures."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import footprint
from harness.checks import assert_one_error
from harness.events import parse_json_lines
from harness.footprint import EVERYTHING, KB, MALLOC_ROWS, MB, breakdown, kernel_bytes, stopped
from harness.machine import LIBRARIES, PAGE_SIZE
from harness.process import as_user
from tools.testbed import jdks

COLLECTORS = {
    "G1": ["-XX:+UseG1GC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "Serial": ["-XX:+UseSerialGC"],
    "CMS": ["-XX:+UseConcMarkSweepGC"],
    "ZGC": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"],
    "generational-ZGC": ["-XX:+UseZGC", "-XX:+ZGenerational"],
    "Shenandoah": ["-XX:+UseShenandoahGC"],
}
ONLY_IN = {
    "CMS": (8, 11),
    "ZGC": (11, 17, 21, 25),
    "generational-ZGC": (21,),
    "Shenandoah": (17, 21, 25),
}
EACH_COLLECTOR = [
    (major, name)
    for major in jdks.selected()
    for name in COLLECTORS
    if name not in ONLY_IN or jdks.nearest_supported(major) in ONLY_IN[name]
]
PAGEMAP = {"JVMSNOOP_DEBUG_PAGEMAP": 1}


def without_time(memory):
    return {name: value for name, value in memory.items() if name != "startTime"}


def assert_is_whole(memory, rss):
    assert memory.total + (memory.multiMapped or 0) == rss
    assert memory.other <= memory.total / 100
    assert memory.unsplit is None


def assert_agrees_with_beans(memory, beans):
    assert [memory.directBufferCount, memory.directBuffers] == beans[:2]
    assert memory.classes == pytest.approx(beans[2], abs=100)


@pytest.mark.parametrize(("major", "collector"), EACH_COLLECTOR)
@pytest.mark.jdk_core
@pytest.mark.arm64_core
def test_the_rows_are_those_of_nmt(lab, private_jdk, major, collector):
    options = [*COLLECTORS[collector], "-XX:NativeMemoryTracking=detail"]
    jvm = footprint.start(lab, private_jdk(major), *options, commands=EVERYTHING)
    beans, nmt = footprint.numbers(jvm, "beans"), footprint.nmt_ranges(jvm)

    def resident(*tags):
        return footprint.resident_in(jvm.pid, [r for tag in tags for r in nmt.get(tag, [])])

    with stopped(jvm.pid):
        memory, rss = footprint.undisturbed(jvm.pid, lambda: breakdown(lab, "-p", jvm.pid))

        assert_is_whole(memory, rss)
        assert_agrees_with_beans(memory, beans)
        assert memory.threads == len(os.listdir(f"/proc/{jvm.pid}/task"))
        assert memory.heapMax == 512 * MB
        if "ZGC" in collector:
            shared = kernel_bytes(jvm.pid)["Pss_Shmem"]
            assert memory.javaHeap == pytest.approx(shared, rel=0.01)
        else:
            assert memory.javaHeap == resident("Java Heap")
            # JDK 8 and CMS leave some tables without a tag.
            assert memory.gcTables == pytest.approx(resident("GC", "Unknown"), abs=MB)
        assert memory.metaspace == resident("Class", "Metaspace")
        assert memory.cds == pytest.approx(resident("Shared class space"), abs=4 * PAGE_SIZE)
        assert memory.codeCache == resident("Code")
        # NMT lacks the first thread's stack, and those that glibc keeps for reuse.
        assert memory.threadStacks == pytest.approx(resident("Thread Stack"), abs=512 * KB)


@pytest.mark.parametrize(("major", "collector"), EACH_COLLECTOR)
def test_a_stripped_jvm_without_nmt_is_explained_and_left_as_it_was(
    lab, private_jdk, major, collector
):
    jdk = private_jdk(major, stripped=True)
    jvm = footprint.start(lab, jdk, *COLLECTORS[collector], "-Xmx1777m", commands=EVERYTHING)
    beans = footprint.numbers(jvm, "beans")
    with stopped(jvm.pid):
        (memory, by_pagemap), rss = footprint.undisturbed(
            jvm.pid, lambda: [breakdown(lab, "-p", jvm.pid, env=env) for env in (None, PAGEMAP)]
        )

        assert_is_whole(memory, rss)
        assert_agrees_with_beans(memory, beans)
        for name in ("cgroupUsage", "cgroupCache"):
            del memory[name], by_pagemap[name]
        assert without_time(by_pagemap) == without_time(memory)


@pytest.mark.parametrize(
    ("major", "options"),
    [
        (major, options)
        for major, options in [
            (8, "-XX:-UseCompressedOops"),
            (17, "-XX:-UseCompressedClassPointers -Xshare:off"),
            (17, "-Xmx40g"),
            (17, "-Xmx30g -XX:+UseTransparentHugePages"),
            (25, "-XX:+UseCompactObjectHeaders"),
        ]
        if major in jdks.selected()
    ],
)
def test_other_layouts_of_objects_and_heaps(lab, private_jdk, major, options):
    jvm = footprint.start(lab, private_jdk(major), *options.split(), commands=EVERYTHING)
    beans = footprint.numbers(jvm, "beans")
    with stopped(jvm.pid):
        memory = breakdown(lab, "-p", jvm.pid)

        # khugepaged goes on while the JVM is stopped.
        assert memory.total == pytest.approx(kernel_bytes(jvm.pid)["Rss"], rel=0.05)
        assert memory.other <= memory.total / 100
        assert_agrees_with_beans(memory, beans)


@pytest.mark.parametrize("arenas", [1, 16])
@pytest.mark.arm64_core
def test_free_bytes_and_the_trim_are_mallocs_own(lab, any_jdk, arenas):
    # A trim gives back whole pages, so the blocks that stay must be some pages apart.
    one_in = 10 * PAGE_SIZE // 4096
    commands = [f"malloc 1234 80000 {one_in}", "malloc 40 200000 4", "malloc 300000 20 1"]
    jvm = footprint.start(
        lab, any_jdk, "-Xint", commands=commands, env={"MALLOC_ARENA_MAX": arenas}
    )
    size, free = footprint.numbers(jvm, "mallinfo")

    memory = breakdown(lab, "-p", jvm.pid)

    assert memory.allocator == "glibc"
    assert memory.arenaSize == pytest.approx(size, rel=0.01)
    assert memory.arenaFree == pytest.approx(free, abs=size / 1000)
    assert memory.trimmable > 40 * MB
    assert memory.trimmable == pytest.approx(int(jvm.send("trim")), rel=0.02)
    sizes = dict(map(int, pair.split("*")) for pair in memory.mallocSizes.split())
    assert sizes[1248] == pytest.approx(80000 / one_in, abs=20)
    assert sizes[48] >= 50000
    assert breakdown(lab, "-p", jvm.pid).trimmable < MB


def test_free_bytes_hold_under_churn(lab, any_jdk):
    jvm = footprint.start(lab, any_jdk, "-Xint", commands=["malloc 1234 120000 10", "churn 1"])

    for _ in range(10):
        size, free = footprint.numbers(jvm, "mallinfo")
        memory = breakdown(lab, "-p", jvm.pid)

        assert memory.arenaFree == pytest.approx(free, abs=size / 100)


def test_the_main_arena_is_found_while_its_top_moves(lab, any_jdk):
    commands = ["malloc 1234 20000 1", "churn 1"]
    jvm = footprint.start(lab, any_jdk, "-Xint", commands=commands, env={"MALLOC_ARENA_MAX": 1})

    assert max(breakdown(lab, "-p", jvm.pid, "--quick").other for _ in range(100)) < MB


@pytest.mark.jdks(17, 25)
def test_zgcs_heap_in_a_file_of_the_users_choice(lab, jdk):
    options = ["-XX:+UseZGC", "-XX:AllocateHeapAt=/dev/shm", "-Xmx64m"]
    jvm = footprint.start(lab, jdk, *options, commands=["heap 16", "direct 100 3"])

    memory = breakdown(lab, "-p", jvm.pid)

    assert (memory.unsplit, memory.heapMax, memory.directBuffers) == (None, 64 * MB, 300)
    assert memory.javaHeap > 16 * MB > memory.mappedFiles


def test_the_walk_goes_on_after_damaged_headers(lab, any_jdk):
    jvm = footprint.start(lab, any_jdk, "-Xint", commands=["damage"])

    memory = breakdown(lab, "-p", jvm.pid)

    assert 10 * 4000 <= memory.mallocUnwalked <= 100 * 4000
    assert int(re.search(r"\b4016\*(\d+)", memory.mallocSizes)[1]) > 3900


def test_quick_leaves_the_arenas_unwalked(lab, any_jdk):
    jvm = footprint.start(lab, any_jdk, commands=EVERYTHING)
    with stopped(jvm.pid):
        whole, quick = breakdown(lab, "-p", jvm.pid), breakdown(lab, "-p", jvm.pid, "--quick")

    assert sum(quick[row] for row in MALLOC_ROWS) == sum(whole[row] for row in MALLOC_ROWS)
    assert quick.mallocUnwalked > 50 * MB
    assert (quick.mallocFree, quick.trimmable, quick.mallocSizes) == (0, None, None)


@pytest.mark.kernel_core
@pytest.mark.parametrize("env", [{}, PAGEMAP], ids=["scan", "pagemap"])
@pytest.mark.parametrize("huge", ["", " 1"], ids=["small", "huge"])
def test_a_librarys_own_mapping_is_other_but_zero_pages_are_nothing(lab, any_jdk, env, huge):
    jvm = footprint.start(lab, any_jdk, commands=[f"map {64 * MB}{huge}", "malloc 300000 50 1"])

    memory = breakdown(lab, "-p", jvm.pid, env=env)

    assert memory.other == pytest.approx(64 * MB, abs=3 * MB)
    assert re.search(r"\b303104\*50\b", memory.mallocSizes)


@pytest.mark.parametrize("env", [{}, PAGEMAP], ids=["scan", "pagemap"])
def test_pages_shared_with_a_fork_count(lab, any_jdk, env):
    jvm = footprint.start(lab, any_jdk, commands=["heap 40"])
    child = int(jvm.send("fork"))
    with stopped(jvm.pid):
        memory = breakdown(lab, "-p", jvm.pid, env=env)

        assert memory.total == pytest.approx(kernel_bytes(jvm.pid)["Rss"], rel=0.01)
    os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize(
    ("name", "library"),
    [("jemalloc", "libjemalloc.so.2"), ("tcmalloc", "libtcmalloc_minimal.so.4")],
)
def test_another_allocator_is_named_and_not_split(lab, any_jdk, name, library):
    env = {"LD_PRELOAD": (LIBRARIES / library).resolve(strict=True)}
    options = ["-XX:NativeMemoryTracking=detail"]
    jvm = footprint.start(lab, any_jdk, *options, commands=EVERYTHING, env=env)
    nmt = footprint.nmt_ranges(jvm)
    with stopped(jvm.pid):
        memory, rss = footprint.undisturbed(jvm.pid, lambda: breakdown(lab, "-p", jvm.pid))

        assert memory.allocator == name
        assert [memory[row] for row in (*MALLOC_ROWS, "trimmable")] == [None] * 4
        assert memory.total == rss
        assert memory.metaspace == footprint.resident_in(jvm.pid, nmt["Class"] + nmt["Metaspace"])
        assert memory.gcTables == pytest.approx(footprint.resident_in(jvm.pid, nmt["GC"]), abs=MB)
    text = lab.jvmsnoop("memory", "-p", jvm.pid).stdout
    assert f"{name}'s heap is part of other" in text
    assert "of malloc memory belongs" not in text


@pytest.mark.root
@pytest.mark.jdks(17, 25)
def test_zgcs_file_holds_more_than_is_mapped(lab, jdk, memory_cgroup):
    prefix = memory_cgroup.limit(2000 * MB).enter()
    jvm = footprint.start(lab, jdk, "-XX:+UseZGC", "-Xms400m", commands=["heap 40"], prefix=prefix)

    memory = breakdown(lab, "-p", jvm.pid)

    assert memory.javaHeap + memory.heapUnmapped == 400 * MB
    assert memory.javaHeap < 100 * MB < 400 * MB < memory.cgroupUsage


@pytest.mark.root
@pytest.mark.kernel_core
def test_the_limit_is_that_of_the_cgroup_with_the_least_room(lab, any_jdk, memory_cgroup):
    inner = memory_cgroup.limit(700 * MB).child("inner").limit(600 * MB)
    jvm = footprint.start(lab, any_jdk, commands=["heap 40"], prefix=inner.enter())

    memory = breakdown(lab, "-p", jvm.pid)

    assert memory.limit == 600 * MB
    assert memory.cgroupUsage == pytest.approx(inner.usage(), abs=5 * MB)
    neighbour = memory_cgroup.child("neighbour").enter()
    footprint.start(lab, any_jdk, commands=[f"map {150 * MB}"], prefix=neighbour)
    assert breakdown(lab, "-p", jvm.pid).limit == 700 * MB


def test_the_table_says_what_stands_out(lab, any_jdk):
    jvm = footprint.start(lab, any_jdk, commands=["malloc 1234 120000 20"])

    text = lab.jvmsnoop("memory", "-p", jvm.pid).stdout

    assert text.startswith(f"JVM {jvm.pid}, Footprint, JDK {any_jdk.major}")
    assert re.search(r"malloc, freed but kept +1\d\dMiB +\d\d\.\d% +#{20}", text)
    assert "blocks of 1248 bytes" in text
    assert "System.trim_native_heap" in text
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.root
def test_a_user_reads_their_own_jvm_and_no_other(lab, any_jdk):
    own = footprint.start(lab, any_jdk, "-XX:+UseZGC", commands=EVERYTHING, prefix=as_user())
    other = footprint.start(lab, any_jdk)

    memory = breakdown(lab, "-p", own.pid, prefix=as_user())
    both = lab.jvmsnoop("memory", "-p", f"{own.pid},{other.pid}", prefix=as_user(), status=3)

    assert (memory.unsplit, memory.directBufferCount) == (None, 300)
    assert both.stdout.count("Total") == 1
    assert_one_error(both, other.pid, "run as root")


@pytest.mark.root
def test_a_cgroup_gives_a_line_per_jvm(lab, any_jdk, cgroup):
    empty = lab.jvmsnoop("memory", "--cgroup", cgroup.path)
    pids = [lab.jvm(any_jdk, prefix=cgroup.enter()).pid for _ in range(2)]

    lines = parse_json_lines(lab.jvmsnoop("memory", "--cgroup", cgroup.path, "--json").stdout)

    assert_one_error(empty, "no JVM was found")
    assert sorted(lines.values("pid")) == sorted(pids)
    assert lines.values("classes") == [None, None]


def test_bad_arguments_are_named(lab):
    text = lab.folder / "text"
    text.write_text("no core")
    for arguments, status, words in [
        (["-p", os.getpid()], 1, "is not a JVM"),
        (["--core", text], 1, "not a core dump"),
        (["--core", "missing"], 1, "No such file"),
        (["--core", text, "-p", 1], 2, "cannot be combined"),
        (["--sysroot", "/"], 2, "needs --core"),
        ([1234], 2, "name a process with -p"),
    ]:
        assert words in lab.jvmsnoop("memory", *arguments, status=status).stderr


@pytest.mark.kernel_core
@pytest.mark.guest_only
def test_swapped_pages_are_counted_apart_and_stay_out(lab, any_jdk):
    lab.run("mkswap", "/dev/ram0")
    lab.run("swapon", "/dev/ram0")
    jvm = footprint.start(lab, any_jdk, "-Xint", "-XX:+UseSerialGC", commands=["heap 8"])
    with stopped(jvm.pid):
        whole = breakdown(lab, "-p", jvm.pid)
        for is_wanted in (lambda line: line.startswith("e0000000-"), lambda line: "rw-p" in line):
            footprint.page_out(jvm.pid, is_wanted)
            before = kernel_bytes(jvm.pid)

            memory = breakdown(lab, "-p", jvm.pid)

            assert kernel_bytes(jvm.pid)["Swap"] == before["Swap"] > 4 * MB
            assert (memory.total, memory.swapped) == (before["Rss"], before["VmSwap"])
            assert (memory.javaHeap or 0) < whole.javaHeap - 4 * MB
    assert "swapped out" in memory.unsplit
    lab.run("swapoff", "/dev/ram0")


@pytest.mark.kernel_core
@pytest.mark.guest_only
def test_hugetlb_pages_count_although_rss_lacks_them(lab, any_jdk):
    pool = Path("/proc/sys/vm/nr_hugepages")
    pool.write_text("100")
    options = ["-Xint", "-XX:+UseSerialGC", "-XX:+UseLargePages", "-Xmx64m"]
    jvm = footprint.start(lab, any_jdk, *options, commands=["heap 16"])
    with stopped(jvm.pid):
        memory, kernel = breakdown(lab, "-p", jvm.pid), kernel_bytes(jvm.pid)
    pool.write_text("0")

    assert memory.hugePages == kernel["HugetlbPages"] >= memory.javaHeap >= 16 * MB
    assert memory.total == kernel["Rss"] + memory.hugePages
