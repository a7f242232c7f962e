#!/usr/bin/env python3
"""Measures `lint`: megabytes a second per core, and the time at ten times the size.

Usage: tests/bench/source.py BINARY

The input is the correct programs of fixtures/sources/stories, repeated under other names. Nearly
all of it is host code, which is the slow case: kernels are skipped. Times are CPU times, so the
figures are per core.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

STORIES = Path(__file__).resolve().parents[2] / "fixtures/sources/stories"
NAMES = re.compile(r"\b(main|add_one|add|make_samples|Layers)\b")
SMALL_BYTES = 1_000_000
ROUNDS = 3


def write_tree(folder: Path, total_bytes: int, files: int) -> int:
    texts = [path.read_text() for path in sorted(STORIES.glob("*.cu"))]
    correct = [text for text in texts if "//~" not in text]
    folder.mkdir()
    written = copies = 0
    for number in range(files):
        with open(folder / f"part{number}.cu", "w") as file:
            while written < total_bytes * (number + 1) // files:
                written += file.write(NAMES.sub(rf"\g<1>_{copies}", correct[copies % len(correct)]))
                copies += 1
    return written


def lint(binary: Path, folder: Path) -> tuple[float, float]:
    """The least CPU seconds of some runs, and that run's peak memory in MiB."""
    runs = []
    for _ in range(ROUNDS):
        child = subprocess.Popen([binary, "lint", "--format", "json"], cwd=folder, stdout=subprocess.PIPE, text=True)
        report = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0 or '"pass"' not in report:
            raise SystemExit(f"lint did not pass:\n{report}")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(runs)


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        return 2
    binary = Path(arguments[0]).resolve()
    with tempfile.TemporaryDirectory() as work:
        for shape, few, many in [("files of 25 kB", 40, 400), ("one file", 1, 1)]:
            small, large = Path(work, f"small-{few}"), Path(work, f"large-{few}")
            write_tree(small, SMALL_BYTES, few)
            size = write_tree(large, 10 * SMALL_BYTES, many) / 1e6
            (before, _), (after, memory) = lint(binary, small), lint(binary, large)
            print(
                f"lint, {size:.0f} MB in {shape}: {size / after:.1f} MB/s per core, {memory:.0f} MiB; "
                f"{after / before:.1f} times the time of a tenth of it"
            )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
