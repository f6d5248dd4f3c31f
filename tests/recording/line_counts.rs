//! `line-counts`: exact instructions, through Valgrind.

use serde_json::Value;

use crate::recording::{EXPERIMENT, LEAVE_A_TRACE, number, record_line, text};
use crate::sandbox::{Sandbox, Way};

const COUNTS: &str = "-i line-counts";

/// Unoptimised, so that each line keeps its own instructions.
fn counted() -> Sandbox {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("counted.c", "-O0");
    sandbox
}

/// A marked line's own count, and its total.
fn of_line(sandbox: &Sandbox, marker: &str) -> [i64; 2] {
    let place = sandbox.marked("counted.c", marker).remove(0);
    let rows = sandbox.rows("source --file counted.c").with("line", place.split_once(':').unwrap().1);
    ["self", "total"].map(|part| rows.sum(&format!("instructions.{part}")))
}

/// Two for each turn, and two for each call: the count is loaded and stored.
fn turns(calls: &[i64]) -> i64 {
    calls.iter().map(|turns| 2 * turns + 2).sum()
}

#[test]
fn each_instruction_counts_once_across_inlining_recursion_threads_and_forks() {
    let sandbox = counted();
    sandbox.record(COUNTS, "./counted 100000");
    assert_eq!(of_line(&sandbox, "spin")[0], turns(&[100_000, 30_000, 4000]));
    assert_eq!(of_line(&sandbox, "leaf")[0], turns(&[500; 11]));
    assert_eq!(of_line(&sandbox, "inlined")[0], turns(&[7000]));
    assert!(of_line(&sandbox, "inlining")[1] >= turns(&[7000]));

    let functions = sandbox.rows("functions");
    let of = |name: &str, part: &str| functions.with("function", name).sum(&format!("instructions.{part}"));
    assert!(of("inlined", "self") >= turns(&[7000]));
    assert_eq!(of("even", "total"), of("even", "self") + of("odd", "self") + of("leaf", "self"));
    for (marker, callee) in [("deep", "leaf"), ("recursing", "even")] {
        let [own, total] = of_line(&sandbox, marker);
        assert_eq!(total - own, of(callee, "total"), "{marker}");
    }
    assert_eq!(sandbox.overview()["warnings"], serde_json::json!([]));
    assert_eq!(std::fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
fn programs_that_replace_each_other_are_all_counted_and_follow_chooses_among_them() {
    let sandbox = counted();
    sandbox.prepare("cp counted second");
    let command = "./counted 100 /usr/bin/env ./second 900";
    let names = || {
        let mut names: Vec<_> =
            sandbox.rows("processes").0.iter().map(|row| text(row, "name").to_owned()).collect();
        names.sort();
        names.join(" ")
    };
    sandbox.record(COUNTS, command);
    assert_eq!(names(), "counted counted env second second");
    assert_eq!(of_line(&sandbox, "spin")[0], turns(&[100, 30_000, 4000, 900, 30_000, 4000]));
    sandbox.record(&format!("{COUNTS} --follow second"), command);
    assert_eq!(names(), "counted second second");
    sandbox.record(&format!("{COUNTS} --follow none --repeat 2"), command);
    assert_eq!(of_line(&sandbox, "spin")[0], 2 * turns(&[100, 30_000]));
}

#[test]
fn the_target_keeps_its_input_output_and_status_and_the_sources_are_kept() {
    let sandbox = counted();
    sandbox.write("input", "typed\n");
    sandbox.write(".valgrindrc", "--leak-check=full\n");
    let outcome =
        sandbox.record_unnoticed(COUNTS, "sh -c 'read word; echo $word; echo said >&2; exit 3' <input");
    assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (3, "typed\n", "said\n"));
    assert_eq!(sandbox.record_unnoticed(COUNTS, "sh -c 'kill -TERM $$'").status, 143);

    sandbox.record(COUNTS, "./counted 1");
    sandbox.prepare("rm counted counted.c");
    assert_eq!(
        sandbox.rows("source --file counted.c").with("text", "APART void spin(long turns) {").0.len(),
        1
    );
}

#[test]
fn a_program_that_is_deleted_while_it_runs_keeps_its_lines() {
    let sandbox = counted();
    sandbox.record(COUNTS, "./counted 100 /bin/rm counted");
    assert_eq!(of_line(&sandbox, "spin")[0], turns(&[100, 30_000, 4000]));
}

#[test]
fn a_go_program_is_counted_though_it_runs_long_enough_to_be_preempted() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.write(
        "sum.go",
        "package main\nvar sum int\nfunc main() {\nfor turn := range 5000000 { sum += turn }\n}\n",
    );
    sandbox.prepare("go build -o sum sum.go");
    sandbox.record(COUNTS, "./sum");
    assert!(sandbox.rows("source --file sum.go").with("line", "4").sum("instructions.self") >= 2 * 5_000_000);
}

