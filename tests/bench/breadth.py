"""Times dlight on large inputs and on programs that it was not tuned to, and shows how its costs grow."""

import shutil
import statistics
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import provision
from doors import Debugger, Editor, milliseconds
from session import EXPERIMENT, PERF_DATA, PERF_WITH_STACKS, BenchError, Command, Session, perf, sqlite

Figures = dict[str, float]


def compiler(_: Session) -> Command:
    return ["g++", "-O2", "-c", provision.WORKLOADS / "headers.cpp", "-o", "/dev/null"]


def cargo(session: Session) -> Command:
    manifest = provision.ripgrep().parents[2] / "Cargo.toml"
    return ["cargo", "build", "-q", "--offline", "--manifest-path", manifest, "--target-dir", session.work]


def python(_: Session) -> Command:
    return [sys.executable, "-B", provision.WORKLOADS / "objects.py"]


def javac(session: Session) -> Command:
    sources = session.folder / "sources"
    with zipfile.ZipFile(provision.JDK / "lib" / "src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("java.base/java/time/")]
        archive.extractall(sources, names)
    files = [sources / name for name in names if name.endswith(".java")]
    return ["javac", "-nowarn", "--patch-module", f"java.base={sources / 'java.base'}", "-d", "out", *files]


def server(_: Session) -> Command:
    return [provision.program("server"), 500, 400]


def unfamiliar(target: Callable[[Session], Command], session: Session) -> Figures:
    """The CPU time that each adds, and how soon after the target's exit each has its report."""
    command = target(session)
    plain = session.fresh(command).cpu
    figures = {"plain run, s": plain}
    tools: list[tuple[str, Command, Command]] = [
        ("dlight", session.record(), [session.dlight, "report", "lines", EXPERIMENT]),
        ("perf", PERF_WITH_STACKS, ["perf", "report", "-i", PERF_DATA, "--stdio", "--no-inline"]),
    ]
    for name, recorder, report in tools:
        closing, usage = session.after_exit(recorder, command)
        figures[f"{name}: CPU added, %"] = 100 * (usage.cpu / plain - 1)
        figures[f"{name}: exit to report, ms"] = 1e3 * (closing + session.run(report).wall)
    return figures


def synthetic(session: Session, events: int, stacks: int = 100_000, threads: int = 16) -> Figures:
    """Leaves an experiment of this size, and gives the time of each query on it."""
    timed = session.fresh([provision.scale(), EXPERIMENT, events, stacks, threads]).stdout
    return {name: float(time) for name, time in (line.split("\t") for line in timed.splitlines())}


def large(session: Session) -> Figures:
    queries = synthetic(session, 10_000_000)
    opening = session.run([session.dlight, "report", "functions", EXPERIMENT])
    figures = {"open and report, ms": 1e3 * opening.wall, "bytes of memory a sample": opening.memory / 1e7}
    figures |= {f"{name}, ms": time for name, time in queries.items() if name not in ("read", "profile")}
    with Debugger(session) as debugger:
        debugger.ask("launch", {"experiment": EXPERIMENT})
        thread = {"threadId": debugger.move("configurationDone", {})}
        figures["replay: first stop, ms"] = debugger.elapsed()
        figures["replay: step, ms"] = milliseconds(lambda: debugger.move("next", thread))
        figures["replay: stack, ms"] = milliseconds(lambda: debugger.ask("stackTrace", thread))
        figures["replay: to the end, ms"] = milliseconds(lambda: debugger.move("continue", thread))
    return figures


def long_file(session: Session) -> Figures:
    """A source of 50,000 lines in 10,000 functions, all of which have cost."""
    session.clear()
    head = "__attribute__((noipa)) long f{0}(long n) {{\n"
    body = head + "  while (n % 99991)\n    n += {0} % 7 + 1;\n  return n;\n}}\n"
    calls = "".join(f"f{number}(1);" for number in range(10_000))
    text = "".join(map(body.format, range(10_000))) + f"int main(void) {{ {calls} }}\n"
    source = session.work / "long.c"
    source.write_text(text)
    (session.work / "dlight.toml").write_text("hints.threshold = 0\n")
    session.run(["gcc", "-O1", "-g", source, "-o", "long"])
    session.run([session.dlight, "record", "-q", "--rate", 10_000, "--", "./long"])

    document = {"uri": source.as_uri()}
    screen = {"start": {"line": 25_000, "character": 0}, "end": {"line": 25_100, "character": 0}}
    with Editor(session) as editor:

        def hints() -> object:
            return editor.ask("textDocument/inlayHint", {"textDocument": document, "range": screen})

        def edit(line: int) -> object:
            place = {"line": line, "character": 0}
            change = {"range": {"start": place, "end": place}, "text": "\n"}
            editor.tell(
                "textDocument/didChange",
                {"textDocument": document | {"version": 2}, "contentChanges": [change]},
            )
            return hints()

        editor.tell(
            "textDocument/didOpen",
            {"textDocument": document | {"languageId": "c", "version": 1, "text": text}},
        )
        while not hints():
            if editor.elapsed() > 60_000:
                raise BenchError("no hints came")
            time.sleep(0.001)
        place = {"textDocument": document, "position": {"line": 25_001, "character": 3}}
        return {
            "start to first hints, ms": editor.elapsed(),
            "hints, ms": milliseconds(hints),
            "hover, ms": milliseconds(lambda: editor.ask("textDocument/hover", place)),
            "lenses, ms": milliseconds(
                lambda: editor.ask("textDocument/codeLens", {"textDocument": document})
            ),
            "hints after an edit, ms": statistics.median(milliseconds(lambda: edit(100)) for _ in range(5)),
            "and one far away, ms": milliseconds(lambda: edit(49_000)),
        }


def idle_server(session: Session) -> Figures:
    session.clear()
    with Editor(session) as editor:
        started = editor.elapsed()
        editor.ask("dlight/targets", {})
        return {"start, ms": started, "memory, MB": editor.megabytes()}


def perf_data(session: Session) -> Figures:
    """perf copies 32 KB for each sample, so 30,000 of them make a gigabyte."""
    session.fresh(
        perf("-e", "cpu-clock", "-F", "5000", "-m", "64M", "--call-graph", "dwarf,32768"), sqlite(130)
    )
    ours = session.run([session.dlight, "import", PERF_DATA, "-o", EXPERIMENT])
    return {
        "size, GB": session.size(PERF_DATA) / 1e9,
        "dlight, with lines, ms": 1e3 * ours.wall,
        "dlight's memory, MB": ours.memory / 1e6,
        "samply, no symbols, ms": 1e3 * session.samply_import().wall,
    }


def large_binary(session: Session) -> Figures:
    """dlight itself, optimised and with all its debug information, reporting on a large experiment."""
    program = provision.dlight_with_debug_information()
    synthetic(session, 10_000_000)
    subject = shutil.move(session.work / EXPERIMENT, session.folder)
    command: Command = [program, "report", "tree", subject]
    shutil.rmtree(session.cache, ignore_errors=True)
    closing, _ = session.after_exit(session.record(), command)
    ours = closing + session.run([session.dlight, "report", "lines", EXPERIMENT]).wall
    session.fresh(PERF_WITH_STACKS, command)
    theirs = session.samply_import().wall + session.samply_symbols()
    Path(subject).unlink()
    return {"size, MB": program.stat().st_size / 1e6, "dlight, ms": 1e3 * ours, "samply, ms": 1e3 * theirs}


def tenfold(session: Session) -> Figures:
    """By how much time and memory grow when one thing does ten times."""
    figures: Figures = {}
    base = {"events": 1_000_000, "stacks": 20_000, "threads": 100}

    def analyse(sizes: dict[str, int]) -> tuple[float, float, float]:
        update = synthetic(session, **sizes)["update"]
        usage = session.run([session.dlight, "report", "functions", EXPERIMENT])
        return usage.cpu, usage.memory, update

    small = analyse(base)
    for name, size in base.items():
        growth = [
            after / before for before, after in zip(small, analyse(base | {name: 10 * size}), strict=True)
        ]
        figures |= dict(
            zip([f"{name}: {what}" for what in ("time", "memory", "live update")], growth, strict=True)
        )

    def record(rounds: int) -> tuple[float, float]:
        usage = session.fresh(
            session.record("-i", "clock,waits,heap"), [provision.program("heap"), rounds, 5]
        )
        session.total("allocs")
        return usage.cpu, usage.memory

    short, long = record(4_000_000), record(40_000_000)
    return figures | {"duration: CPU": long[0] / short[0], "duration: recorder's memory": long[1] / short[1]}
