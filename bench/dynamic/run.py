#!/usr/bin/env python3
"""Times seven programs under each representation of dynamic values, and prints a Markdown table."""

import argparse
import resource
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = ["fib", "tak", "queens", "sort", "integrate", "sieve", "closures"]
REPRESENTATIONS = ["struct", "boxed", "union", "recursive"]


def cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(ilx: str, representation: str, program: str) -> tuple[float, str]:
    """The CPU time in milliseconds, of which compiling takes a few, and what it printed."""
    text = (HERE / "values" / f"{representation}.ilx").read_text()
    text += (HERE / "programs.ilx").read_text() + f"fn main(): unit {{ tail call {program} }}"
    command = [ilx, "run", "--no-cache", "-"]
    start = cpu_time()
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return 1000 * (cpu_time() - start), done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ilx", default="target/release/ilx", help="the command to measure")
    parser.add_argument("--rounds", type=int, default=5, help="the best of this many counts")
    parser.add_argument("programs", nargs="*", default=PROGRAMS)
    args = parser.parse_args()

    print("| program | struct, ms |", " | ".join(REPRESENTATIONS[1:]), "|")
    print("|---|" + "--:|" * len(REPRESENTATIONS))
    for program in args.programs:
        rounds = [[run(args.ilx, r, program) for r in REPRESENTATIONS] for _ in range(args.rounds)]
        assert len({output for runs in rounds for _, output in runs}) == 1, f"{program} disagrees"
        base, *others = (min(time for time, _ in runs) for runs in zip(*rounds))
        print(f"| {program} | {base:.0f} |", " | ".join(f"{time / base:.2f}" for time in others), "|")


if __name__ == "__main__":
    main()
