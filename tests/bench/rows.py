"""The comparisons. Each row measures one round of every contender; less is better throughout."""

import random
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import breadth
import provision
from gate import gate
from session import (
    EXPERIMENT,
    HEAPTRACK,
    PERF_DATA,
    PERF_WITH_STACKS,
    BenchError,
    Command,
    Session,
    gprofng,
    ripgrep,
    sqlite,
)

Round = dict[str, float]


@dataclass(frozen=True)
class Row:
    name: str
    what: str
    unit: str
    goal: str
    measure: Callable[[Session], Round]
    # Short runs are repeated this many times more.
    repeats: int = 1
    # It counts over trials of its own, and has no rounds.
    is_count: bool = False
    # Its figures are of different things, and have no ratios.
    is_list: bool = False


def shuffled(**contenders: Callable[[], float]) -> Round:
    """Measures in a new order each round, so that no contender always follows the same other."""
    measured = {name: contenders[name]() for name in random.sample(list(contenders), len(contenders))}
    return {name: measured[name] for name in contenders}


def added(cpu: Round, scale: Callable[[float], float]) -> Round:
    """What each contender used beyond the plain run, times what `scale` makes of the plain run."""
    plain = cpu.pop("plain")
    return {name: (seconds - plain) * scale(plain) for name, seconds in cpu.items()}


def lines(session: Session) -> Round:
    target = ripgrep(4)

    def dlight() -> float:
        shutil.rmtree(session.cache, ignore_errors=True)
        closing, _ = session.after_exit(session.record(), target)
        report = session.run(
            [session.dlight, "report", "lines", EXPERIMENT, "--mode", "expert", "--format", "tsv"]
        )
        if ".rs\t" not in report.stdout:
            raise BenchError("dlight gave no lines")
        return closing + report.wall

    ours = dlight()
    closing, _ = session.after_exit(PERF_WITH_STACKS, target)
    importing = session.samply_import().wall
    symbols = session.samply_symbols()
    # perf dies of SIGPIPE if its addr2line refuses a mapping.
    report = session.run(
        ["sh", "-c", f"trap '' PIPE; exec perf report -i {PERF_DATA} --stdio -g none --sort srcline"]
    )
    seconds = {"dlight": ours, "samply": importing + symbols, "samply's symbols alone": symbols}
    return {name: 1e3 * value for name, value in (seconds | {"perf": closing + report.wall}).items()}


def start(session: Session) -> Round:
    def wall(recorder: Command) -> float:
        return 1e3 * session.fresh(recorder, ["/bin/true"]).wall

    return shuffled(
        dlight=partial(wall, session.record()),
        gprofng=partial(wall, gprofng()),
        perf=partial(wall, PERF_WITH_STACKS),
    )


def cpu(session: Session, target: Command, **recorders: Command) -> Round:
    def measure(recorder: Command) -> float:
        return session.fresh(recorder, target).cpu

    traced = {name: partial(measure, recorder) for name, recorder in recorders.items()}
    return shuffled(plain=partial(measure, []), **traced)


def sampling(session: Session) -> Round:
    used = cpu(
        session, sqlite(40), dlight=session.record("-i", "clock", "--rate", 1000), perf=PERF_WITH_STACKS
    )
    return added(used, lambda plain: 100 / plain)


def sampling_long(session: Session) -> Round:
    return added(cpu(session, sqlite(400), dlight=session.record()), lambda plain: 100 / plain)


def growth(session: Session) -> Round:
    """The slope between a short and a long run, which leaves out headers and archived sources."""
    points: dict[str, list[tuple[int, int]]] = {"dlight": [], "samply": [], "perf": []}
    for rounds in (200, 500):
        session.fresh(session.record("-i", "clock", "--rate", 1000), sqlite(rounds))
        points["dlight"].append((len(session.report("events")), session.size(EXPERIMENT)))
        session.fresh(PERF_WITH_STACKS, sqlite(rounds))
        samples = len(session.run(["perf", "script", "-i", PERF_DATA, "-F", "tid"]).stdout.split())
        session.samply_import()
        points["samply"].append((samples, session.size("samply.json.gz")))
        points["perf"].append((samples, session.size(PERF_DATA)))
    return {name: (long[1] - short[1]) / (long[0] - short[0]) for name, (short, long) in points.items()}


