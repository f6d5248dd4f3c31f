//! Work done while paused is absent, and a snapshot marks off a stage.

use rustix::process::{Pid, Signal, kill_process};

use crate::claims::TOTAL;
use crate::recording::EXPERIMENT;
use crate::sandbox::{REPOSITORY, Sandbox, Way};

const STAGES: [&str; 3] = ["first", "second", "third"];

#[test]
fn pausing_by_command_leaves_a_stage_out_under_either_engine() {
    let sandbox = with_stages();
    for engine in ["agent", "kernel"] {
        record_stages(&sandbox, &format!("--engine {engine}"), |step, _| {
            sandbox.control(["pause", "resume"][step])
        });
        assert_stages(&sandbox, ["first", "third"]);
    }
}

#[test]
fn a_recording_can_start_paused() {
    let sandbox = with_stages();
    record_stages(&sandbox, "--paused", |step, _| sandbox.control(["resume", "pause"][step]));
    assert_stages(&sandbox, ["second"]);
}

#[test]
fn the_pause_signal_works_on_the_recorder_and_the_target_and_reaches_no_handler() {
    let sandbox = with_stages();
    record_stages(&sandbox, "--pause-signal USR1", |step, pids| {
        kill_process(pids[step], Signal::USR1).unwrap()
    });
    assert_stages(&sandbox, ["first", "third"]);
}

#[test]
fn each_snapshot_holds_its_own_stage() {
    let sandbox = with_stages();
    record_stages(&sandbox, "--snapshot-signal USR2", |step, [_, target]| match step {
        0 => sandbox.control("snapshot"),
        _ => kill_process(target, Signal::USR2).unwrap(),
    });
    for (snapshot, stage) in [(1, "first"), (2, "second")] {
        let functions = sandbox.rows(&format!("functions --snapshot {snapshot}"));
        let expected =
            STAGES.map(|other| if other == stage { sandbox.costs().total("cpu", stage) } else { 0 });
        assert_eq!(STAGES.map(|stage| functions.with("function", stage).sum("cpu.total")), expected);
    }
    assert_stages(&sandbox, STAGES);
}

#[test]
fn a_duration_bounds_the_data_and_the_target_runs_on() {
    let sandbox = with_stages();
    assert_eq!(sandbox.record("--duration 0.5-1.6", "./stages time").stdout, "0 signals\n");
    assert_stages(&sandbox, ["second"]);
}

#[test]
fn a_c_or_rust_program_can_pause_and_mark_its_own_recording_and_runs_as_well_without_one() {
    let sandbox = with_stages();
    let library = format!("{REPOSITORY}/server/api/src/lib.rs");
    sandbox.prepare(&format!("rustc --edition 2024 --crate-type lib --crate-name dlight_api '{library}'"));
    sandbox.build("api_stages.rs", "--extern dlight_api=libdlight_api.rlib");
    for command in ["./stages itself", "./api_stages"] {
        assert_eq!(sandbox.record_unnoticed("", command).status, 0);
        assert_stages(&sandbox, ["first", "third"]);
        let overview = sandbox.overview();
        assert!(overview["marks"].to_string().contains("warmed up"), "{overview:#}");
    }
}

#[test]
fn a_targets_saved_options_hold_unless_the_command_line_overrides_them() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let save = |options: &str| {
        sandbox.write("dlight.toml", format!("[targets.quick]\nprogram = 'true'\noptions = {options}"))
    };
    let record = format!("./dlight record -q -o {EXPERIMENT} --target quick");
    save("['--repeat', '3']");
    for (options, runs) in [("", 3), ("--repeat 2", 2)] {
        assert_eq!(sandbox.run(&format!("{record} {options}")).status, 0);
        assert_eq!(sandbox.overview()["runs"], runs);
    }
    for word in ["--repaet", "stray"] {
        save(&format!("['{word}']"));
        sandbox.assert_refused(&record, 125, &["dlight.toml", word]);
    }
}

fn with_stages() -> Sandbox {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("stages.c", &format!("-I'{REPOSITORY}/server/api/include'"));
    sandbox
}

/// Calls `between` after each of the first two stages, with the pids of the recorder and the target.
#[track_caller]
fn record_stages(sandbox: &Sandbox, options: &str, between: impl Fn(usize, [Pid; 2])) {
    let recorder = sandbox.start_recording(&format!("{options} -- ./stages test"));
    for step in 0..2 {
        between(step, [recorder.pid(), recorder.await_ready()]);
        recorder.resume();
    }
    let outcome = sandbox.finish_whole(recorder);
    assert_eq!((outcome.status, &*outcome.stdout), (0, "0 signals\n"), "{}", outcome.stderr);
}

/// These have all their time, the others none, and theirs has not gone to some other row.
#[track_caller]
fn assert_stages<const N: usize>(sandbox: &Sandbox, present: [&str; N]) {
    let mut costs = sandbox.costs();
    for stage in STAGES {
        match present.contains(&stage) {
            true => sandbox.assert_has_its_cpu(stage),
            false => assert_eq!(costs.total("cpu", stage), 0, "{stage}"),
        }
    }
    let (claims, total) = (sandbox.claims("cpu"), costs.total("cpu", TOTAL));
    let truth: i64 = present.iter().map(|&stage| claims[stage]).sum();
    assert!(total <= truth + truth / 10, "{total} in all, for {truth} of work");
}