#[test]
fn a_stop_keeps_the_counts_and_a_kill_says_that_some_are_missing() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let recorder = sandbox.start_recording(&format!("{COUNTS} -- sh -c 'ln -s $$ ready; read word'"));
    recorder.await_ready();
    sandbox.control("pause");
    sandbox.control("stop");
    assert_eq!(sandbox.finish_whole(recorder).status, 143);
    assert!(number(&sandbox.overview()["metrics"], "instructions") > 0);
    sandbox.assert_warns_of("pauses and snapshots were ignored");

    let recorder = sandbox.start_recording(&format!("{COUNTS} -- sh -c 'ln -s $$ ready; read word'"));
    rustix::process::kill_process(recorder.await_ready(), rustix::process::Signal::KILL).unwrap();
    assert_eq!(sandbox.finish_whole(recorder).status, 137);
    sandbox.assert_warns_of("was killed, so its last instructions are not counted");
}

#[test]
fn a_gate_passes_the_same_work_and_fails_on_one_more_turn() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    // No threads: the order in which they run moves a few instructions.
    sandbox.write(
        "job.c",
        "long atol(const char *);\n\
         int main(int count, char **words) {\nlong turns = atol(words[1]);\n\
         __asm__ volatile(\"1: dec %0; jnz 1b\" : \"+r\"(turns));\nreturn 0; }\n",
    );
    sandbox.prepare("gcc -g -o job job.c");
    let diff = |arguments: &str| {
        let outcome =
            sandbox.run(&format!("./dlight diff --fail-over 0 --format json --view lines {arguments}"));
        let rows: Vec<Value> = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
        let changed = rows.iter().filter(|row| row["verdict"] != "same" && row["line"] == 4);
        let growth = |row: &Value| number(row, "instructions.new") - number(row, "instructions.old");
        assert!(
            rows.iter().all(|row| (growth(row) == 0) == (row["verdict"] == "same")),
            "{}",
            outcome.stdout
        );
        (
            outcome.status,
            changed.map(|row| format!("{} {}", text(row, "verdict"), growth(row))).collect::<String>(),
        )
    };
    assert_eq!(
        diff(&format!("--run './job 5000000' './job 5000000' --repeat 2 {COUNTS}")),
        (0, String::new())
    );
    assert_eq!(
        diff(&format!("--run './job 5000000' './job 5000001' --repeat 2 {COUNTS}")),
        (1, "worse 2".into())
    );

    sandbox.record(COUNTS, "./job 5000001");
    sandbox.prepare(&format!("mv {EXPERIMENT} old.dlight"));
    sandbox.record(COUNTS, "./job 5000000");
    assert_eq!(diff(&format!("old.dlight {EXPERIMENT}")), (0, "better -2".into()));
}

#[test]
fn when_valgrind_gives_up_its_words_are_passed_on() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let script = r#"#!/bin/sh
for word; do case $word in --log-file=*) log=${word#*=};; esac; done
echo "==$$== Valgrind: debuginfo reader: Possibly corrupted debuginfo file." >"${log%\%p}$$"
exit 1
"#;
    sandbox.write("data/valgrind", script);
    sandbox.set_mode("data/valgrind", 0o755);
    let command = format!("env PATH=data {}", record_line(COUNTS, "/bin/touch started"));
    sandbox.assert_refused(&command, 125, &["program: Valgrind: debuginfo reader", "-gdwarf-4"]);
}

#[test]
fn what_valgrind_cannot_do_is_refused_with_the_reason() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let refused = |options: &str, parts: &[&str]| {
        sandbox.assert_refused(&record_line(options, LEAVE_A_TRACE), 125, parts)
    };
    refused("-i line-counts,clock", &["`clock` would measure Valgrind itself", "separately"]);
    refused("-i line-counts --duration 1", &["whole runs", "--duration"]);
    refused("-i line-counts --engine kernel", &["--engine"]);
    sandbox.assert_refused("./dlight record -i line-counts --pid 1", 125, &["has to launch it"]);
    sandbox.assert_refused(&record_line(COUNTS, "./missing"), 127, &["not found"]);

    let without = |command: &str| format!("env PATH=/nowhere {command}");
    sandbox.assert_refused(
        &without(&record_line(COUNTS, "/bin/touch started")),
        125,
        &["apt install valgrind"],
    );
    assert!(sandbox.run(&without("./dlight doctor")).stdout.contains("line-counts: needs Valgrind"));
    assert!(sandbox.run("./dlight doctor").stdout.contains("line-counts: runs /usr/bin/valgrind"));
}
