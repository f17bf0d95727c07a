#!/usr/bin/env python3
"""Times programs under each representation of dynamic values and of thunks, as Markdown tables."""

import argparse
import resource
import subprocess
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Suite(NamedTuple):
    """The `programs` in the file `source`, and the files in `folder` that can complete it."""

    source: str
    programs: list[str]
    folder: str
    representations: list[str]


SUITES = [
    Suite(
        "dynamic.ilx",
        ["fib", "tak", "queens", "sort", "integrate", "sieve", "closures"],
        "values",
        ["struct", "boxed", "union", "recursive"],
    ),
    Suite("lazy.ilx", ["walk", "primes"], "thunks", ["subclass", "cell"]),
]


def cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(ilx: str, suite: Suite, representation: str, program: str) -> tuple[float, str]:
    """The CPU time in milliseconds, of which compiling takes a few, and what was printed."""
    text = (HERE / suite.folder / f"{representation}.ilx").read_text()
    text += (HERE / suite.source).read_text() + f"fn main(): unit {{ tail call {program} }}"
    command = [ilx, "run", "--no-cache", "-"]
    start = cpu_time()
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return 1000 * (cpu_time() - start), done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ilx", default="target/release/ilx", help="the command to measure")
    parser.add_argument("--rounds", type=int, default=5, help="the best of this many counts")
    parser.add_argument("programs", nargs="*", help="only these")
    args = parser.parse_args()

    for suite in SUITES:
        first, *others = suite.representations
        print(f"\n| program | {first}, ms |", " | ".join(others), "|")
        print("|---|" + "--:|" * len(suite.representations))
        for program in suite.programs:
            if args.programs and program not in args.programs:
                continue
            rounds = [
                [run(args.ilx, suite, each, program) for each in suite.representations]
                for _ in range(args.rounds)
            ]
            outputs = {output for runs in rounds for _, output in runs}
            assert len(outputs) == 1, f"the representations disagree on {program}"
            base, *times = (min(time for time, _ in runs) for runs in zip(*rounds))
            ratios = " | ".join(f"{time / base:.2f}" for time in times)
            print(f"| {program} | {base:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
