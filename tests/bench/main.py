"""Measures dlight beside its peers, or checks its profiles of real programs."""

import argparse
import fnmatch
import statistics
import sys
import tempfile
from pathlib import Path

import accuracy
import provision
from rows import ROWS, Round, Row
from session import BenchError, Session


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help="names or globs: " + " ".join(r.name for r in ROWS)
    )
    parser.add_argument("--rounds", type=int, default=5, help="how often each row is measured (default 5)")
    parser.add_argument(
        "--accuracy", action="store_true", help="check SQLite's and ripgrep's profiles instead"
    )
    parser.add_argument("--dlight", type=Path, help="the binary to measure (default: a release build)")
    parser.add_argument(
        "--async-profiler",
        type=Path,
        metavar="LIBRARY",
        help="libasyncProfiler.so, as a peer for Java",
    )
    options = parser.parse_args()
    patterns = options.rows or ["*"]
    for pattern in patterns:
        if not fnmatch.filter((row.name for row in ROWS), pattern):
            parser.error(f"no row is named {pattern}; --help lists them")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    provision.install_debian_packages()
    dlight = options.dlight.resolve() if options.dlight else provision.dlight()
    with tempfile.TemporaryDirectory(prefix="dlight-bench-") as folder:
        session = Session(dlight, Path(folder), options.async_profiler)
        if options.accuracy:
            return 0 if check_accuracy(session) else 1
        rows = [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in patterns)]
        print("Median [middle half of the rounds]. A ratio is a peer's figure over dlight's.")
        failures = sum(not compare(session, row, options.rounds) for row in rows)
        return 1 if failures else 0


def check_accuracy(session: Session) -> bool:
    all_held = True
    for held, seen in accuracy.checks(session):
        print("ok  " if held else "FAIL", seen, flush=True)
        all_held &= held
    return all_held


def compare(session: Session, row: Row, rounds: int) -> bool:
    about = "; ".join(filter(None, [row.unit, row.goal and f"goal: {row.goal}"]))
    print(f"\n{row.name}: {row.what}", about and f"({about})", flush=True)
    try:
        # Unpacks the agent and fills the symbol cache, as any earlier recording would have.
        session.fresh(session.record(), ["/bin/sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"])
        if row.is_count:
            for name, count in row.measure(session).items():
                print(f"  {name:<24}{count}", flush=True)
            return True
        measured = [row.measure(session) for _ in range(rounds * row.repeats)]
    except BenchError as error:
        print(f"  FAILED: {error}")
        return False
    for name in measured[0]:
        figure = spread([one[name] for one in measured])
        versus = "" if row.is_list or name.startswith("dlight") else ratio(name, measured)
        print(f"  {name:<32}{figure:<36}{versus}".rstrip(), flush=True)
    return True


def ratio(peer: str, measured: list[Round]) -> str:
    """The ratio of the medians, then its range when each figure stays within its middle half."""
    (our_low, ours, our_high), (low, theirs, high) = (
        quartiles([one[name] for one in measured]) for name in ("dlight", peer)
    )
    if our_low <= 0:
        return "no ratio: dlight's cost is within the noise; add rounds"
    return f"{number(theirs / ours)}x [{number(low / our_high)} to {number(high / our_low)}]"


def spread(values: list[float]) -> str:
    low, median, high = quartiles(values)
    return f"{number(median)} [{number(low)} to {number(high)}]"


def quartiles(values: list[float]) -> list[float]:
    return statistics.quantiles(values, method="inclusive") if len(values) > 1 else values * 3


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"tests/bench/run: {error}")
