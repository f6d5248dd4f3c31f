"""Counts how often `diff --run --fail-over` fails, on equal commands and on a regression of a fifth."""

import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import provision
from session import BenchError, Session

TRIALS = 40
PROBE_MILLIONS = 300


def gate(session: Session) -> dict[str, float]:
    job = provision.program("job")
    seconds = sorted(session.run([job, PROBE_MILLIONS]).cpu for _ in range(3))[1]

    def command(seconds_of_work: float) -> str:
        return shlex.join([str(job), f"{seconds_of_work * PROBE_MILLIONS / seconds:.1f}"])

    def fails(growth: float) -> bool:
        words = [str(session.dlight), "diff", "--run", command(1), command(growth), "--fail-over", "5"]
        with tempfile.TemporaryDirectory(dir=session.work) as folder:
            done = subprocess.run(
                words, cwd=folder, env=session.environment, capture_output=True, text=True, check=False
            )
        if done.returncode not in (0, 1):
            raise BenchError(f"{shlex.join(words)} ended with {done.returncode}: {done.stderr[-500:]}")
        return done.returncode == 1

    # Side by side the two series take 8 minutes, and each is the other's noisy neighbour.
    with ThreadPoolExecutor(2) as pool:
        alarms, caught = pool.map(lambda growth: sum(fails(growth) for _ in range(TRIALS)), [1.0, 1.2])
    return {"identical commands": alarms, "20% more work": caught}
