"""Other people's test suites must give the same results plainly and under every unprivileged instrument."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import provision
from accuracy import Check

# Each test's name, and how it ended.
Results = dict[str, str]
Command = Sequence[str | Path]

INSTRUMENTS = "clock,waits,io,heap,locks,calls,java-objects,exceptions,sqlite,spawns,lookups"
LOOPBACK_ONLY = [
    "unshare",
    "-n" if os.geteuid() == 0 else "-rn",
    "sh",
    "-ec",
    'ip link set lo up; exec "$@"',
    "sh",
]


def compare(
    dlight: Path, name: str, command: Command, read: Callable[[str], Results], folder: Path | None = None
) -> Check:
    """A shell starts the command, so that a program which the agent cannot enter gets what it can."""
    experiment = Path("suite.dlight").resolve()
    record: Command = [dlight, "record", "-q", "-o", experiment, "-i", INSTRUMENTS]

    def results(*recorder: str | Path) -> Results:
        words = [*LOOPBACK_ONLY, *recorder, "sh", "-c", '"$@"; echo "status $?"', "sh", *command]
        done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        output = done.stdout.decode(errors="replace")
        return read(output) | {"exit status": output.rsplit("status ", 1)[-1].strip()}

    plain, recorded = results(), results(*record, "--set", "calls.libraries=*", "--")
    differences = {
        test: (plain.get(test), recorded.get(test))
        for test in plain.keys() | recorded.keys()
        if plain.get(test) != recorded.get(test)
    }
    report = subprocess.check_output([dlight, "report", "overview", experiment, "--format", "json"])
    overview = json.loads(report)
    is_whole = overview["complete"] and overview["metrics"]["cpu"] > 0
    seen = f"{name}: {len(plain) - 1} results, {overview['lost']} events lost"
    if differences or not is_whole:
        seen += f"; plain and recorded: {differences}; {overview['warnings']}"
    return len(plain) > 1 and is_whole and not differences, seen


def cpython(dlight: Path, is_quick: bool) -> Iterator[Check]:
    def read(_: str) -> Results:
        cases = ElementTree.parse("results.xml").iter("testcase")
        endings = ("failure", "error", "skipped")
        found = {case.attrib["name"]: [part.tag for part in case if part.tag in endings] for case in cases}
        Path("results.xml").unlink()
        return {name: " ".join(tags) or "ok" for name, tags in found.items()}

    modules = ["signal", "threading", "subprocess", "os", "io", "select", "socket"]
    for module in ["os", "fileio", "threadsignals"] if is_quick else modules:
        test: Command = ["/usr/bin/python3", "-B", "-m", "test", "--junit-xml", Path("results.xml").resolve()]
        # On a kernel without UDP-Lite, these hang.
        yield compare(dlight, f"test_{module}", [*test, "--ignore", "*UDPLITE*", f"test_{module}"], read)


def ripgrep(dlight: Path, _: bool) -> Iterator[Check]:
    folder = provision.ripgrep().parents[2]
    build = ["cargo", "test", "--no-run", "--locked", "--target-dir", "target", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(build, cwd=folder).splitlines())
    for test in (one for one in messages if one.get("executable") and one["profile"]["test"]):
        yield compare(
            dlight,
            test["target"]["name"],
            [test["executable"]],
            lambda output: dict(re.findall(r"^test (\S+) \.\.\. (\w+)", output, re.MULTILINE)),
            folder,
        )


def go(dlight: Path, is_quick: bool) -> Iterator[Check]:
    def read(output: str) -> Results:
        return {name: ending for ending, name in re.findall(r"--- (PASS|FAIL|SKIP): (\S+)", output)}

    sources = Path(subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()) / "src"
    for package in ["bufio"] if is_quick else ["bufio", "sync", "os/exec", "os/signal", "net/http/httptest"]:
        program = Path("package.test").resolve()
        subprocess.run(["go", "test", "-c", "-vet=off", "-o", program, package], check=True)
        yield compare(dlight, package, [program, "-test.v", "-test.short"], read, sources / package)


def java(dlight: Path, _: bool) -> Iterator[Check]:
    """Each JDK's javac compiles that JDK's own XML library, and has to write the same classes."""

    def read(_: str) -> Results:
        files = {
            str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in Path("out").rglob("*.class")
        }
        shutil.rmtree("out", ignore_errors=True)
        return files

    for home in map(Path, os.environ["DLIGHT_TEST_JDKS"].split(":")):
        shutil.rmtree("java.xml", ignore_errors=True)
        with zipfile.ZipFile(home / "lib" / "src.zip") as archive:
            names = [name for name in archive.namelist() if name.startswith("java.xml/")]
            archive.extractall(members=names)
        Path("sources").write_text("\n".join(name for name in names if re.search(r"(?<!-info)\.java$", name)))
        options = ["-nowarn", "--patch-module", "java.xml=java.xml", "-d", "out", "@sources"]
        version = re.findall(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[0]
        yield compare(dlight, f"javac {version}", [home / "bin" / "javac", *options], read)


SUITES: dict[str, Callable[[Path, bool], Iterator[Check]]] = {
    "cpython": cpython,
    "ripgrep": ripgrep,
    "go": go,
    "java": java,
}
