"""python -m tools.bench [--quick] [NAME...]"""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

from tools.bench.framework import Bench, describe_machine
from tools.testbed import Missing


def find_benchmarks() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {n: importlib.import_module(f"tools.bench.{n}") for n in names if n != "__main__"}
    return {name: module for name, module in modules.items() if hasattr(module, "run")}


def main() -> int:
    benchmarks = find_benchmarks()
    parser = argparse.ArgumentParser(prog="python -m tools.bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--quick", action="store_true", help="few runs, to see that it works")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in benchmarks:
            parser.error(f"no benchmark '{name}'; there are {', '.join(benchmarks)}")

    print(describe_machine())
    failed = False
    for name in arguments.names or benchmarks:
        print(f"\n{name}: {(benchmarks[name].__doc__ or '').splitlines()[0]}", flush=True)
        with Bench(quick=arguments.quick) as bench:
            try:
                benchmarks[name].run(bench)
            except Missing as lack:
                print(f"  not run: {lack}")
                failed = True
            failed |= bench.missed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
