"""Checks dlight's profiles of real programs: whole stacks, perf's top lines, and the user's own lines."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import provision
from session import PERF_DATA, Command, Session, perf, ripgrep, sqlite

# Whether it held, and what was seen.
Check = tuple[bool, str]

THREAD_ROOTS = {"_start", "clone", "clone3"}
TOP_LINES = 10


def checks(session: Session) -> Iterator[Check]:
    for name, target in (("sqlite", sqlite(100)), ("ripgrep", ripgrep(20))):
        root = provision.HOME / name
        theirs = perf_lines(session, target)
        session.fresh(session.record("-i", "clock", "--rate", 1000, "--root", root), target)
        stacks = [event["stack"] for event in session.report("events", "--mode", "machine")]
        found = [whole_stacks(stacks), *top_lines(session, theirs, len(stacks)), own_lines(session, root)]
        yield from ((held, f"{name}: {seen}") for held, seen in found)


def whole_stacks(stacks: list[str]) -> Check:
    # A row such as <unsampled> stands for time that has no stack to walk.
    roots = Counter(stack.split(";")[0] for stack in stacks if ";" in stack or not stack.startswith("<"))
    # The dynamic loader has its own entry point, which runs the constructors.
    whole = sum(
        count for root, count in roots.items() if root in THREAD_ROOTS or root.startswith("_dl_start")
    )
    seen = f"{whole} of {roots.total()} stacks reach the root, {dict(roots.most_common(5))}"
    return roots.total() >= 2000 and whole >= 0.999 * roots.total(), seen


def perf_lines(session: Session, target: Command) -> Counter[str]:
    session.fresh(perf("-e", "cpu-clock:u", "-F", "1000"), target)
    report = session.run(
        ["perf", "report", "-i", PERF_DATA, "--stdio", "-F", "sample,srcline", "-s", "srcline"]
    )
    samples: Counter[str] = Counter()
    for count, line in re.findall(r"^ *(\d+) +(\S+)", report.stdout, re.MULTILINE):
        samples[line] += int(count)
    return samples


def top_lines(session: Session, theirs: Counter[str], samples: int) -> Iterator[Check]:
    """Shares of user time agree within four standard errors.

    perf leaves code on line 0 of a file, where dlight gives it to a nearby line. Between them, the
    file's lines may therefore have that much more with dlight.
    """
    ours: Counter[str] = Counter()
    for row in session.report("lines", "--mode", "expert"):
        ours[f"{Path(row['file'] or '').name}:{row['line']}"] += row["user-cpu.self"]
    total = session.total("user-cpu")
    lines = [line for line, _ in theirs.most_common() if re.search(r":[1-9]\d*$", line)]
    claimed: defaultdict[str, float] = defaultdict(float)
    for line in lines[:TOP_LINES]:
        our_share, their_share = ours[line] / total, theirs[line] / theirs.total()
        file = line.rsplit(":", 1)[0]
        unplaced = max(0, theirs[f"{file}:0"] / theirs.total() - claimed[file])
        claimed[file] += max(0, our_share - their_share)
        mean = (our_share + their_share) / 2
        error = 4 * math.sqrt(mean * (1 - mean) * (1 / samples + 1 / theirs.total()))
        seen = (
            f"{line} has {our_share:.1%}, with perf {their_share:.1%} (± {error:.1%}, line 0 {unplaced:.1%})"
        )
        yield -error <= our_share - their_share <= error + unplaced, seen


def own_lines(session: Session, root: Path) -> Check:
    rows = [row for row in session.report("lines") if row["file"] and Path(row["file"]).is_relative_to(root)]
    share = sum(row["cpu.self"] for row in rows) / session.total("cpu")
    hottest = sorted(rows, key=lambda row: -row["cpu.self"])[:3]
    names = ", ".join(f"{Path(row['file']).relative_to(root)}:{row['line']}" for row in hottest)
    # The rest is the loader's, and that of threads while they run only a dependency's code.
    return share > 0.5, f"user mode puts {share:.1%} on its own lines, most on {names}"
