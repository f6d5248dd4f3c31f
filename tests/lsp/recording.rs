//! Real recordings of a real program, started by the server or in a terminal.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::client::{Client, DLIGHT, each};
use crate::fixture::Workspace;

/// Spins on line 6 for as many CPU milliseconds as its argument says, and allocates on line 11.
const SPIN: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) static void spin(void) {
    for (volatile long i = 0; i < 2000000; i++) {}
}
int main(int argc, char **argv) {
    printf("recorder %d says %s\n", getppid(), getenv("WORD"));
    fflush(stdout);
    void *volatile kept = malloc(12000000);
    while (clock() / 1000 < atol(argv[1]) && access("main.c", F_OK) == 0)
        spin();
    return kept == NULL;
}
"#;

/// In effect, until it is stopped or its workspace is removed.
const LONG: &str = "60000";

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("main.c", SPIN);
    let built =
        Command::new("cc").args(["-O1", "-g", "main.c", "-o", "spin"]).current_dir(&workspace.root).status();
    assert!(built.unwrap().success());
    workspace
}

fn record(editor: &mut Client, milliseconds: &str) -> Value {
    let argument = json!({ "program": "./spin", "args": [milliseconds], "env": { "WORD": "hello" } });
    editor.command("dlight.record", argument).unwrap()["experiment"].take()
}

/// Whether nearly all of the cost is on the loop and on its call.
fn is_spinning(hints: &[String]) -> bool {
    let share =
        |line| hints.iter().find_map(|hint| hint.strip_prefix(line)?.split_once('%')?.0.parse::<f64>().ok());
    share("6: ") > Some(80.0) && share("13: ") > Some(80.0)
}

/// Waits until the recording has enough samples to end without a warning.
fn await_live_hints(editor: &mut Client) {
    editor.await_hints("main.c", |hints| {
        is_spinning(hints) && hints.iter().any(|hint| !hint.ends_with("ms") && hint.starts_with("6: "))
    });
    assert_eq!(editor.ask("dlight/status", json!({}))["state"], "recording");
}

fn logged(editor: &mut Client) -> String {
    let is_the_target = |log: &Value| log["message"].to_string().contains(" says ");
    let log = editor.next_where("window/logMessage", is_the_target);
    log["message"].as_str().unwrap().lines().find(|line| line.contains(" says ")).unwrap().to_owned()
}

/// The overview, once the recorder has let go of the file.
fn overview(experiment: &Value) -> Value {
    let path = experiment.as_str().unwrap();
    fs::File::open(path).unwrap().lock_shared().unwrap();
    let report =
        Command::new(DLIGHT).args(["report", "overview", "--format", "json", path]).output().unwrap();
    serde_json::from_slice(&report.stdout).unwrap()
}

/// Returns once the target runs.
fn terminal(workspace: &Workspace, command: &[&str]) -> Child {
    let mut recorder = Command::new(command[0]);
    recorder.args(&command[1..]).current_dir(&workspace.root).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut recorder = recorder.stderr(Stdio::null()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains(" says "), "{line}");
    recorder
}

#[test]
fn a_run_to_its_end_gives_hints_lenses_hovers_and_its_output() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    assert_eq!(record(&mut editor, "800"), json!(workspace.experiment("spin.1")));
    assert!(logged(&mut editor).ends_with(" says hello"));
    editor.await_state("idle");
    let hints = editor.hints("main.c");
    assert!(is_spinning(&hints), "{hints:?}");
    assert_eq!(each(&editor.lenses("main.c"), "/range/start/line"), [4, 7]);
    assert!(editor.hover("main.c", 6).unwrap().contains("`main` at [main.c:13]"));
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn a_lens_and_a_hover_give_counted_calls_and_the_time_of_each() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    let argument = json!({ "program": "./spin", "args": ["400"], "instruments": ["clock", "calls"] });
    editor.command("dlight.record", argument).unwrap();
    editor.await_state("recording");
    editor.await_state("idle");
    let main = editor.lenses("main.c")[1]["command"]["title"].to_string();
    assert!(main.contains(" self · 1 call · ") && main.contains("s each · "), "{main}");
    assert!(editor.hover("main.c", 8).unwrap().starts_with("**Function** `main`: 1 call · "));
}

