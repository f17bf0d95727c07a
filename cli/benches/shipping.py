#!/usr/bin/env python3
"""Prints the figures of docs/shipping.md and docs/command.md. Needs `ocamlopt` and GNU `time` on the PATH.

Usage: shipping.py path/to/ilx
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parents[2] / "bench"
ROUNDS = 200


def cpu_ms(command: list[str]) -> float:
    """The user and system time of one run, whose output and status are ignored."""
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    usage: resource.struct_rusage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0)[2]
    return 1e3 * (usage.ru_utime + usage.ru_stime)


def paired(first: list[str], second: list[str], rounds: int) -> tuple[float, float]:
    """The median times of two commands that take turns."""
    times = [(cpu_ms(first), cpu_ms(second)) for _ in range(rounds)]
    return statistics.median(a for a, _ in times), statistics.median(b for _, b in times)


def peak_mib(command: list[str], expected: str) -> float:
    run = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == expected, run
    return int(run.stderr) / 1024


def executables(ilx: str) -> None:
    print("| program | size, KiB | start, ms | ocamlopt's | ratio | memory, MiB | ocamlopt's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in (BENCH / "programs/cases.tsv").read_text().splitlines()[1:]:
        name, size, expected = case.split("\t")[:3]
        source = shutil.copy(BENCH / f"programs/{name}.ml", ".")
        subprocess.run([ilx, "build", source, "-o", "ours"], check=True)
        subprocess.run(["ocamlopt", source, "-o", "theirs"], check=True)
        # Given no number for its size, a program starts and at once fails.
        ours, theirs = paired(["./ours", "none"], ["./theirs", "none"], ROUNDS)
        memory = [peak_mib([program, size], expected) for program in ("./ours", "./theirs")]
        print(
            f"| {name} | {Path('ours').stat().st_size // 1024} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} "
            f"| {memory[0]:.1f} | {memory[1]:.1f} |"
        )


def cache(ilx: str) -> None:
    """Times a program of 5,000 lines, made of copies of the benchmarks, whose first act is to exit."""
    programs = sorted(BENCH.glob("programs/*.ml")) + sorted(BENCH.glob("fresh/*.ml"))
    lines = ["let () = if Array.length Sys.argv = 1 then exit 0"]
    count = 0
    while len(lines) < 5000:
        lines += [f"module M{count} = struct", *programs[count % len(programs)].read_text().splitlines(), "end"]
        count += 1
    Path("large.ml").write_text("\n".join(lines) + "\n")
    cached = [ilx, "run", "large.ml"]
    first = cpu_ms(cached)
    subprocess.run(cached, check=True)
    hit, uncached = paired(cached, [ilx, "run", "--no-cache", "large.ml"], 3)
    print(f"\n{len(lines)} lines: {uncached:.0f} ms uncached, {first:.0f} ms to fill the cache, {hit:.1f} ms from it")


def main() -> None:
    ilx = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        executables(ilx)
        cache(ilx)


if __name__ == "__main__":
    main()
