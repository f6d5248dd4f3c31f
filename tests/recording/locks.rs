//! The `locks` instrument traces each wait, with its lock.

use crate::sandbox::{Sandbox, Way, eventually};

#[test]
fn each_kind_of_lock_is_counted_once_named_and_timed() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("contention.c", "");
    sandbox.record("-i locks", "./contention");
    sandbox.assert_exact(&["lock-waits"]);
    // `pthread_join` waits on a futex too, so only the waiting threads are held to their types.
    let types = sandbox.rows("groups --by type --focus wait_for_one");
    sandbox.assert_claims(&["lock-time"], |place, truth, recorded| {
        let of_type = place.strip_prefix("type=").map(|name| types.with("type", name).sum("lock-time.total"));
        (of_type.unwrap_or(recorded) - truth).abs() <= truth / 10
    });
}

#[test]
fn rusts_locks_are_timed_on_their_lines() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("std_waiting.rs", "");
    sandbox.record("-i locks", "./std_waiting");
    sandbox.assert_waits(&["lock-time"]);
}

#[test]
fn a_deadlock_shows_while_it_is_being_recorded() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("contention.c", "");
    let line = &sandbox.marked("contention.c", "deadlock")[0];
    let recorder = sandbox.start_recording("-i locks,waits -- ./contention deadlock");
    eventually("both instruments show two seconds of it", || {
        let mut costs = sandbox.costs();
        ["lock-time", "lock"].iter().all(|metric| costs.total(metric, line) > 2_000_000_000).then_some(())
    });
    let mut costs = sandbox.costs();
    assert_eq!([line, "lock=mutex", "lock=guard"].map(|place| costs.total("lock-waits", place)), [2, 1, 1]);

    sandbox.control("stop");
    assert_eq!(sandbox.finish_whole(recorder).status, 128 + 15);
}
