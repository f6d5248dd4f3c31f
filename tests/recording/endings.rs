//! However a recording ends, what came before is in the file, and the overview says what happened.

use crate::recording::{EXPERIMENT, record_line};
use crate::sandbox::{Sandbox, UNPRIVILEGED, Way, eventually};

#[test]
fn a_target_that_crashes_or_is_killed_keeps_its_status_and_its_samples() {
    let endings = [("fault", 11), ("overflow", 11), ("abort", 6), ("kill", 9), ("profile-signal", 27)];
    for way in UNPRIVILEGED {
        let sandbox = with_endings(way);
        for (ending, signal) in endings {
            assert_eq!(
                sandbox.record_unnoticed("-i clock", &format!("./endings {ending}")).status,
                128 + signal
            );
            sandbox.assert_warns_of(&format!("signal {signal}"));
            sandbox.assert_has_its_cpu("work");
        }
        assert_eq!(sandbox.record_unnoticed("-i clock", "./endings _exit").status, 7);
        sandbox.assert_has_its_cpu("work");
    }
}

#[test]
fn when_the_recorder_is_killed_the_target_runs_on_and_the_file_opens() {
    for instruments in ["-i clock", "-i clock,heap,io"] {
        let sandbox = with_endings(Way::OrdinaryUser);
        let recorder = sandbox.start(&record_line(instruments, "./endings outlive"));
        recorder.await_ready();
        recorder.kill();
        recorder.resume();
        eventually("the target ends", || sandbox.path("outlived").exists().then_some(()));
        assert_eq!(sandbox.read("stderr"), "");
        assert_eq!(sandbox.overview()["complete"], false);
        sandbox.assert_warns_of("recorder");
        sandbox.assert_has_its_cpu("work");
    }
}

#[test]
fn when_the_disk_fills_the_target_runs_on_and_the_file_opens() {
    let mut sandbox = with_endings(Way::CurrentUser);
    sandbox.build("allocations.c", "-fno-builtin");
    sandbox.isolate("mount -t tmpfs -o size=1m none data");
    sandbox.write(
        "target",
        "./endings return; sleep 1; cat /dev/zero >data/filler 2>&-; ./allocations; echo done",
    );
    let record = "./dlight record -o data/full.dlight -i clock,heap -- sh target";
    let outcome = sandbox.run(&format!("sh -c '{record}; echo $?; cp data/full.dlight {EXPERIMENT}'"));
    assert_eq!(outcome.stdout, "done\n125\n", "{}", outcome.stderr);
    assert!(outcome.stderr.contains("No space left on device"), "{}", outcome.stderr);
    assert_eq!(sandbox.overview()["complete"], false);
    sandbox.assert_has_its_cpu("work");
}

#[test]
fn input_from_a_terminal_reaches_the_target_and_ctrl_c_leaves_a_whole_experiment() {
    let sandbox = with_endings(Way::OrdinaryUser);
    // Without -q, so that the progress line shares the terminal.
    let record = format!("./dlight record -o {EXPERIMENT} -- ./endings terminal");
    let mut terminal = sandbox.start(&format!("script -qefc 'exec {record}' /dev/null"));
    terminal.type_in("a line\n");
    terminal.await_ready();
    terminal.type_in("\x03");
    let outcome = terminal.finish();
    assert!(outcome.status == 130 && outcome.stdout.contains("heard a line"), "{outcome:#?}");
    assert_eq!(sandbox.overview()["complete"], true);
    sandbox.assert_has_its_cpu("work");
}

#[test]
fn a_target_that_scribbles_on_the_ring_cannot_crash_the_recorder() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("scribbler.c", "-fno-builtin");
    for arguments in ["1", "2", "3 and-the-positions"] {
        let outcome = sandbox
            .run(&record_line("-i clock,waits,io,heap,locks,calls", &format!("./scribbler {arguments}")));
        assert_eq!((outcome.status, &*outcome.stdout), (0, "done\n"), "{outcome:#?}");
        assert_eq!(sandbox.overview()["complete"], true);
    }
}

fn with_endings(way: Way) -> Sandbox {
    let sandbox = Sandbox::new(way);
    sandbox.build("endings.c", "");
    sandbox
}
