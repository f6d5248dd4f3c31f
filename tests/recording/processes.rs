//! Every thread, descendant and library is recorded under its own name.

use std::fs;

use crate::claims::{TOTAL, is_within_a_twentieth};
use crate::recording::record_line;
use crate::sandbox::{Sandbox, UNPRIVILEGED, Way};

#[test]
fn each_way_of_starting_a_process_is_followed_and_a_daemon_is_waited_for() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("family.c", "");
        sandbox.build("worker.c", "");
        let names = ["vforked", "spawned", "bare", "scripted", "piped", "daemon", "successor"];
        sandbox.prepare(&names.map(|name| format!("cp worker {name}; ")).concat());
        sandbox.write("script", "#!/bin/sh\n./scripted 150 | cat\n");
        sandbox.set_mode("script", 0o755);
        sandbox.record("-i clock", "./family");
        assert!(sandbox.claims("cpu").contains_key("process=daemon"), "the recorder did not wait");
        // Each worker's total includes that of some others.
        sandbox.restate(|place| (place != TOTAL).then_some(place));
        sandbox.assert_cpu();
    }
}

#[test]
fn thousands_of_short_processes_are_each_named_and_add_up_to_the_kernels_account() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("spawner.c", "");
        sandbox.record("-i clock", "./spawner 2000 /bin/true");
        assert_eq!(sandbox.rows("processes").with("name", "true").0.len(), 2000);
        assert_total_is_the_kernels(&sandbox);
    }
}

#[test]
fn threads_that_live_under_a_millisecond_add_up_to_the_kernels_account() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("short_threads.c", "");
        sandbox.record("-i clock", "./short_threads 3000 8 500");
        assert_total_is_the_kernels(&sandbox);
        let mut costs = sandbox.costs();
        let (work, total) = (costs.total("cpu", "work"), costs.total("cpu", TOTAL));
        assert!(work > total / 2, "their own function has only {work} of {total}");
    }
}

#[test]
fn tens_of_thousands_of_threads_are_told_apart_with_thousands_alive_together() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("short_threads.c", "");
    sandbox.record("", "./short_threads 32768 8192 0");
    assert_eq!(sandbox.rows("threads").0.len(), 32768 + 1);
    assert_total_is_the_kernels(&sandbox);
}

#[test]
fn without_perf_events_a_static_child_is_named_with_its_cpu_time_and_a_warning() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build_as("unlinked", "worker.c", "-static");
    sandbox.record("-i clock", "sh -c './unlinked 400; exit $?'");
    [TOTAL, "process=unlinked"].iter().for_each(|place| sandbox.assert_has_its_cpu(place));
    sandbox.assert_warns_of("unlinked");
}

#[test]
fn a_sample_belongs_to_the_library_that_had_its_address_at_the_time() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("plugins.c", "");
        for name in ["one", "two"] {
            sandbox.build_as(&format!("lib{name}.so"), "worker.c", &format!("-shared -fPIC -DWORK={name}"));
        }
        sandbox.record("-i clock", "./plugins");
        sandbox.assert_cpu();
    }
}

#[test]
fn rebuilding_or_deleting_the_program_changes_nothing() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("worker.c", "");
    sandbox.build_as("rebuilt", "worker.c", "-O0 -DWORK=impostor");
    let recorder = sandbox.start(&record_line("-i clock", "./worker 500 wait"));
    recorder.await_ready();
    fs::rename(sandbox.path("rebuilt"), sandbox.path("worker")).unwrap();
    recorder.resume();
    assert_eq!(recorder.finish().status, 0);
    sandbox.assert_cpu();

    let source = format!("source --file {}", sandbox.path("worker.c").display());
    let views = || ["functions --mode expert", "lines", &source].map(|view| sandbox.rows(view).0);
    let before = views();
    sandbox.prepare("rm -r worker worker.c truth.h home");
    assert_eq!(views(), before);
}

fn assert_total_is_the_kernels(sandbox: &Sandbox) {
    sandbox.assert_claims(&["cpu"], |_, truth, recorded| is_within_a_twentieth(recorded, truth));
}