def io(session: Session) -> Round:
    def per_call(recorder: Command, calls: int) -> float:
        target: Command = [provision.program("io"), calls]
        plain = session.fresh(target).cpu
        return (session.fresh(recorder, target).cpu - plain) / calls * 1e9

    def dlight(calls: int) -> float:
        cost = per_call(session.record("-i", "io"), calls)
        if (seen := session.total("io-calls")) < calls:
            raise BenchError(f"dlight recorded {seen} of {calls} calls")
        return cost

    return shuffled(
        dlight=partial(dlight, 1_000_000),
        gprofng=partial(per_call, gprofng("-p", "off", "-i", "on"), 1_000_000),
        strace=partial(per_call, ["strace", "-k", "-o", "trace", "-e", "trace=read,write"], 2_000),
    )


def tar(session: Session) -> Round:
    def wall(recorder: Command) -> float:
        return session.fresh(
            recorder, [shutil.which("tar") or "tar", "cf", "headers.tar", "-C", "/usr", "include"]
        ).wall

    walls = shuffled(
        plain=partial(wall, []),
        dlight=partial(wall, session.record("-i", "io")),
        gprofng=partial(wall, gprofng("-p", "off", "-i", "on")),
    )
    plain = walls.pop("plain")
    return {name: seconds / plain for name, seconds in walls.items()}


def heap(target: Callable[[], Command], session: Session) -> Round:
    counts = {}

    def dlight() -> float:
        used = session.fresh(session.record("-i", "heap"), target()).cpu
        counts["dlight"] = session.total("allocs")
        return used

    def heaptrack() -> float:
        usage = session.fresh(HEAPTRACK, target())
        counts["heaptrack"] = int(re.findall(r"\tallocations:\s*(\d+)", usage.stderr)[0])
        return usage.cpu

    used = shuffled(plain=lambda: session.fresh(target()).cpu, dlight=dlight, heaptrack=heaptrack)
    if abs(counts["dlight"] / counts["heaptrack"] - 1) > 0.01:
        raise BenchError(f"the counts of allocations differ: {counts}")
    return added(used, lambda _: 1e9 / counts["heaptrack"])


def stacks(bits: int) -> Command:
    return [provision.program("heap"), 2_000_000, bits]


def cpython() -> Command:
    return ["/usr/bin/python3", "-B", provision.WORKLOADS / "objects.py"]


def heap_analysis(session: Session) -> Round:
    """Both tools print where the allocations, the peak and the leaks are."""

    def per_million(recorder: Command, analysis: Command) -> float:
        session.fresh(recorder, stacks(5))
        return 1e3 * session.run(analysis).wall / 2

    return shuffled(
        dlight=partial(
            per_million, session.record("-i", "heap"), [session.dlight, "report", "functions", EXPERIMENT]
        ),
        heaptrack=partial(per_million, HEAPTRACK, ["heaptrack_print", "--print-leaks", "1", "heap.zst"]),
    )


def calls(session: Session) -> Round:
    """The tests hold dlight's counts against Callgrind's. The peers are slow enough for a shorter run."""

    def times_plain(recorder: Command, rounds: int) -> float:
        plain = session.fresh(sqlite(rounds)).cpu
        return session.fresh(recorder, sqlite(rounds)).cpu / plain

    return shuffled(
        dlight=partial(times_plain, session.record("-i", "calls", "--set", "calls.edges=false"), 40),
        dlight_with_edges=partial(times_plain, session.record("-i", "calls"), 40),
        uftrace=partial(times_plain, ["uftrace", "record", "--no-libcall", "-P", ".", "-d", "trace"], 2),
        callgrind=partial(times_plain, ["valgrind", "--tool=callgrind", "--callgrind-out-file=counts"], 2),
    )


def undisturbed(session: Session) -> Round:
    """What the profile gives to the program's functions, over the CPU time of a plain run."""
    plain = session.fresh(cpython()).cpu
    session.fresh(session.record("-i", "clock,heap"), cpython())
    rows = session.report("functions", "--mode", "machine", "--metric", "cpu")
    own = sum(row["cpu.total"] for row in rows if row["function"] == "<dlight>")
    return {"dlight": (session.total("cpu") - own) / 1e9 / plain}


def waits(session: Session) -> Round:
    """The slope between a short and a long run, which leaves out starting the threads."""
    short, long = (
        session.fresh(session.record("-i", "waits"), [provision.program("idle"), 1000, seconds])
        for seconds in (2, 12)
    )
    if session.total("wall") < 0.95 * 1000 * 12e9:
        raise BenchError("dlight did not follow every thread")
    return {"dlight": 100 * (long.cpu - short.cpu) / (long.wall - short.wall)}


