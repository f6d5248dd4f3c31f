//! Bad input gets a message that names its cause, and the documented status.

use std::fs;

use crate::claims::TOTAL;
use crate::recording::{EXPERIMENT, LEAVE_A_TRACE, record_line};
use crate::sandbox::{Sandbox, Way};

#[test]
fn a_command_that_cannot_run_has_the_status_that_a_shell_gives_it() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.write("plain-text", "");
    sandbox.write("orphan", "#!/no/such/interpreter\n");
    sandbox.set_mode("orphan", 0o755);
    for (command, status) in [
        ("./absent", 127),
        ("absent-from-path", 127),
        ("./orphan", 127),
        ("./plain-text", 126),
        ("./data", 126),
    ] {
        sandbox.assert_refused(&record_line("", command), status, &[command.trim_start_matches("./")]);
        assert!(!sandbox.path(EXPERIMENT).exists(), "{command} left an experiment");
    }
}

#[test]
fn an_output_that_cannot_be_written_or_is_not_an_experiment_stops_the_recording_before_it_starts() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.set_mode("data", 0o555);
    sandbox.write("thesis.txt", "years of work");
    for output in ["data/out.dlight", "thesis.txt/out.dlight", "thesis.txt", "home"] {
        let obstacle = output.trim_end_matches("/out.dlight");
        sandbox.assert_refused(&format!("./dlight record -o {output} -- {LEAVE_A_TRACE}"), 125, &[obstacle]);
    }
    assert_eq!(sandbox.read("thesis.txt"), "years of work");
}

#[test]
fn a_bad_instrument_or_setting_stops_the_recording_before_it_starts() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let heap = sandbox.run("./dlight dlets show heap").stdout;
    sandbox.write("dlets/typo.toml", heap.replace("size = \"size\"", "size = \"sise\""));
    let line = heap.lines().position(|line| line.contains("size = \"size\"")).unwrap() + 1;
    let place = format!("dlets/typo.toml:{line}:");
    for (options, parts) in [
        ("-i clock,haep", &["`haep`", "did you mean `heap`", "clock, waits, io, heap, locks"][..]),
        ("-i typo", &[&place, "unknown name `sise`"]),
        ("-i clock --set clock.speed=1", &["unknown option `speed`", "rate"]),
        ("-i clock --set waits.rate=1", &["`waits` is not among the chosen instruments"]),
        ("--rate 20001", &["20000"]),
    ] {
        sandbox.assert_refused(&record_line(options, LEAVE_A_TRACE), 125, parts);
    }
    sandbox.assert_refused("./dlight dlets check dlets/typo.toml", 2, &[&place, "did you mean `size`"]);
    let list = sandbox.run("./dlight dlets list");
    let names: Vec<_> = list.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!([names[0], names[names.len() - 1]], ["clock", "typo"]);
    let shipped = std::fs::read_dir(format!("{}/dlets", crate::sandbox::REPOSITORY)).unwrap();
    assert_eq!(names.len(), shipped.count() + 1, "{names:?}");
    assert!(list.status == 0 && list.stdout.contains(&place), "{list:#?}");
}

#[test]
fn a_foreign_or_newer_file_is_refused_and_a_cut_one_opens_as_far_as_it_goes() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("worker.c", "");
    sandbox.record("-i clock", "./worker 1200");
    let whole = fs::read(sandbox.path(EXPERIMENT)).unwrap();
    let mut newer = whole.clone();
    // The format's version follows the eight bytes that mark the file.
    newer[8] += 1;
    sandbox.write("newer.dlight", newer);
    sandbox.write("stub.dlight", &whole[..5]);
    sandbox.assert_refused("./dlight report functions newer.dlight", 2, &["newer.dlight", "format"]);
    for file in ["worker", "stub.dlight", "absent.dlight"] {
        sandbox.assert_refused(&format!("./dlight report functions {file}"), 2, &[file]);
    }

    let all = sandbox.costs().total("cpu", TOTAL);
    sandbox.write(EXPERIMENT, &whole[..whole.len() - 1]);
    assert_eq!(sandbox.overview()["complete"], false);
    sandbox.assert_warns_of("cut off");
    assert!((all / 2..=all).contains(&sandbox.costs().total("cpu", TOTAL)));
}

#[test]
fn a_program_without_debug_information_gets_function_costs_and_advice() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("worker.c", "-g0");
    sandbox.record("-i clock", "./worker 400");
    sandbox.assert_has_its_cpu("work");
    sandbox.assert_warns_of("-g");
}

#[test]
fn a_bad_range_pattern_signal_or_counter_stops_the_recording_before_it_starts() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    for (options, parts) in [
        ("--duration 2-2", &["--duration", "empty"][..]),
        ("--duration soon", &["--duration", "soon"]),
        ("--follow 'cc('", &["--follow", "cc("]),
        ("--pause-signal USR9", &["USR9", "USR1"]),
        ("--snapshot-signal KILL", &["KILL", "USR1"]),
        ("--pause-signal USR1 --snapshot-signal USR1", &["signal"]),
        ("--counter page-fault", &["page-fault", "task-clock"]),
    ] {
        sandbox.assert_refused(&record_line(options, LEAVE_A_TRACE), 125, parts);
    }
}
