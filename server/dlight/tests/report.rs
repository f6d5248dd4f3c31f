//! `dlight report` as a user runs it, on files that hold known costs.

#[allow(dead_code, reason = "the analysis tests use the rest")]
#[path = "../../analysis/tests/queries/fixture.rs"]
mod fixture;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use dlight_experiment::{Exit, Mark, Marked, Record, Run, Source, Writer};
use expect_test::{Expect, expect, expect_file};
use fixture::{Fixture, MS};
use serde_json::{Value, json};
use tempfile::TempDir;

const SOURCE: &str = "int compare(void *a, void *b) {\r\n\treturn strcmp(a, b);\r\n}\r\n\r\n\r\n\r\n\r\n\r\n\r\n\
    int main(void) {\r\n\tload();\r\n\tqsort(words, n, 8, compare);\r\n}\r\n";

struct Workspace(TempDir);

impl Workspace {
    fn with(fill: impl FnOnce(&mut Fixture)) -> Self {
        let workspace = Self(TempDir::new().unwrap());
        fs::create_dir(workspace.0.path().join(".dlight")).unwrap();
        let mut fixture = Fixture::new();
        fill(&mut fixture);
        let mut writer = Writer::create(&workspace.experiment()).unwrap();
        writer.write(&fixture.builder.take()).unwrap();
        writer.write(&fixture.end(2000 * MS, Exit::Code(0), 1000 * MS).builder.take()).unwrap();
        workspace
    }

    /// A second of CPU time, and an idle thread that waits twice as long.
    fn usual() -> Self {
        Self::with(|fixture| {
            fixture.source("/src/main.c", Source::Text(SOURCE.to_owned()));
            for time in 0..1000 {
                let stack = match time % 10 {
                    0 => "_start main:11 load:/src/io.c:21 read",
                    1..4 => "_start main:12 qsort msort",
                    _ => "_start main:12 qsort msort compare:2 strcmp",
                };
                fixture.sample(time * MS, stack, MS as i64);
            }
            fixture.snapshot(250 * MS).thread(101, "pool").wait(0, 2000 * MS, "clone idle:/src/io.c:31 poll");
            fixture.read(MS / 2, MS, "main:11 load:/src/io.c:21 read", "/data/words", 12_000_000);
        })
    }

    fn experiment(&self) -> PathBuf {
        self.0.path().join(".dlight/app.1.dlight")
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dlight"));
        command.arg("report").args(arguments.split(' ')).current_dir(self.0.path()).env("COLUMNS", "100");
        command
    }

    /// Each command, with what it prints and any status but 0.
    fn transcript(&self, commands: &[&str]) -> String {
        let run = |arguments: &&str| {
            let output = self.command(arguments).output().unwrap();
            let status = output.status.code().filter(|&code| code != 0).map(|code| format!("exit {code}\n"));
            let errors = String::from_utf8(output.stderr).unwrap();
            let errors: String =
                errors.lines().map(|line| format!("! {line}").trim_end().to_owned() + "\n").collect();
            format!(
                "$ {arguments}\n{errors}{}{}",
                String::from_utf8(output.stdout).unwrap(),
                status.unwrap_or_default()
            )
        };
        let folder = self.0.path().canonicalize().unwrap();
        commands
            .iter()
            .map(run)
            .collect::<Vec<_>>()
            .join("\n")
            .replace(folder.to_str().unwrap(), "/workspace")
    }

    fn check(&self, commands: &[&str], expected: Expect) {
        expected.assert_eq(&self.transcript(commands));
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_slice(&self.command(&format!("{arguments} --format json")).output().unwrap().stdout)
            .unwrap()
    }
}

const ROW_VIEWS: [&str; 10] = [
    "functions",
    "lines",
    "source --file main.c",
    "callers --function compare",
    "callees --function main",
    "tree",
    "threads",
    "processes",
    "groups --by path",
    "events --limit 3",
];

#[test]
fn every_view_reads_well_as_a_table() {
    let commands = [&["overview"], &ROW_VIEWS[..]].concat();
    expect_file!["report/views.txt"].assert_eq(&Workspace::usual().transcript(&commands));
}

#[test]
fn flags_choose_the_rows_and_columns() {
    let commands = [
        "functions --mode expert --sort total --limit 3",
        "functions --metric sleep,cpu",
        "functions --sort function --hide-waiting",
        "lines --sort read-bytes --limit 2",
        "lines --snapshot 1 --thread main",
        "tree --focus compare --from 0.5 --to 0.6 --hide-module libc*",
        "source --limit 1",
        "threads --process 7",
        "lines --root /elsewhere --limit 1",
        "events --sort duration --limit 2",
    ];
    expect_file!["report/flags.txt"].assert_eq(&Workspace::usual().transcript(&commands));
}

