//! Recording a process that is already running, and leaving it as it was.

use std::fs;

use rustix::process::geteuid;

use crate::sandbox::{Running, Sandbox, Way};

#[test]
fn two_attaches_in_a_row_give_true_shares_of_old_and_new_threads_and_leave_no_trace() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let mut server = start_server(&sandbox);
    let before = condition(&server);
    for _ in 0..2 {
        record_a_batch(&sandbox, &mut server, "");
        sandbox.assert_cpu();
        sandbox.assert_waits(&["sleep"]);
        assert_eq!(condition(&server), before);
    }
    assert_ends_well(server);
}

#[test]
fn with_perf_events_refused_an_attach_still_gives_waits() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    let mut server = start_server(&sandbox);
    record_a_batch(&sandbox, &mut server, "");
    sandbox.assert_waits(&["sleep"]);
    sandbox.assert_warns_of("perf");
    assert_ends_well(server);
}

#[test]
fn an_attach_traces_io_where_tracepoints_are_permitted() {
    let sandbox = Sandbox::new(Way::CurrentUser);
    let mut server = start_server(&sandbox);
    if geteuid().is_root() {
        record_a_batch(&sandbox, &mut server, "-i io");
        for place in
            [&sandbox.marked("server.c", "log")[0], &format!("path={}", sandbox.path("server.log").display())]
        {
            assert_eq!(sandbox.costs().total("write-bytes", place), 7, "{place}");
        }
    } else {
        sandbox.assert_refused(&format!("./dlight record -i io --pid {}", server.pid()), 125, &["io"]);
    }
    assert_ends_well(server);
}

#[test]
fn a_process_that_is_gone_or_out_of_reach_is_refused_and_untouched() {
    let (owner, stranger) = (Sandbox::new(Way::CurrentUser), Sandbox::new(Way::OrdinaryUser));
    owner.build("server.c", "");
    // Unless the tests run as root, the two are one user; a program that cannot be read is closed even to that.
    owner.set_mode("server", 0o111);
    let server = owner.start_apart("./server");
    server.await_ready();
    let zombie = stranger.start_apart("sleep 100");
    zombie.kill();
    // No kernel gives out a pid this high.
    for pid in [server.pid().to_string(), zombie.pid().to_string(), "4194305".to_owned()] {
        stranger.assert_refused(&format!("./dlight record --pid {pid}"), 125, &[&pid]);
    }
    assert_ends_well(server);
}

fn start_server(sandbox: &Sandbox) -> Running<'_> {
    sandbox.build("server.c", "");
    let server = sandbox.start_apart("./server");
    server.await_ready();
    server
}

#[track_caller]
fn record_a_batch(sandbox: &Sandbox, server: &mut Running, options: &str) {
    let recorder = sandbox.start_recording(&format!("{options} --pid {}", server.pid()));
    server.type_in("b");
    server.await_ready();
    sandbox.control("stop");
    assert_eq!(sandbox.finish_whole(recorder).status, 0);
}

/// Its tracer, signals and descriptors.
fn condition(server: &Running) -> (Vec<String>, usize) {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let keys = ["TracerPid", "Threads", "SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt"];
    let lines = status.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
    (lines.map(str::to_owned).collect(), fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count())
}

#[track_caller]
fn assert_ends_well(mut server: Running) {
    server.type_in("q");
    let outcome = server.finish();
    assert_eq!(outcome.status, 0, "{outcome:#?}");
}
