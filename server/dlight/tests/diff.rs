//! `dlight diff` and `dlight merge` as a user runs them, on real recordings.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const BEFORE: &str = include_str!("../../../tests/programs/fixable.c");

struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        fs::write(workspace.0.path().join("dlight.toml"), "").unwrap();
        workspace
    }

    fn build(&self, source: &str, text: &str, program: &str) {
        fs::write(self.0.path().join(source), text).unwrap();
        let status =
            Command::new("cc").args(["-O0", "-g", source, "-o", program]).current_dir(&self.0).status();
        assert!(status.unwrap().success());
    }

    /// Commas separate the arguments.
    fn run(&self, arguments: &str, status: i32) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dlight"));
        let output = command.args(arguments.split(',')).current_dir(&self.0).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {output:?}");
        output
    }

    fn rows(&self, arguments: &str, status: i32) -> Vec<Value> {
        serde_json::from_slice(&self.run(&format!("{arguments},--format,json"), status).stdout).unwrap()
    }
}

fn after() -> String {
    BEFORE
        .replace("static void fixable", "// Faster now.\nstatic void fixable")
        .replace("rounds * 4", "rounds")
}

/// The rows with a certain verdict, sorted.
fn changed(rows: &[Value]) -> Vec<String> {
    let changed = rows.iter().filter(|row| row["verdict"] == "better" || row["verdict"] == "worse");
    let named =
        changed.map(|row| format!("{} {} {}", row["function"], row["line"], row["verdict"]).replace('"', ""));
    let mut named: Vec<_> = named.collect();
    named.sort();
    named
}

#[test]
fn a_fix_below_a_new_comment_changes_its_function_its_line_and_their_callers_only() {
    let workspace = Workspace::new();
    for (text, name) in [(BEFORE, "old"), (&after(), "new")] {
        workspace.build("app.c", text, "app");
        workspace.run(&format!("record,-q,-o,{name}.dlight,--,./app"), 0);
    }
    let functions = workspace.rows("diff,old.dlight,new.dlight,--fail-over,0", 0);
    assert_eq!(
        changed(&functions),
        ["<Total> null better", "fixable 5 better", "main 13 better"],
        "{functions:#?}"
    );
    let lines = workspace.rows("diff,old.dlight,new.dlight,--view,lines", 0);
    assert_eq!(changed(&lines), ["fixable 6 better", "main 15 better"], "{lines:#?}");
    let table =
        String::from_utf8(workspace.run("diff,new.dlight,old.dlight,--fail-over,10%", 1).stdout).unwrap();
    assert!(table.lines().any(|line| line.starts_with("worse") && line.ends_with("app.c:4")), "{table}");
    workspace.run("diff,new.dlight,old.dlight,--fail-over,1000", 0);
    let header =
        "function\tmodule\tfile\tline\tcpu.old\tcpu.new\tcpu.self.old\tcpu.self.new\tverdict\n<Total>";
    assert!(
        workspace.run("diff,old.dlight,new.dlight,--format,tsv", 0).stdout.starts_with(header.as_bytes())
    );

    workspace.run("merge,-o,both.dlight,new.dlight,old.dlight", 0);
    let cost = |row: &Value, key: &str| row[key].as_i64().unwrap();
    for (view, compared, function, line) in
        [("functions", &functions, "fixable", 5), ("lines", &lines, "steady", 10)]
    {
        let is_it = |row: &&Value| row["function"] == function && row["line"] == line;
        let (merged, parts) =
            (workspace.rows(&format!("report,{view},both.dlight"), 0), compared.iter().find(is_it).unwrap());
        let merged: Vec<_> = merged.iter().filter(is_it).map(|row| cost(row, "cpu.total")).collect();
        assert_eq!(merged, [cost(parts, "cpu.old") + cost(parts, "cpu.new")]);
    }
    let source = workspace.rows("report,source,both.dlight,--file,app.c", 0);
    assert_eq!(source[3]["text"], "// Faster now.");
}

#[test]
fn two_programs_of_two_files_are_recorded_and_compared() {
    let workspace = Workspace::new();
    workspace.build("fast.c", &after(), "fast");
    workspace.build("slow.c", BEFORE, "slow");
    let rows = workspace.rows("diff,--run,./fast,./slow,--repeat,2,--fail-over,10", 1);
    assert_eq!(changed(&rows), ["<Total> null worse", "fixable 4 worse", "main 12 worse"], "{rows:#?}");
    assert_eq!(workspace.rows("diff,.dlight/old.1.dlight,.dlight/new.1.dlight", 0), rows);
}

#[test]
fn commands_take_five_turns_each_and_their_output_stays_out_of_the_rows() {
    let workspace = Workspace::new();
    workspace.rows("diff,--run,printf a | tee -a order,printf b | tee -a order", 0);
    assert_eq!(fs::read_to_string(workspace.0.path().join("order")).unwrap(), "abbaabbaab");
}

#[test]
fn bad_input_names_its_cause_and_loses_nothing() {
    let workspace = Workspace::new();
    workspace.run("record,-q,-o,cpu.dlight,--,true", 0);
    workspace.run("record,-q,-i,heap,-o,heap.dlight,--,true", 0);
    fs::write(workspace.0.path().join("notes"), "mine").unwrap();
    for (arguments, cause) in [
        ("diff,cpu.dlight,gone", "gone"),
        ("diff,cpu.dlight,heap.dlight", "no metric in common"),
        ("diff,cpu.dlight,cpu.dlight,--metric,allocs", "choose from cpu"),
        ("diff,cpu.dlight,cpu.dlight,--fail-over,-1", "0 or more"),
        ("diff,cpu.dlight,cpu.dlight,--repeat,2", "--run"),
        ("diff,--run,true,false", "the new command: it failed with status 1"),
        ("diff,--run,./gone,true", "the old command: it could not be recorded"),
        ("diff,--run, ,true", "empty"),
        ("merge,-o,notes,cpu.dlight", "not an experiment"),
        ("merge,-o,out.dlight,cpu.dlight,notes", "notes"),
        ("merge,-o,gone/out.dlight,cpu.dlight", "cannot write gone/out.dlight"),
    ] {
        let message = String::from_utf8(workspace.run(arguments, 2).stderr).unwrap();
        assert!(message.contains(cause), "{arguments}: {message}");
    }
    assert_eq!(fs::read_to_string(workspace.0.path().join("notes")).unwrap(), "mine");
    assert_eq!(fs::read_dir(&workspace.0).unwrap().count(), 4);
}