#[test]
fn hints_are_live_and_the_recording_pauses_resumes_and_stops() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    let experiment = record(&mut editor, LONG);
    await_live_hints(&mut editor);
    for (command, state) in [("pause", "paused"), ("snapshot", ""), ("resume", "recording"), ("stop", "idle")]
    {
        assert_eq!(editor.command(&format!("dlight.{command}"), json!({})), Ok(Value::Null));
        if !state.is_empty() {
            editor.await_state(state);
        }
    }
    assert!(is_spinning(&editor.hints("main.c")));
    assert_eq!(overview(&experiment)["complete"], true);
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn cancelling_the_progress_stops_the_recording() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    let experiment = record(&mut editor, LONG);
    let token = editor.next("$/progress")["token"].take();
    editor.notify("window/workDoneProgress/cancel", json!({ "token": token }));
    editor.next_where("$/progress", |step| step["value"]["kind"] == "end");
    let overview = overview(&experiment);
    assert!(overview["stopped"] == true, "{overview}");
}

#[test]
fn a_recording_from_a_terminal_is_stopped_from_the_editor() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    let mut recorder = terminal(&workspace, &[DLIGHT, "record", "--", "./spin", LONG]);
    await_live_hints(&mut editor);
    editor.command("dlight.stop", json!({})).unwrap();
    editor.await_state("idle");
    assert_eq!(recorder.wait().unwrap().code(), Some(128 + 15));
}

#[test]
fn a_saved_target_runs_in_the_editor_s_terminal_with_the_chosen_instruments() {
    let workspace = workspace();
    let mut editor = workspace.editor_with_terminal();
    editor.command("dlight.saveTarget", json!({ "commandLine": "./spin 600" })).unwrap();
    editor.command("dlight.record", json!({ "instruments": ["clock", "heap"] })).unwrap();
    let command = each(&editor.next("dlight/runInTerminal")["command"], "");
    terminal(&workspace, &command.iter().filter_map(Value::as_str).collect::<Vec<_>>()).wait().unwrap();
    editor.await_state("idle");
    editor.command("dlight.metric", json!({ "name": "alloc-bytes" })).unwrap();
    assert_eq!(editor.hints("main.c"), ["11: 99% 12 MB"]);

    editor.command("dlight.saveTarget", json!({ "commandLine": "true" })).unwrap();
    assert_eq!(workspace.editor().ask("dlight/targets", json!({}))["last"], "spin");
}

#[test]
fn a_killed_recorder_ends_the_recording_and_its_hints_stay() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    record(&mut editor, LONG);
    let recorder = logged(&mut editor).split(' ').nth(1).unwrap().parse().unwrap();
    await_live_hints(&mut editor);
    kill_process(Pid::from_raw(recorder).unwrap(), Signal::KILL).unwrap();
    editor.await_state("idle");
    assert!(editor.message().contains("the recorder was killed"));
    assert!(is_spinning(&editor.hints("main.c")));
}

#[test]
fn a_recording_whose_file_was_deleted_can_still_be_stopped() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    record(&mut editor, LONG);
    await_live_hints(&mut editor);
    fs::remove_dir_all(workspace.root.join(".dlight")).unwrap();
    editor.command("dlight.stop", json!({})).unwrap();
    editor.await_state("idle");
}

#[test]
fn the_server_s_own_recording_ends_whole_when_the_editor_leaves() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    let experiment = record(&mut editor, LONG);
    await_live_hints(&mut editor);
    drop(editor);
    let overview = overview(&experiment);
    assert!(overview["complete"] == true && overview["stopped"] == true, "{overview}");
}

#[test]
fn a_recorder_that_fails_to_start_is_quoted() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    editor.command("dlight.record", json!({ "program": "./spin", "rate": 9_000_000 })).unwrap();
    let message = editor.message();
    assert!(message.contains("the recorder did not start") && message.contains("rate"), "{message}");
    editor.await_state("idle");
}

#[test]
fn a_short_run_is_repeated_on_request() {
    let workspace = workspace();
    let mut editor = workspace.editor();
    editor.replies.insert("window/showMessageRequest", json!({ "result": { "title": "Repeat 10 times" } }));
    record(&mut editor, "50");
    editor.next("window/showMessageRequest");
    editor.replies.clear();
    let repeated = json!(workspace.experiment("spin.2"));
    editor
        .next_where("dlight/status", |status| status["state"] == "idle" && status["experiment"] == repeated);
    assert!(overview(&repeated)["metrics"]["cpu"].as_u64().unwrap() > 450_000_000);
}
