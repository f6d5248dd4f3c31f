//! A recorded program behaves as it does unrecorded, and recording needs nothing that a user may lack.

use std::os::unix::fs::chown;

use serde_json::Value;

use crate::recording::number;
use crate::sandbox::{NOBODY, Sandbox, UNPRIVILEGED, Way};

const ALL_INSTRUMENTS: &str = "-i clock,waits,io,heap,locks";

#[test]
fn no_wait_is_interrupted_and_a_large_fork_gets_through() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("interruptions.c", "");
        let outcome = sandbox.record("--rate 10000", "./interruptions");
        assert_eq!(outcome.stdout, "0 waits were interrupted\nforked\n");
        assert!(sandbox.costs().total("cpu", "work_and_wait") > 0);
    }
}

#[test]
fn a_program_that_takes_over_signals_and_descriptors_sees_no_profiler_and_is_still_sampled() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("host.c", "");
        assert_eq!(sandbox.record_unnoticed("", "./host").status, 0);
        sandbox.assert_cpu();
    }
}

#[test]
fn a_program_inherits_the_preload_signals_and_descriptors_that_the_recorder_was_given() {
    let mut sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("host.c", "");
    sandbox.build_as("preload.so", "preload.c", "-shared -fPIC");
    let script =
        "trap '' HUP PROF; ulimit -Sn 256; exec 7</dev/null; export LD_PRELOAD=./preload.so; exec \"$@\"";
    sandbox.launcher = ["sh", "-c", script, "sh"].map(str::to_owned).into();
    for command in ["./host child", "env ./host child"] {
        let seen = sandbox.record_unnoticed("", command).stdout;
        assert!(
            ["256 files; nice 1234", "descriptor 7", "signal 27 ignored"]
                .iter()
                .all(|part| seen.contains(part))
        );
    }
}

#[test]
fn tracing_is_no_more_visible_than_sampling() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("host.c", "");
    assert_eq!(sandbox.record_unnoticed(ALL_INSTRUMENTS, "./host").status, 0);
}

#[test]
fn cancellation_exceptions_and_jumps_pass_through_hooks() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("unwinding.cpp", "");
    let outcome = sandbox.record_unnoticed(ALL_INSTRUMENTS, "./unwinding");
    assert_eq!((outcome.status, outcome.stdout.matches("unwound from").count()), (0, 8));
    sandbox.assert_exact(&["write-bytes", "alloc-bytes"]);
}

#[test]
fn a_program_built_with_address_sanitizer_runs_and_is_sampled() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("worker.c", "-fsanitize=address");
    for command in ["./worker 600", "env ./worker 600"] {
        assert_eq!(sandbox.record_unnoticed("", command).status, 0);
        sandbox.assert_claims(&["cpu"], |_, truth, recorded| recorded >= truth * 95 / 100);
    }
}

#[test]
fn children_that_the_agent_cannot_enter_run_as_usual_and_are_named() {
    let sandbox = Sandbox::new(Way::CurrentUser);
    sandbox.build_as("narrow", "portable.c", "-m32");
    sandbox.build_as("setuid", "portable.c", "");
    sandbox.prepare("musl-gcc -o on-musl portable.c");
    // Only root can give a file away; for others the bit changes nothing.
    _ = chown(sandbox.path("setuid"), Some(NOBODY), None);
    sandbox.set_mode("setuid", 0o4755);
    assert_eq!(sandbox.record_unnoticed("", "sh -ec './narrow; ./on-musl; ./setuid; true'").status, 0);
    ["narrow", "on-musl", "setuid"].iter().for_each(|name| assert_has_cpu(&sandbox, name, 200));
}

#[test]
fn go_programs_run_as_usual_and_are_named_with_their_cpu_time() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.copy_source("gopher.go");
    sandbox.copy_source("gopher_cgo.go");
    sandbox.prepare("CGO_ENABLED=0 go build -o pure-go gopher.go");
    sandbox.prepare("CGO_ENABLED=1 CC=gcc go build -o with-cgo gopher.go gopher_cgo.go");
    let outcome = sandbox.record_unnoticed("", "sh -ec './pure-go; ./with-cgo; true'");
    assert_eq!(outcome.stdout, "40000\n40000\n");
    ["pure-go", "with-cgo"].iter().for_each(|name| assert_has_cpu(&sandbox, name, 300));
}

#[test]
fn recording_needs_no_locked_memory_and_no_writable_home_or_temporary_folder() {
    for way in UNPRIVILEGED {
        let mut sandbox = Sandbox::new(way);
        sandbox.build("worker.c", "");
        ["home", "tmp"].iter().for_each(|folder| sandbox.set_mode(folder, 0o555));
        sandbox.launcher.extend(["prlimit".to_owned(), "--memlock=0".to_owned()]);
        sandbox.record("", "./worker 500");
        sandbox.assert_cpu();
    }
}

#[test]
fn recording_needs_no_folder_that_it_can_both_write_and_execute_in() {
    let mut sandbox = Sandbox::new(Way::CurrentUser);
    sandbox.build("worker.c", "");
    // The sandbox is itself in one of these folders, so it gets a mount of its own first.
    sandbox.isolate(
        r#"mount --bind "$PWD" "$PWD"
        for folder in "$HOME" "$TMPDIR" /tmp /var/tmp /dev/shm; do
            mount --rbind "$folder" "$folder"
            mount -o remount,bind,noexec "$folder"
        done
        cd "$PWD""#,
    );
    sandbox.record("", "env ./worker 500");
    sandbox.assert_cpu();
}

/// The process worked until it had used this many milliseconds. Unless its code was sampled, a warning names it.
#[track_caller]
fn assert_has_cpu(sandbox: &Sandbox, process: &str, ms: i64) {
    let recorded = sandbox.costs().total("cpu", &format!("process={process}")) / 1_000_000;
    assert!((ms * 95 / 100..ms * 3 / 2).contains(&recorded), "{process} has {recorded} ms, not {ms}");
    let is_its_own = |row: &Value| row["module"].as_str().is_some_and(|module| module.ends_with(process));
    if !sandbox
        .rows("functions --mode expert")
        .0
        .iter()
        .any(|row| is_its_own(row) && number(row, "cpu.self") > 0)
    {
        sandbox.assert_warns_of(process);
    }
}
