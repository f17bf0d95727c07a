#!/usr/bin/env python3
"""Measures examples/scheme: its code against Chez Scheme's, and what each form of a session costs."""

import argparse
import resource
import statistics
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = ["fib", "tak", "queens", "sort"]
CHEZ = ["chezscheme", "--quiet", "--optimize-level", "2"]


def cpu_time(command: list[str], text: str) -> tuple[float, str]:
    """The CPU time in milliseconds that `command` takes on this input, and what it prints."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 1000 * seconds, done.stdout.strip()


def compare(scheme: str, program: str, rounds: int) -> None:
    """Leaves out starting and compiling, by subtracting a session that only defines the program."""
    text = (HERE / f"{program}.scm").read_text()
    commands = [[scheme], CHEZ]
    runs = [[cpu_time(command, text + "(run)") for command in commands] for _ in range(rounds)]
    assert len({output for pair in runs for _, output in pair}) == 1, f"{program}: {runs}"
    ours, chez = (
        min(time for time, _ in times) - min(cpu_time(command, text)[0] for _ in range(rounds))
        for command, times in zip(commands, zip(*runs))
    )
    print(f"| {program} | {ours:.0f} | {chez:.0f} | {ours / chez:.2f} |", flush=True)


class Session:
    """A running Scheme, which is given one form at a time."""

    def __init__(self, scheme: str) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([scheme], stdin=pipe, stdout=pipe, text=True)

    def ask(self, form: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(form, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def cpu_ms(self) -> float:
        """Linux brings this up to date when the process waits, so it may lag by one form."""
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e6

    def resident_kib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])


def definitions(scheme: str) -> None:
    """Each function calls the one before. A batch ends with one expression, to wait for."""
    session = Session(scheme)
    assert session.ask("(define (f0 x) x) (f0 0)") == "0"
    costs = []
    for first in range(1, 5100, 20):
        batch = "".join(
            f"(define (f{n} x) (if (< x 1) {n} (+ 1 (f{n - 1} (- x 1)))))\n"
            for n in range(first, first + 20)
        )
        start = session.cpu_ms()
        assert session.ask(batch + "0") == "0"
        costs.append((session.cpu_ms() - start) / 20)
    assert session.ask("(f5000 4000)") == "5000"
    early, late = statistics.median(costs[:5]), statistics.median(costs[-8:-3])
    print(f"definition 50: {early:.2f} ms; 5,000: {late:.2f} ms; ratio {late / early:.2f}")


def throwaway(scheme: str, count: int) -> None:
    """Each expression makes a closure and a constant, so its module has more than code."""
    session = Session(scheme)
    for n in range(100, count + 1, 100):
        batch = " ".join(f"(cons (lambda () {k}) '(1))" for k in range(n - 100, n))
        assert session.process.stdout
        answers = [session.ask(batch), *(session.process.stdout.readline() for _ in range(99))]
        assert {answer.strip() for answer in answers} == {"(#<procedure> 1)"}
        if n in (count // 100, count // 10, count // 2, count):
            print(f"after {n:,} evaluations: {session.resident_kib():,} KiB resident", flush=True)
    print(f"each evaluation: {session.cpu_ms() / count:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheme", default="target/release/examples/scheme", help="the example")
    parser.add_argument("--rounds", type=int, default=5, help="the best of this many counts")
    parser.add_argument("--evaluations", type=int, default=100_000, help="how many to throw away")
    parser.add_argument("parts", nargs="*", default=[*PROGRAMS, "definitions", "throwaway"])
    args = parser.parse_args()

    if programs := [part for part in args.parts if part in PROGRAMS]:
        print("| program | ILX, ms | Chez, ms | ratio |\n|---|--:|--:|--:|")
    for program in programs:
        compare(args.scheme, program, args.rounds)
    if "definitions" in args.parts:
        definitions(args.scheme)
    if "throwaway" in args.parts:
        throwaway(args.scheme, args.evaluations)


if __name__ == "__main__":
    main()
