//! What needs a privilege works with it, and without it is refused by the privilege's name.

use std::fs;
use std::path::PathBuf;

use rustix::process::geteuid;

use crate::claims::is_within_a_twentieth;
use crate::recording::{LEAVE_A_TRACE, record_line, text};
use crate::sandbox::{Sandbox, Way};

#[test]
fn kernel_frames_sit_above_the_programs_with_a_metric_of_their_own() {
    let Some(sandbox) = recorded_as_root("-i clock,kernel") else { return };
    sandbox.assert_cpu();
    sandbox.assert_claims(&["kernel-cpu"], |_, truth, recorded| is_within_a_twentieth(recorded, truth));
    let samples = sandbox.rows("events --mode expert --focus read_zeros").with("kind", "kernel").0;
    let reaches_the_kernel = |sample: &&_| {
        text(sample, "stack")
            .split_once("main;read_zeros;")
            .is_some_and(|(_, above)| above.contains("sys_read"))
    };
    assert!(samples.iter().filter(reaches_the_kernel).count() * 10 > samples.len() * 9, "{}", samples[0]);
}

#[test]
fn every_system_call_has_its_name_result_time_and_line() {
    let Some(sandbox) = recorded_as_root("-i syscalls") else { return };
    sandbox.assert_exact(&["syscalls"]);
    sandbox.assert_waits(&["syscall-time"]);
    assert_eq!(sandbox.costs().total("syscalls", &sandbox.marked("system_calls.c", "getppid")[0]), 5000);
    assert_eq!(sandbox.rows("events").with("syscall", "chdir").with("error", "ENOENT").0.len(), 1);
}

#[test]
fn a_missing_privilege_is_named_by_the_error_and_by_doctor() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    for options in ["-i kernel", "-i memory", "--counter task-clock", "--engine kernel -i clock"] {
        sandbox.assert_refused(&record_line(options, LEAVE_A_TRACE), 125, &["permit perf_event_open"]);
    }
    assert!(sandbox.run("./dlight doctor").stdout.contains("permit perf_event_open"));

    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let paranoia: i32 =
        fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap();
    if paranoia < 2 {
        sandbox.record("-i kernel", "true");
    } else {
        assert_names_a_privilege(&sandbox.assert_refused(
            &record_line("-i kernel", LEAVE_A_TRACE),
            125,
            &["kernel"],
        ));
        assert_names_a_privilege(&sandbox.run("./dlight doctor").stdout);
    }
}

/// The whole machine is only ever recorded through a cgroup that holds nothing but this test's programs.
#[test]
fn a_cgroup_gives_each_of_its_processes_and_no_other() {
    let sandbox = Sandbox::new(Way::CurrentUser);
    if !geteuid().is_root() {
        // Only root can count on making a cgroup, so others get no further than the refusal.
        sandbox.assert_refused("./dlight record --all --cgroup data/absent", 125, &[]);
        return;
    }
    sandbox.build("worker.c", "");
    sandbox.prepare("for name in one two outsider; do cp worker $name; done");
    let cgroup = Cgroup::new();
    let recorder = sandbox.start_recording(&format!("-i clock --all --cgroup {}", cgroup.0.display()));
    let inside = format!("echo $$ >{}/cgroup.procs; ./one 200; ./two 400", cgroup.0.display());
    assert_eq!(sandbox.start_apart(&format!("sh -ec '{inside}'")).finish().status, 0);
    assert_eq!(sandbox.start_apart("./outsider 100").finish().status, 0);
    sandbox.control("stop");
    assert_eq!(sandbox.finish_whole(recorder).status, 0);

    ["process=one", "process=two"].iter().for_each(|process| sandbox.assert_has_its_cpu(process));
    let processes = sandbox.rows("processes");
    assert!(
        processes.0.iter().all(|row| ["sh", "dash", "one", "two"].contains(&text(row, "name"))),
        "{:#?}",
        processes.0
    );
    let alone = sandbox.rows(&format!("functions --process {}", processes.with("name", "one").0[0]["pid"]));
    let truth = sandbox.claims("cpu")["process=one"];
    assert!(is_within_a_twentieth(alone.with("function", "work").sum("cpu.total"), truth));
}

/// For another user than root, checks that the recording is refused for want of a privilege instead.
fn recorded_as_root(options: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new(Way::CurrentUser);
    sandbox.build("system_calls.c", "");
    let trial = sandbox.run(&record_line(options, "true"));
    if trial.status == 125 && !geteuid().is_root() {
        assert_names_a_privilege(&trial.stderr);
        return None;
    }
    sandbox.record(options, "./system_calls");
    Some(sandbox)
}

#[track_caller]
fn assert_names_a_privilege(message: &str) {
    assert!(["CAP_PERFMON", "perf_event_paranoid"].iter().any(|name| message.contains(name)), "{message}");
}

/// A new, empty cgroup below the test's own, so that every limit on that still holds.
struct Cgroup(PathBuf);

impl Cgroup {
    fn new() -> Self {
        let [mounts, own] =
            ["mounts", "cgroup"].map(|name| fs::read_to_string(format!("/proc/self/{name}")).unwrap());
        let mount = mounts
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>())
            .find(|words| words[2] == "cgroup2");
        let own = own.lines().find_map(|line| line.strip_prefix("0::/")).unwrap();
        let path =
            PathBuf::from(mount.unwrap()[1]).join(own).join(format!("dlight-test-{}", std::process::id()));
        fs::create_dir(&path).unwrap();
        Self(path)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}
