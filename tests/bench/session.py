"""Runs commands in a scratch folder and measures them, and knows each profiler's command line."""

import json
import os
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import provision

Command = Sequence[str | int | Path]

EXPERIMENT = "run.dlight"
PERF_DATA = "perf.data"
# heaptrack can grow without bound.
HEAPTRACK: Command = ["prlimit", f"--as={4 << 30}", "heaptrack", "-o", "heap"]


class BenchError(Exception):
    """A command failed, or its result was not the one that the comparison depends on."""


@dataclass(frozen=True)
class Usage:
    """Times are seconds. `cpu` is user and system time, of the command and all that it waited for."""

    wall: float
    cpu: float
    # The most bytes that the command, or any one process that it waited for, had in memory.
    memory: int
    ended: float
    stdout: str
    stderr: str


class Session:
    def __init__(self, dlight: Path, folder: Path, async_profiler: Path | None) -> None:
        self.dlight = dlight
        self.async_profiler = async_profiler and async_profiler.resolve()
        self.folder = folder
        self.work = folder / "work"
        self.cache = folder / "cache"
        self.environment = os.environ | {"XDG_CACHE_HOME": str(self.cache), "PYTHONMALLOC": "malloc"}
        self.environment.pop("DEBUGINFOD_URLS", None)
        self.clear()

    def clear(self) -> None:
        """Removes what earlier commands wrote, so that no command pays for replacing it."""
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()

    def run(self, command: Command) -> Usage:
        words = [str(word) for word in command]
        out, err = self.folder / "stdout", self.folder / "stderr"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            start = time.perf_counter()
            child = subprocess.Popen(
                words,
                cwd=self.work,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
            _, status, usage = os.wait4(child.pid, 0)
            ended = time.perf_counter()
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout_text, stderr_text = (path.read_text(errors="replace") for path in (out, err))
        if child.returncode:
            raise BenchError(f"{' '.join(words)} ended with {child.returncode}: {stderr_text[-500:].strip()}")
        return Usage(
            ended - start,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss << 10,
            ended,
            stdout_text,
            stderr_text,
        )

    def fresh(self, *commands: Command) -> Usage:
        """Runs the parts as one command line, in an empty folder."""
        self.clear()
        return self.run([word for command in commands for word in command])

    def after_exit(self, recorder: Command, target: Command) -> tuple[float, Usage]:
        """The seconds from the target's exit to its recorder's, and what both used."""
        fifo = self.folder / "pid"
        fifo.unlink(missing_ok=True)
        os.mkfifo(fifo)

        def exit_time() -> float:
            watched = os.pidfd_open(int(fifo.read_text()))
            select.select([watched], [], [])
            os.close(watched)
            return time.perf_counter()

        with ThreadPoolExecutor(1) as pool:
            exited = pool.submit(exit_time)
            try:
                usage = self.fresh(recorder, ["sh", "-c", 'echo $$ > "$0"; exec "$@"', fifo], target)
            finally:
                # Releases the watcher if the target never started.
                os.close(os.open(fifo, os.O_RDWR))
            return usage.ended - exited.result(), usage

    def record(self, *options: str | int | Path) -> Command:
        return [self.dlight, "record", "-q", "-o", EXPERIMENT, *options, "--"]

    def report(self, view: str, *options: str | Path) -> Any:
        return json.loads(
            self.run([self.dlight, "report", view, EXPERIMENT, "--format", "json", *options]).stdout
        )

    def total(self, metric: str) -> int:
        """A metric's total in the last experiment, which must have lost nothing."""
        overview = self.report("overview")
        if overview["lost"] or not overview["complete"]:
            raise BenchError(f"dlight's recording is not whole: {overview}")
        return int(overview["metrics"][metric])

    def size(self, name: str) -> int:
        return (self.work / name).stat().st_size

    def samply_import(self) -> Usage:
        return self.run([provision.samply(), "import", PERF_DATA, "--save-only", "-o", "samply.json.gz"])

    def samply_symbols(self) -> float:
        """The seconds that samply's server takes to give the lines of what it has imported."""
        client = Path(__file__).with_name("samply_lines.py")
        return float(
            self.run(["unshare", "-rn", sys.executable, client, provision.samply(), "samply.json.gz"]).stdout
        )


def perf(*options: str) -> Command:
    # -N keeps perf from copying each binary into the home folder.
    return ["perf", "record", "-q", "-N", "--no-bpf-event", "-o", PERF_DATA, *options, "--"]


# With perf's default of 8 KB, many of ripgrep's stacks are cut short.
PERF_WITH_STACKS = perf("-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf,32768")


def gprofng(*options: str) -> Command:
    return ["gprofng", "collect", "app", "-O", "run.er", *options]


def ripgrep(passes: int) -> Command:
    pattern = r"\b\w+\s*\(\w+,\s+\w+\)|(\w+\s+){6}\w+\b"
    return [provision.ripgrep(), "-j2", "--count", pattern, *["/usr/include"] * passes]


def sqlite(rounds: int) -> Command:
    return [provision.sqlite(), rounds]