def java(session: Session) -> Round:
    """Both sample CPU time every 10 ms, and allocations."""

    def used(recorder: Command, *options: str) -> float:
        target: Command = ["java", *options, "-cp", provision.java_classes(), "Words", 10_000_000]
        return session.fresh(recorder, target).cpu

    sampled = f"-agentpath:{session.async_profiler}=start,event=cpu,interval=10ms,alloc=512k,file=async.jfr"
    seconds = shuffled(
        plain=partial(used, []),
        dlight=partial(used, session.record("-i", "clock,java-objects", "--rate", 100)),
        jfr=partial(used, [], "-XX:StartFlightRecording=settings=profile,filename=flight.jfr"),
        **({"async_profiler": partial(used, [], sampled)} if session.async_profiler else {}),
    )
    return added(seconds, lambda _: 1e3)


PER_ALLOCATION = "ns added per allocation and free"
ROWS = [
    Row("lines", "Exit to per-line costs, ripgrep, cold cache", "ms", "3x samply, 100x perf", lines),
    Row("start", "Start and stop, on true", "ms", "3x", start, repeats=5),
    Row("sampling", "Sampling SQLite at 1 kHz with whole stacks", "% CPU added", "3x", sampling, repeats=2),
    Row("sampling-long", "A long run of SQLite with the defaults", "% CPU added", "under 1", sampling_long),
    Row("growth", "File growth, SQLite at 1 kHz", "bytes per sample", "2x samply", growth),
    Row("io", "I/O with stacks", "ns added per call", "10x, none lost", io),
    Row("tar", "tar of /usr/include with I/O traced", "times the plain run", "at most 1.3", tar, repeats=2),
    Row("heap-few", "Heap, 32 stacks", PER_ALLOCATION, "3x", partial(heap, partial(stacks, 5))),
    Row("heap-sqlite", "Heap, SQLite", PER_ALLOCATION, "2x", partial(heap, partial(sqlite, 10))),
    Row("heap-python", "Heap, CPython", PER_ALLOCATION, "2x", partial(heap, cpython)),
    Row("heap-random", "Heap, 4,096 random stacks", PER_ALLOCATION, "1x", partial(heap, partial(stacks, 12))),
    Row("heap-analysis", "Heap analysis", "ms per million allocations", "3x", heap_analysis),
    Row("calls", "Exact call counts, SQLite", "times the plain run", "at most 1.5; 3 with edges", calls),
    Row(
        "undisturbed",
        "CPython's own time under heap",
        "times the plain run",
        "within 15%",
        undisturbed,
        repeats=2,
    ),
    Row("waits", "waits with 1,000 idle threads", "% of a core", "under 1", waits),
    Row("java", "Java CPU and allocations", "ms of CPU added", "10x JFR", java, repeats=2),
    *(
        Row(
            f"program-{one.__name__}",
            f"The defaults on {one.__name__}",
            "",
            "",
            partial(breadth.unfamiliar, one),
            is_list=True,
        )
        for one in (breadth.compiler, breadth.cargo, breadth.python, breadth.javac, breadth.server)
    ),
    Row(
        "large",
        "10 million samples on 100,000 stacks",
        "",
        "1 s, 40 bytes; 50 ms; hints 10",
        breadth.large,
        is_list=True,
    ),
    Row("large-source", "A source of 50,000 lines", "", "hints in 10 ms", breadth.long_file, is_list=True),
    Row("large-perf-data", "Importing a gigabyte of perf.data", "", "", breadth.perf_data, is_list=True),
    Row(
        "large-binary",
        "Exit to lines with much debug information",
        "",
        "3x samply",
        breadth.large_binary,
        is_list=True,
    ),
    Row(
        "idle-server",
        "The idle language server",
        "",
        "20 ms, 20 MB",
        breadth.idle_server,
        repeats=5,
        is_list=True,
    ),
    Row(
        "tenfold",
        "Ten times the input",
        "times",
        "at most 10; the recorder's memory 1",
        breadth.tenfold,
        is_list=True,
    ),
    Row("gate", "The CI gate on a 1 s job", "fails in 40", "at most 2; at least 36", gate, is_count=True),
]
