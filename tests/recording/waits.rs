//! The `waits` instrument puts each wait in the right state, on the right line.

use crate::sandbox::{Sandbox, Way};

#[test]
fn sleeps_locks_and_pipes_are_timed_in_optimised_c() {
    assert_c_waits(Way::WithoutPerf, "");
}

#[test]
fn sleeps_locks_and_pipes_are_timed_in_unoptimised_c() {
    assert_c_waits(Way::OrdinaryUser, "-O0");
}

fn assert_c_waits(way: Way, flags: &str) {
    let sandbox = Sandbox::new(way);
    sandbox.build("waiting.c", flags);
    sandbox.record("", "./waiting");
    sandbox.assert_waits(&["sleep", "lock", "io-wait", "wall"]);
}

#[test]
fn sleeps_locks_and_pipes_are_timed_in_rust() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("std_waiting.rs", "");
    sandbox.record("-i waits", "./std_waiting");
    sandbox.assert_waits(&["sleep", "lock", "io-wait"]);
}

#[test]
fn threads_that_share_a_cpu_wait_for_it_as_long_as_the_kernel_says() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("crowded.c", "");
    sandbox.record("", "./crowded");
    sandbox.assert_waits(&["cpu-wait"]);
}
