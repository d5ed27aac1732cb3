"""Finds JDKs, and copies them: a uprobe hits every process that maps its file."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from tools.testbed import Missing

SUPPORTED = (8, 11, 17, 21, 25)
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jvmsnoop"
LIBJVM_PLACES = ("lib/server/libjvm.so", "jre/lib/amd64/server/libjvm.so")


@dataclass(frozen=True)
class Jdk:
    home: Path
    major: int

    @property
    def java(self) -> Path:
        return self.tool("java")

    @property
    def libjvm(self) -> Path:
        return next(path for place in LIBJVM_PLACES if (path := self.home / place).exists())

    def tool(self, name: str) -> Path:
        return self.home / "bin" / name

    def copy(self, home: Path, *, stripped: bool = False) -> "Jdk":
        """Hard links, but for libjvm.so, which is the only file of the copy that may be changed."""
        _link_tree(self.home, home)
        copy = replace(self, home=home)
        libjvm = copy.libjvm
        libjvm.unlink()
        if stripped:
            subprocess.run(["strip", "--strip-all", "-o", libjvm, self.libjvm], check=True)
        else:
            shutil.copy2(self.libjvm, libjvm)
        return copy


def _link_tree(source: Path, target: Path) -> None:
    for folder, folders, files in os.walk(source):
        here = target / Path(folder).relative_to(source)
        here.mkdir(parents=True)
        for name in folders + files:
            path = Path(folder, name)
            if path.is_symlink():
                # Debian's JDK links to files outside itself, some of them relatively.
                real = path.resolve()
                inside = real.is_relative_to(source)
                (here / name).symlink_to(os.path.relpath(real, folder) if inside else real)
            elif name in files:
                try:
                    os.link(path, here / name)
                except OSError:
                    shutil.copy2(path, here / name)


def _major(home: Path) -> int | None:
    """Not every JDK has a release file, but each one's libjvm.so holds its version banner."""
    for place in LIBJVM_PLACES:
        if (home / place).exists() and (home / "bin/javac").exists():
            found = re.search(
                rb" JRE (?:\(\D[^)]*\) )?\((?:1\.)?(\d+)", (home / place).read_bytes()
            )
            return int(found[1]) if found else None
    return None


@functools.cache
def installed() -> dict[int, Jdk]:
    """One JDK per major version. Those that tools/setup.sh fetched come first."""
    homes = [*CACHE.glob("jdk-*/lib/jvm"), *CACHE.glob("jdk-*")]
    homes += sorted(Path("/usr/lib/jvm").glob("*"))
    if java_home := os.environ.get("JAVA_HOME"):
        homes.append(Path(java_home))
    found: dict[int, Jdk] = {}
    for home in dict.fromkeys(home.resolve() for home in homes):
        if major := _major(home):
            found.setdefault(major, Jdk(home, major))
    return dict(sorted(found.items()))


def selected() -> list[int]:
    """The versions that JDKS asks for: all, a list such as 8,21, or by default those installed."""
    wanted = os.environ.get("JDKS", "")
    if wanted == "all":
        return list(SUPPORTED)
    if wanted:
        return [int(major) for major in wanted.replace(",", " ").split()]
    return [major for major in SUPPORTED if major in installed()] or [17]


def find(major: int) -> Jdk:
    if major not in installed():
        raise Missing(f"no JDK {major}: 'tools/setup.sh test all' fetches it")
    return installed()[major]


def default() -> Jdk:
    """For work in which the version does not matter: Debian's 17, or else the newest."""
    return find(17 if 17 in installed() else max(installed(), default=17))
