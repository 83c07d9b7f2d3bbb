#!/usr/bin/env python3
"""Runs clang-tidy on C++ files, and skips each source that has passed before.

A pass is remembered under a digest of the source, all that it includes, its flags, and clang-tidy's version and
settings. The checkout's own path is left out, so all checkouts on a machine share what they learn.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graphmill" / "clang-tidy"


@dataclass(frozen=True)
class Unit:
    """A source, and how the build compiles it."""

    source: Path
    compiler: str
    flags: tuple[str, ...]


def load_units(build: Path) -> dict[Path, Unit]:
    """The project's own sources. One that is compiled for several instruction sets appears once."""
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        compiler, *words = shlex.split(entry["command"])
        flags = tuple(word for word in words[: words.index("-o")] if word != "-Werror")
        if build not in source.parents and source.suffix == ".cc":
            units.setdefault(source, Unit(source, compiler, flags))
    return units


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def inputs_of(unit: Unit) -> list[Path]:
    """The source and every header that it includes."""
    rule = output_of(unit.compiler, *unit.flags, "-M", "-MT", "inputs", unit.source)
    words = re.findall(r"(?:\\ |[^\s\\])+", rule.removeprefix("inputs:"))
    return [Path(os.path.normpath(word.replace("\\ ", " "))) for word in words]


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    return output_of("clang-tidy", "--version").partition("Host CPU")[0]


def fingerprint(unit: Unit) -> str:
    settings = [folder / ".clang-tidy" for folder in unit.source.parents if folder.is_relative_to(ROOT)]
    files = [Path(__file__).resolve(), *filter(Path.exists, settings), *inputs_of(unit)]
    facts = [tool_version(), *unit.flags, *(f"{file} {digest_of(file)}" for file in files)]
    return hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()


def check(unit: Unit) -> bool:
    """Whether the unit passes. Prints the findings if not."""
    record = PASSES / fingerprint(unit)
    if record.exists():
        return True
    command = ["clang-tidy", "--quiet", str(unit.source), "--", *unit.flags, "-Wno-unknown-warning-option"]
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(f"FAILED {unit.source.relative_to(ROOT)}\n{result.stdout}", flush=True)
        return False
    print(f"passed {unit.source.relative_to(ROOT)}", flush=True)
    record.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="a header stands for all that include it (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a folder that CMake has configured")
    parser.add_argument("--jobs", type=int, default=2, help="how many to check at a time (default: 2)")
    args = parser.parse_args()

    units = load_units(args.build.resolve())
    named = {file.resolve() for file in args.files} or set(units)
    headers = {file for file in named if file.suffix == ".h"}
    if strays := named - headers - set(units):
        parser.error(f"the build does not compile {', '.join(sorted(map(str, strays)))}")
    chosen = [unit for unit in units.values() if unit.source in named or (headers and headers & {*inputs_of(unit)})]

    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = sum(pool.map(check, chosen))
    print(f"clang-tidy: {passed} of {len(chosen)} sources pass")
    return 0 if passed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