#[test]
fn json_rows_have_the_keys_of_the_tsv_header() {
    let workspace = Workspace::usual();
    let mut headers = String::new();
    for view in ROW_VIEWS {
        let output = workspace.command(&format!("{view} --metric read-bytes --format tsv")).output().unwrap();
        headers +=
            &(String::from_utf8(output.stdout).unwrap().lines().next().unwrap().replace('\t', " ") + "\n");
        let tsv =
            String::from_utf8(workspace.command(&format!("{view} --format tsv")).output().unwrap().stdout)
                .unwrap();
        let rows = workspace.json(view).as_array().unwrap().clone();
        assert_eq!(rows.len() + 1, tsv.lines().count(), "{view}");
        for row in rows {
            assert!(row.as_object().unwrap().keys().eq(tsv.lines().next().unwrap().split('\t')), "{view}");
        }
    }
    expect![[r#"
        function module file line read-bytes.self read-bytes.total
        file line function read-bytes.self read-bytes.total
        line text read-bytes.self read-bytes.total
        function read-bytes.total
        function read-bytes.total
        function module file line depth read-bytes.self read-bytes.total
        pid tid name read-bytes.total
        pid name read-bytes.total
        path read-bytes.total
        time pid tid kind stack path duration
    "#]]
    .assert_eq(&headers);
}

#[test]
fn json_has_exact_values_and_whole_paths() {
    let commands = ["functions --metric cpu --limit 2 --format json", "overview --metric cpu --format json"];
    Workspace::usual().check(&commands, expect![[r#"
        $ functions --metric cpu --limit 2 --format json
        [
        {"function":"<Total>","module":"","file":"","line":null,"cpu.self":1000000000,"cpu.total":1000000000},
        {"function":"strcmp","module":"/lib/libc.so.6","file":"","line":null,"cpu.self":600000000,"cpu.total":600000000},
        {"function":"qsort","module":"/lib/libc.so.6","file":"","line":null,"cpu.self":300000000,"cpu.total":900000000}
        ]

        $ overview --metric cpu --format json
        {
          "command": "./app 'two words'",
          "duration": 2000000000,
          "metrics": {
            "cpu": 1000000000
          },
          "lost": 0,
          "complete": true,
          "warnings": [],
          "stopped": false,
          "runs": 1,
          "samples": {
            "cpu": 1000
          },
          "accounts": {
            "cpu": 1000000000
          },
          "marks": []
        }
    "#]]);
}

#[test]
fn a_table_shows_a_deep_recursion_as_one_branch_and_json_has_every_turn() {
    let workspace = Workspace::with(|fixture| {
        fixture.sample(0, &format!("main:11 {} leaf:31", "descend:21 ".repeat(10_000)), 3).sample(
            1,
            "main:12 other:41",
            1,
        );
    });
    workspace.check(
        &["tree"],
        expect![[r#"
        $ tree
         cpu.self  cpu.total  function           location
        4ns  100%  4ns  100%  <Total>
                   4ns  100%  main               main.c:10
                   3ns   75%    descend ×10,000  main.c:20
        3ns   75%  3ns   75%      leaf           main.c:30
        1ns   25%  1ns   25%    other            main.c:40
    "#]],
    );
    assert_eq!(workspace.json("tree")[10_002]["depth"], 10_002);
}

#[test]
fn several_files_are_summed() {
    let workspace = Workspace::usual();
    fs::copy(workspace.experiment(), workspace.0.path().join("copy.dlight")).unwrap();
    let overview = workspace.json("overview .dlight/app.1.dlight copy.dlight");
    assert_eq!((&overview["metrics"]["cpu"], &overview["runs"]), (&json!(2000 * MS), &json!(2)));
    assert_eq!((&overview["complete"], &overview["warnings"]), (&json!(true), &json!([])));
}

#[test]
fn ranks_get_a_column_and_a_filter_and_marks_show_in_the_overview() {
    let workspace = Workspace::with(|fixture| {
        let what = Marked::Named("solver\nstarts".to_owned());
        fixture.sample(0, "main:11", 1);
        fixture.builder.note(Record::Mark(fixture.run, Mark { time: 1500 * MS, what }));
        for rank in [0, 1] {
            fixture.end(MS, Exit::Code(0), 0);
            fixture.run = fixture.builder.run(Run { rank: Some(rank), ..Run::default() });
            fixture.process(200, "app").thread(200, "main").sample(0, "main:11", 2 << rank);
        }
    });
    workspace.check(
        &["processes", "threads --rank 1 --rank 7"],
        expect![[r#"
        $ processes
              cpu  rank  pid  name
        4ns   57%     1  200  app
        2ns   29%     0  200  app
        1ns   14%        100  app

        $ threads --rank 1 --rank 7
        ! dlight: no run has the rank 7
              cpu  rank  pid  tid  name
        4ns  100%     1  200  200  main
    "#]],
    );
    assert_eq!(workspace.json("overview")["marks"], json!([{ "time": 1500 * MS, "name": "solver\nstarts" }]));
    assert!(workspace.transcript(&["overview"]).contains("mark         1.500s  solver\\nstarts\n"));
}

#[test]
fn users_text_stays_text() {
    let paths = ["=cmd|' /C calc'!A0", "tab\there\nand \"there\"", "\u{1b}[2J\u{202e}", &"長".repeat(80)];
    let workspace = Workspace::with(|fixture| {
        (1..).zip(paths).for_each(|(bytes, path)| _ = fixture.read(0, 0, "main:11", path, bytes));
    });
    assert_eq!(workspace.json("groups --by path")[1]["path"], paths[2]);
    let commands =
        ["groups --by path", "groups --by path --metric read-bytes --sort path --limit 3 --format tsv"];
    workspace.check(
        &commands,
        expect![[r#"
        $ groups --by path
        read-bytes  path
         4 B   40%  …長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長長
         3 B   30%  \u{1b}[2J\u{202e}
         2 B   20%  tab    here\nand "there"
         1 B   10%  =cmd|' /C calc'!A0

        $ groups --by path --metric read-bytes --sort path --limit 3 --format tsv
        path	read-bytes.total
        \u{1b}[2J\u{202e}	3
        '=cmd|' /C calc'!A0	1
        "tab	here
        and ""there"""	2
    "#]],
    );
}

#[test]
fn a_file_edited_after_the_build_gets_no_cost_on_its_text() {
    let workspace =
        Workspace::with(|fixture| _ = fixture.sample(0, "main:11", 5).source("/src/main.c", Source::Changed));
    workspace.check(
        &["source"],
        expect![[r#"
        $ source
        ! dlight: /src/main.c differs from what was built, so only line numbers show; rebuild and record again
        /src/main.c

         cpu.self  cpu.total  line
        5ns  100%  5ns  100%    11
    "#]],
    );
}

#[test]
fn views_that_need_stacks_or_times_say_that_aggregates_have_none() {
    let workspace = Workspace::with(|fixture| _ = fixture.count(1, "main:11", 5));
    workspace.check(
        &["tree", "events"],
        expect![[r#"
        $ tree
        ! dlight: `instructions` holds totals and no whole stacks, so the tree leaves them out
        instructions.self  instructions.total  function
                                               <Total>

        $ events
        ! dlight: `counts` holds totals and no single events, so it is left out
        (none)
    "#]],
    );
}

#[test]
fn a_wrong_flag_gets_an_error_with_the_next_step() {
    let commands = [
        "functions --metric cycles",
        "threads --sort cpu.self",
        "callers",
        "callers --function COMP",
        "callees --function msort",
        "lines --function main",
        "source --file absent.c",
        "groups",
        "groups --by lock",
        "groups --by path --metric cpu",
        "lines --from 2 --to 1",
        "lines --from -1",
        "lines --hide (",
    ];
    expect_file!["report/errors.txt"].assert_eq(&Workspace::usual().transcript(&commands));
}

#[test]
fn a_cut_or_damaged_file_opens_up_to_its_last_whole_chunk_and_says_so_in_every_view() {
    let workspace = Workspace::usual();
    let whole = fs::read(workspace.experiment()).unwrap();
    let (last, cut) = whole.split_last().unwrap();
    for (bytes, word) in [(cut.to_vec(), "cut off"), ([cut, &[!last]].concat(), "damaged")] {
        fs::write(workspace.experiment(), bytes).unwrap();
        for view in ROW_VIEWS.into_iter().chain(["overview"]) {
            let output = workspace.command(view).output().unwrap();
            assert!(
                output.status.success() && String::from_utf8(output.stderr).unwrap().contains(word),
                "{view}"
            );
        }
        let overview = workspace.json("overview");
        assert_eq!((&overview["metrics"]["cpu"], &overview["complete"]), (&json!(1000 * MS), &json!(false)));
    }
}

#[test]
fn a_file_that_cannot_be_used_is_an_error() {
    let workspace = Workspace::usual();
    let (whole, path) = (fs::read(workspace.experiment()).unwrap(), |name| workspace.0.path().join(name));
    drop(Writer::create(&path("bare")).unwrap());
    let mut newer = fs::read(path("bare")).unwrap();
    *newer.last_mut().unwrap() = 1;
    for (name, bytes) in
        [("foreign", &b"Notes, and more"[..]), ("newer", &newer), ("empty", &[]), ("stub", &whole[..40])]
    {
        fs::write(path(name), bytes).unwrap();
    }
    let _recording = Writer::create(&path("begun")).unwrap();
    fs::remove_file(workspace.experiment()).unwrap();
    let commands = ["foreign", "newer", "empty", "stub", "begun", "absent", ".dlight"]
        .map(|file| format!("lines {file}"));
    let commands: Vec<_> = commands.iter().map(String::as_str).chain(["lines"]).collect();
    expect_file!["report/files.txt"].assert_eq(&workspace.transcript(&commands));
}

#[test]
fn a_closed_pipe_is_silent() {
    let workspace =
        Workspace::with(|fixture| (0..20_000).for_each(|time| _ = fixture.sample(time, "main:11", 1)));
    for format in ["table", "tsv", "json"] {
        let mut command = workspace.command(&format!("events --limit 0 --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]), "{format}");
    }
}
