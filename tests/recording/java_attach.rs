//! A JVM that is running already gets Java stacks, and is left as it was.

use std::fs;

use crate::java::{compile, java, jdks, line, within_reach};
use crate::recording::EXPERIMENT;
use crate::sandbox::{Running, Sandbox, Way, eventually};

#[test]
fn each_jdk_is_attached_to_twice_by_its_own_user_and_left_unharmed() {
    for (jdk, way) in jdks().into_iter().zip([Way::OrdinaryUser, Way::WithoutPerf].into_iter().cycle()) {
        let sandbox = Sandbox::new(way);
        let mut server = serve(&sandbox, &jdk, "");
        for _ in 0..2 {
            record_a_batch(&sandbox, &mut server);
            assert_has_java_stacks(&sandbox);
            await_departure(&server);
        }
        assert_ends_well(server);
    }
}

#[test]
fn a_jvm_whose_recorder_is_killed_is_left_unharmed_and_takes_one_recorder_at_a_time() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let mut server = serve(&sandbox, &jdks()[0], "-Xrs");
    let recorder = sandbox.start_recording(&format!("--pid {}", server.pid()));
    let second =
        sandbox.run_beside(&format!("./dlight record -o second --duration 0.1 --pid {}", server.pid()));
    assert!(second.status == 0 && second.stderr.contains("another dlight"), "{second:#?}");
    server.type_in("b");
    recorder.kill();
    server.await_ready();
    await_departure(&server);
    record_a_batch(&sandbox, &mut server);
    assert_has_java_stacks(&sandbox);
    assert_ends_well(server);
}

#[test]
fn a_jvm_that_takes_no_agent_is_not_signalled_and_gets_native_frames_with_the_reason() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let jdk = jdks().pop().unwrap();
    sandbox.write("flags", "+DisableAttachMechanism\n");
    // SIGQUIT would kill the first, and make the second print its threads.
    for (options, reason) in [
        ("-Xrs -XX:-UsePerfData -XX:Flags=flags", "does not listen"),
        ("-XX:+DisableAttachMechanism", "DisableAttachMechanism"),
        ("-XX:-EnableDynamicAgentLoading", "EnableDynamicAgentLoading"),
    ] {
        let server = serve(&sandbox, &jdk, options);
        let command = format!("./dlight record -o {EXPERIMENT} --duration 0.1 --pid {}", server.pid());
        assert_eq!(sandbox.run(&command).status, 0);
        sandbox.assert_warns_of(reason);
        assert!(!sandbox.overview()["warnings"].to_string().contains("-g"));
        assert_ends_well(server);
    }
}

fn serve<'a>(sandbox: &'a Sandbox, jdk: &str, options: &str) -> Running<'a> {
    if !sandbox.path("target").exists() {
        compile(sandbox, "Serving Rough");
    }
    let server = sandbox.start_apart(&java(&within_reach(sandbox, jdk), options, "Serving"));
    server.await_ready();
    server
}

fn record_a_batch(sandbox: &Sandbox, server: &mut Running) {
    let recorder = sandbox.start_recording(&format!("--pid {}", server.pid()));
    server.type_in("b");
    server.await_ready();
    sandbox.control("stop");
    assert_eq!(sandbox.finish_whole(recorder).status, 0);
}

#[track_caller]
fn assert_has_java_stacks(sandbox: &Sandbox) {
    let mut costs = sandbox.costs();
    // A thread may run for a while before the agent finds it.
    sandbox.assert_claims(&["cpu"], |_, truth, recorded| (truth / 2..truth * 3 / 2).contains(&recorded));
    let both = costs.total("cpu", "demo.Serving.pooled") + costs.total("cpu", "demo.Serving.fresh");
    assert!(costs.total("cpu", &line(sandbox, "Serving", "spin")) > both * 3 / 4);
    assert!(costs.total("sleep", &line(sandbox, "Serving", "rest")) > 0, "{:#?}", sandbox.rows("lines").0);
    for name in ["main", "a pool's thread, named at length"] {
        assert_eq!(sandbox.rows("threads").with("name", name).0.len(), 1, "{name}");
    }
}

/// The agent's thread, its timers and the ring have gone.
fn await_departure(server: &Running) {
    let read = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", server.pid())).unwrap_or_default();
    eventually("the agent has left", || {
        let mut tasks = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
        let has_thread =
            tasks.any(|task| read(&format!("task/{}/comm", task.file_name().display())) == "dlight\n");
        (!has_thread && read("timers").is_empty() && !read("maps").contains("dlight-ring")).then_some(())
    });
}

#[track_caller]
fn assert_ends_well(mut server: Running) {
    server.type_in("q");
    let outcome = server.finish();
    assert_eq!((outcome.status, outcome.stdout.as_str()), (0, "done\n"), "{outcome:#?}");
}
