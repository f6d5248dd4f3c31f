"""Installs the peers and builds the workloads, each once, below target/bench."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / "target" / "bench"
WORKLOADS = Path(__file__).resolve().parent / "workloads"

DEBIAN_PACKAGES = [
    "binutils",
    "build-essential",
    "heaptrack",
    "iproute2",
    "libc6-dbg",
    "linux-perf",
    "openjdk-17-jdk-headless",
    "openjdk-17-source",
    "python3",
    "strace",
    "uftrace",
    "valgrind",
]
JDK = Path("/usr/lib/jvm/java-17-openjdk-amd64")
RIPGREP = ("ripgrep", "14.1.1")
SQLITE = ("libsqlite3-sys", "0.41.0")
SAMPLY = "samply=0.13.1"


def install_debian_packages() -> None:
    def is_installed(package: str) -> bool:
        query = ["dpkg-query", "-W", "-f", "${db:Status-Status}", package]
        return subprocess.run(query, capture_output=True).stdout.startswith(b"installed")

    if missing := [package for package in DEBIAN_PACKAGES if not is_installed(package)]:
        sudo = ["sudo"] if os.geteuid() else []
        _step(*sudo, "apt-get", "update", "-qq")
        _step(*sudo, "apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing)


def dlight() -> Path:
    return _built("release", "--bin", "dlight") / "dlight"


@cache
def scale() -> Path:
    """Writes a synthetic experiment, and times the queries on it."""
    return _built("release", "--example", "scale") / "examples" / "scale"


@cache
def dlight_with_debug_information() -> Path:
    settings = ['inherits="release"', "debug=2", "lto=false"]
    options = [word for setting in settings for word in ("--config", f"profile.debuggable.{setting}")]
    return _built("debuggable", "--bin", "dlight", *options) / "dlight"


def _built(profile: str, *options: str) -> Path:
    _step("cargo", "build", "--workspace", "--profile", profile, "--locked", *options)
    metadata = subprocess.check_output(["cargo", "metadata", "--format-version=1", "--no-deps"], cwd=ROOT)
    return Path(json.loads(metadata)["target_directory"]) / profile


def samply() -> Path:
    prefix = HOME / "samply"
    if not (prefix / "bin" / "samply").exists():
        _step(
            "micromamba",
            "create",
            "-y",
            "-q",
            "-p",
            prefix,
            "--override-channels",
            "-c",
            "conda-forge",
            SAMPLY,
        )
    return prefix / "bin" / "samply"


@cache
def java_classes() -> Path:
    _step("javac", "-d", HOME / "java", WORKLOADS / "Words.java")
    return HOME / "java"


def ripgrep() -> Path:
    """A release build with full debug information. Its sources are in target/bench/ripgrep."""
    folder = HOME / "ripgrep"
    program = folder / "target" / "release" / "rg"
    if not program.exists():
        shutil.copytree(_crate(*RIPGREP), folder, dirs_exist_ok=True)
        with (folder / "Cargo.toml").open("a") as manifest:
            manifest.write("\n[workspace]\n")
        options = ["--target-dir", "target", "--config", "profile.release.debug=true"]
        _step("cargo", "build", "--release", "--locked", "-j1", *options, folder=folder)
    return program


def sqlite() -> Path:
    """Its sources are in target/bench/sqlite."""
    folder = HOME / "sqlite"
    if not (folder / "sqlite3.o").exists():
        shutil.copytree(_crate(*SQLITE) / "sqlite3", folder, dirs_exist_ok=True)
        _step("gcc", "-O2", "-g", "-c", "sqlite3.c", folder=folder)
    return _compile("sqlite", folder, "-I.", "sqlite3.o", "-lm")


@cache
def program(name: str) -> Path:
    return _compile(name, HOME / "programs")


def _compile(name: str, folder: Path, *options: str) -> Path:
    source, output = WORKLOADS / f"{name}.c", folder / name
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        folder.mkdir(parents=True, exist_ok=True)
        _step("gcc", "-O2", "-g", "-Wall", "-pthread", source, "-o", output, *options, folder=folder)
    return output


def _crate(name: str, version: str) -> Path:
    """`cargo info` unpacks the crate as it reads it."""
    subprocess.run(
        ["cargo", "info", "-q", f"{name}@{version}"], cwd="/", stdout=subprocess.DEVNULL, check=True
    )
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(cargo_home.glob(f"registry/src/*/{name}-{version}"))


def _step(*command: str | Path, folder: Path = ROOT) -> None:
    print("==", *command, file=sys.stderr)
    subprocess.run(["nice", *command], cwd=folder, stdout=sys.stderr, check=True)
