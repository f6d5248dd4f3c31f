//! Which experiment is on show as `.dlight/` changes, and what is said of bad ones.

use std::fs;

use dlight_experiment::{Exit, Mark, Marked, Record, RunId};
use serde_json::json;

use crate::client::{Client, each};
use crate::fixture::{HINTS, Workspace};

/// Records an experiment that is all on this line, and waits for it to show.
fn record_line(workspace: &Workspace, editor: &mut Client, name: &str, line: u32) {
    let mut recording = workspace.record(name);
    recording.samples(&format!("main:{line}"), 100);
    recording.finish();
    editor.await_hints("main.c", |hints| hints == [format!("{line}: 100% 200ms")]);
}

#[test]
fn a_recording_from_a_terminal_shows_live_with_progress() {
    let workspace = Workspace::new();
    let mut editor = workspace.editor();
    let mut recording = workspace.record("app.1");
    recording.samples("main:10", 100);
    recording.builder.note(Record::Elapsed(RunId(0), 1_500_000_000));
    recording.flush();
    let status = editor.await_state("recording");
    assert_eq!(
        [&status["elapsed"], &status["program"], &status["metric"]],
        [&json!(1.5), &json!("true"), &json!("cpu")]
    );
    assert_eq!(editor.hints("main.c"), ["10: 100% 200ms"]);
    let begin = editor.next("$/progress");
    assert_eq!(begin["value"], json!({ "kind": "begin", "title": "Recording true", "cancellable": true }));
    assert_eq!(
        editor.command("dlight.record", json!({ "program": "true" })).unwrap_err(),
        "a recording is running; stop it first"
    );

    recording.samples("main:11", 300);
    recording.builder.note(Record::Mark(RunId(0), Mark { time: 0, what: Marked::Pause }));
    recording.flush();
    editor.await_state("paused");
    assert_eq!(editor.hints("main.c"), ["10: 25% 200ms", "11: 75% 600ms"]);
    editor.next("workspace/inlayHint/refresh");
    editor.next("workspace/codeLens/refresh");

    recording.end(Exit::Stopped);
    assert_eq!(editor.await_state("idle")["elapsed"], 2.5);
    assert_eq!(
        editor.next_where("$/progress", |step| step["value"]["kind"] == "end")["token"],
        begin["token"]
    );
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn the_folder_may_be_deleted_and_made_again() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    fs::remove_dir_all(workspace.root.join(".dlight")).unwrap();
    editor.await_hints("main.c", |hints| hints.is_empty());
    record_line(&workspace, &mut editor, "app.1", 10);
    fs::remove_dir_all(workspace.root.join(".dlight")).unwrap();
    record_line(&workspace, &mut editor, "app.1", 11);
    record_line(&workspace, &mut editor, "app.2", 12);
}

#[test]
fn a_replaced_experiment_is_read_anew_and_a_deleted_one_gives_way() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    record_line(&workspace, &mut editor, "app.2", 10);
    record_line(&workspace, &mut editor, "app.2", 11);
    fs::remove_file(workspace.experiment("app.2")).unwrap();
    editor.await_hints("main.c", |hints| hints == HINTS);
}

#[test]
fn an_opened_experiment_stays_until_a_new_one_arrives() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    record_line(&workspace, &mut editor, "app.2", 10);
    editor.command("dlight.open", json!({ "path": ".dlight/app.1.dlight" })).unwrap();
    workspace.write("dlight.toml", "[hints]\nthreshold = 75\n");
    editor.await_hints("main.c", |hints| hints == ["10: 80% 1.6s"]);
    record_line(&workspace, &mut editor, "app.3", 11);
}

#[test]
fn two_recordings_do_not_take_turns() {
    let workspace = Workspace::new();
    let mut editor = workspace.editor();
    let mut first = workspace.record("first.1").usual();
    first.flush();
    editor.await_state("recording");
    record_line(&workspace, &mut editor, "second.1", 10);
    first.samples("main:12", 1);
    first.flush();
    workspace.write("dlight.toml", "[hints]\nthreshold = 101\n");
    editor.message();
    assert_eq!(editor.hints("main.c"), ["10: 100% 200ms"]);
}

#[test]
fn another_tools_profile_opens_with_hints() {
    let workspace = Workspace::new();
    let mut editor = workspace.editor();
    let stacks = "main (main.c:12);work (main.c:4) 300\nmain (main.c:10) 100\n";
    let callgrind = "events: Ir\nfl=main.c\nfn=main\n10 100\ncfn=work\ncalls=1 4\n12 300\nfn=work\n4 300\n";
    for (name, profile) in [("stacks.txt", stacks), ("callgrind.out", callgrind)] {
        workspace.write(name, profile);
        editor.command("dlight.open", json!({ "path": workspace.root.join(name) })).unwrap();
        assert_eq!(editor.hints("main.c"), ["4: 75% 300", "10: 25% 100", "12: 75% 300"], "{name}");
    }
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn a_bad_experiment_gives_a_message_and_the_last_good_one_stays() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    let good = fs::read(workspace.experiment("app.1")).unwrap();
    let mut newer = good.clone();
    newer[8] = 99;
    for (name, bytes, expected) in [
        ("foreign", &b"Notes, and so on"[..], "is not a dlight experiment"),
        ("empty", b"", "is cut off"),
        ("cut", &good[..40], "is cut off"),
        ("newer", &newer, "upgrade dlight"),
    ] {
        workspace.write(name, bytes);
        fs::rename(workspace.root.join(name), workspace.experiment(name)).unwrap();
        let message = editor.message();
        assert!(message.contains(name) && message.contains(expected), "{message}");
        let error = editor.command("dlight.open", json!({ "path": workspace.experiment(name) })).unwrap_err();
        assert!(error.contains(expected), "{error}");
        assert_eq!(editor.hints("main.c"), HINTS);
    }
    assert!(editor.command("dlight.open", json!({ "path": "nowhere" })).unwrap_err().contains("cannot read"));
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn what_a_dead_recorder_left_shows_with_a_message() {
    let workspace = Workspace::new();
    let mut editor = workspace.editor();
    let mut recording = workspace.record("app.1").usual();
    recording.flush();
    editor.await_state("recording");
    drop(recording);
    editor.await_state("idle");
    assert!(editor.message().contains("the recorder was killed"));
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn too_few_samples_bring_an_offer_that_is_acted_on() {
    let workspace = Workspace::new();
    let mut editor = workspace.editor_with_terminal();
    editor.replies.insert("window/showMessageRequest", json!({ "result": { "title": "Repeat 10 times" } }));
    let mut recording = workspace.record("app.1");
    recording.samples("main:10", 3);
    recording.finish();
    let offer = editor.next("window/showMessageRequest");
    assert!(offer["message"].as_str().unwrap().contains("only 3 samples"), "{offer}");
    assert_eq!(each(&offer["actions"], "/title"), ["Repeat 10 times", "Record at 5000 Hz"]);
    assert_eq!(
        editor.next("dlight/runInTerminal")["command"].as_array().unwrap()[4..],
        ["--repeat=10", "--", "true", "a b"]
    );

    let mut bare = workspace.bare_editor();
    assert!(bare.message().contains("--repeat"));
    assert!(each(&bare.actions("main.c", 1), "/title").contains(&json!("dlight: Record at 5000 Hz")));
}
