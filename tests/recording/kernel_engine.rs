//! The kernel engine gives true shares, and takes static and Go programs with no option given.

use crate::claims::{TOTAL, four_standard_errors};
use crate::sandbox::{Sandbox, Way};

#[test]
fn shares_are_true_and_what_cannot_be_seen_has_its_own_row() {
    for way in [Way::CurrentUser, Way::OrdinaryUser] {
        let sandbox = Sandbox::new(way);
        sandbox.build("shares.c", "");
        sandbox.record("-i clock --engine kernel --rate 2000", "./shares 1600");
        assert!(sandbox.samples() >= 2000);
        let [deep, system] = ["deep", "system"].map(|marker| sandbox.marked("shares.c", marker));
        // Without the privilege to sample in the kernel, the time there has no stack.
        let unplaced = sandbox.costs().total("cpu", "<system time>");
        let is_unplaced = unplaced > sandbox.claims("cpu")["long_system_calls"] * 9 / 10;
        assert!(!(is_unplaced && way == Way::CurrentUser && rustix::process::geteuid().is_root()));
        sandbox.restate(|place| match place {
            _ if place == deep[0] => Some("<truncated>"),
            "long_system_calls" | "short_system_calls" if is_unplaced => None,
            _ if is_unplaced && system.iter().any(|line| line == place) => None,
            _ => Some(place),
        });
        sandbox.assert_cpu();
    }
}

#[test]
fn either_engine_samples_twenty_thousand_times_a_second() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("worker.c", "");
    for engine in ["agent", "kernel"] {
        sandbox.record(&format!("-i clock --engine {engine} --rate 20000"), "./worker 400");
        sandbox.assert_rate(20_000);
        sandbox.assert_has_its_cpu(TOTAL);
    }
}

#[test]
fn a_static_program_has_its_cpu_time_waits_and_io_also_as_a_descendant() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("everything.c", "-static");
    let descendant = "sh -c './everything; exit $?'";
    for command in ["./everything", descendant] {
        sandbox.record("", command);
        sandbox.assert_cpu();
        sandbox.assert_waits(&["sleep", "lock"]);
    }
    // Apart from the clock, because stopping at each system call adds system time.
    sandbox.record("-i waits,io", descendant);
    sandbox.assert_waits(&["sleep", "lock"]);
    sandbox.assert_exact(&["write-bytes"]);
}

#[test]
fn a_stripped_go_program_agrees_with_gos_own_profiler_and_has_its_waits_and_io() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.copy_source("hot_line.go");
    sandbox.prepare("CGO_ENABLED=0 go build -ldflags='-s -w' hot_line.go");
    sandbox.record("", "./hot_line");
    sandbox.prepare("go tool pprof -top -lines -symbolize=none go.pprof >top");
    let (top, mut costs) = (sandbox.read("top"), sandbox.costs());
    let marked = |marker| sandbox.marked("hot_line.go", marker);
    let go_total = |line: &str| {
        // A row is: flat, flat%, sum%, cum, cum%, function, file:line.
        let row = top.lines().find(|row| row.ends_with(line)).unwrap_or_else(|| panic!("no {line} in {top}"));
        row.split_whitespace().nth(4).unwrap().trim_end_matches('%').parse::<f64>().unwrap()
    };
    for line in [marked("hot"), marked("site")].concat() {
        // Go's profiler does not sample the runtime's own threads, so both shares are of `main.main`.
        let sites = marked("site").iter().map(|site| go_total(site)).sum::<f64>();
        let expected = (go_total(&line) / sites).min(1.0);
        let share = costs.total("cpu", &line) as f64 / costs.total("cpu", "main.main") as f64;
        // Go takes 100 samples in each of the two seconds.
        assert!(
            (share - expected).abs() <= four_standard_errors(expected, 200),
            "{line}: {share} against {top}"
        );
    }
    let slept = costs.total("sleep", &marked("sleep")[0]);
    assert!((540_000_000..=660_000_000).contains(&slept), "{slept}");
    sandbox.record("-i io", "./hot_line");
    assert_eq!(sandbox.costs().total("write-bytes", &marked("write")[0]), 12345);
}
