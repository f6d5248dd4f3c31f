"""Kills the recorder, the target or the language server at random moments."""

import contextlib
import ctypes
import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from accuracy import Check

RESULT = str(3 * sum(round * round for round in range(600)))
INSTRUMENTS = ["clock", "waits", "io", "heap", "locks", "calls"]
PR_SET_CHILD_SUBREAPER = 36


def kill_at_random(dlight: Path, is_quick: bool) -> Iterator[Check]:
    program = Path("busy").resolve()
    source = Path(__file__).with_name("busy.c")
    subprocess.run(["gcc", "-O2", "-g", "-pthread", source, "-o", program], check=True)
    # Every orphan then becomes a child of this process, so that none can go unseen.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    moments = random.Random(12)
    for victim in ("recorder", "target", "server"):
        # A third of the kills come while the recording is still starting.
        delays = [moments.uniform(0, moments.choice([0.02, 1, 1])) for _ in range(3 if is_quick else 67)]
        wrong = [
            f"after {delay:.3f} s: {fault}"
            for delay in delays
            for fault in once(dlight, program, victim, delay)
        ]
        yield (
            not wrong,
            f"the {victim} was killed {len(delays)} times" + "".join(f"\n  {one}" for one in wrong),
        )


def once(dlight: Path, program: Path, victim: str, delay: float) -> Iterator[str]:
    """Says what went wrong."""
    folder = Path("workspace").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "tmp").mkdir(parents=True)
    (folder / "dlight.toml").touch()
    first = (
        start_server(dlight, program, folder)
        if victim == "server"
        else start_recorder(dlight, program, folder)
    )
    if victim == "target":
        while not (folder / "ready").is_symlink():
            time.sleep(0.001)
    time.sleep(delay)
    # It cannot have ended yet: its sleeps alone take longer than any delay.
    os.kill(int(str((folder / "ready").readlink())) if victim == "target" else first.pid, signal.SIGKILL)
    killed = time.time()
    if not all_end_within(60):
        yield "processes were left running"

    began = (folder / "ready").lstat().st_mtime if (folder / "ready").is_symlink() else None
    result = (folder / "result").read_text() if (folder / "result").exists() else None
    if victim != "target" and began and result != RESULT:
        yield f"the target's result is {result}"
    experiments = list(folder.glob(".dlight/*.dlight"))
    if began and not experiments and killed - began > 0.5:
        yield "there is no experiment"
    for experiment in experiments:
        report = subprocess.run(
            [dlight, "report", "overview", experiment, "--format", "json"], capture_output=True
        )
        overview = json.loads(report.stdout) if report.returncode == 0 else None
        if not overview or overview["complete"] != (victim != "recorder"):
            yield f"the experiment is wrong: {overview or report.stderr!r}"
        elif began and overview["duration"] / 1e9 < killed - began - 0.5:
            yield f"the experiment has {overview['duration'] / 1e9:.2f} s of {killed - began:.2f}"
    expected = {
        "dlight.toml",
        "ready",
        "result",
        "tmp",
        ".dlight",
        ".gitignore",
        *(one.name for one in experiments),
    }
    if left := [path.name for path in folder.rglob("*") if path.name not in expected]:
        yield f"files were left: {left}"


def start_recorder(dlight: Path, program: Path, folder: Path) -> subprocess.Popen[bytes]:
    return start([dlight, "record", "-q", "-i", ",".join(INSTRUMENTS), "--", program], folder)


def start_server(dlight: Path, program: Path, folder: Path) -> subprocess.Popen[bytes]:
    """Returns once it has been asked to record."""
    server = start([dlight, "lsp"], folder)

    def send(method: str, params: object, **fields: int) -> None:
        assert server.stdin and server.stdout
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields})
        server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        server.stdin.flush()
        if method == "initialize":
            server.stdout.readline()

    send("initialize", {"rootUri": folder.as_uri(), "capabilities": {}}, id=1)
    send("initialized", {})
    subject = {"program": str(program), "instruments": INSTRUMENTS}
    send("workspace/executeCommand", {"command": "dlight.record", "arguments": [subject]}, id=2)
    return server


def start(command: list[str | Path], folder: Path) -> subprocess.Popen[bytes]:
    environment = os.environ | {"TMPDIR": str(folder / "tmp")}
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def all_end_within(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG) == (0, 0):
                time.sleep(0.01)
        return False
    return True
