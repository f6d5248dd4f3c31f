"""Runs other people's test suites plainly and under dlight, and kills things at random moments."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import faults
import provision
import suites


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/trials/run", description=__doc__)
    names = [*suites.SUITES, "faults"]
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help="some of: " + " ".join(names))
    parser.add_argument("--quick", action="store_true", help="only the part that tests/run has")
    parser.add_argument("--dlight", type=Path, help="the binary to try (default: a release build)")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(names):
        parser.error(f"there is no trial {', '.join(unknown)}")

    dlight = options.dlight.resolve() if options.dlight else provision.dlight()
    failed = passed = 0
    for name in options.trials or (["cpython", "go", "faults"] if options.quick else names):
        with tempfile.TemporaryDirectory(prefix="dlight-trial-") as folder:
            os.chdir(folder)
            trial = faults.kill_at_random if name == "faults" else suites.SUITES[name]
            for held, seen in trial(dlight, options.quick):
                print("ok  " if held else "FAIL", f"{name}: {seen}", flush=True)
                passed, failed = passed + held, failed + (not held)
            os.chdir("/")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
