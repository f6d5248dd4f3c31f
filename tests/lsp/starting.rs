//! Choosing what to record, and getting a recorder started in the editor's terminal.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::client::{Client, DLIGHT, each};
use crate::fixture::{HINTS, Workspace};

fn add_program(workspace: &Workspace, file: &str) {
    workspace.write(file, b"\x7fELF");
    fs::set_permissions(workspace.root.join(file), fs::Permissions::from_mode(0o755)).unwrap();
}

/// The terminal's request, after playing the recorder that it asks for.
fn record(workspace: &Workspace, editor: &mut Client, argument: Value, name: &str) -> Value {
    assert_eq!(
        editor.command("dlight.record", argument),
        Ok(json!({ "experiment": workspace.experiment(name) }))
    );
    assert_eq!(editor.await_state("recording")["experiment"], json!(workspace.experiment(name)));
    let request = editor.next("dlight/runInTerminal");
    let output = workspace.experiment(name).to_str().unwrap().replace('%', "%%");
    assert_eq!(request["command"].as_array().unwrap()[..4], [DLIGHT, "record", "-o", &output]);
    workspace.record(name).usual().finish();
    editor.await_state("idle");
    request
}

fn options(request: &Value) -> &[Value] {
    &request["command"].as_array().unwrap()[4..]
}

#[test]
fn the_first_record_asks_and_the_next_remembers() {
    let workspace = Workspace::new();
    for file in ["build/my app", "build/libx.so", "target/debug/deps/app-1f", "target/debug/.fingerprint/x"] {
        add_program(&workspace, file);
    }
    let mut editor = workspace.editor_with_terminal();
    assert_eq!(
        editor.command("dlight.record", json!({})),
        Ok(json!({ "experiment": null, "needsTarget": true }))
    );
    let found = json!([{
        "name": "./build/my app", "kind": "Executable", "detail": "'./build/my app'", "root": null,
        "record": { "target": "./build/my app", "root": workspace.root },
    }]);
    assert_eq!(editor.ask("dlight/targets", json!({})), json!({ "targets": found, "last": null }));

    let line = "N=1 './build/my app' --fast";
    let saved =
        editor.command("dlight.saveTarget", json!({ "commandLine": line, "instruments": ["clock", "io"] }));
    assert_eq!(saved, Ok(json!({ "target": "my_app" })));
    let request = record(&workspace, &mut editor, json!({}), "my_app.1");
    assert_eq!(options(&request), ["--instruments=clock,io", "--target=my_app"]);
    assert_eq!(editor.hints("main.c"), HINTS);

    editor.command("dlight.saveTarget", json!({ "commandLine": "true" })).unwrap();
    let targets = editor.ask("dlight/targets", json!({}));
    assert_eq!(
        (each(&targets["targets"], "/detail"), &targets["last"]),
        (vec![json!(line), json!("true"), json!("'./build/my app'")], &json!("my_app"))
    );
    record(
        &workspace,
        &mut editor,
        json!({ "target": "true", "instruments": ["heap"], "rate": 99 }),
        "true.1",
    );
    assert_eq!(
        options(&record(&workspace, &mut editor, json!({}), "true.2")),
        ["--instruments=heap", "--target=true"]
    );
}

#[test]
fn a_program_s_arguments_folder_and_variables_reach_the_terminal_as_they_are() {
    let workspace = Workspace::new();
    add_program(&workspace, "bin/app");
    let mut editor = workspace.editor_with_terminal();
    let argument =
        json!({ "program": "bin/app", "args": ["$HOME; x", "-o"], "cwd": "bin", "env": { "A": "1 2" } });
    let request = record(&workspace, &mut editor, argument, "app.1");
    let root = workspace.root.to_str().unwrap();
    assert_eq!(
        options(&request),
        [&format!("--root={root}"), "--", &format!("{root}/bin/app"), "$HOME; x", "-o"]
    );
    assert_eq!([&request["cwd"], &request["env"]], [&json!(format!("{root}/bin")), &json!({ "A": "1 2" })]);
}

#[test]
fn what_cannot_be_recorded_is_refused_before_anything_starts() {
    let workspace = Workspace::new();
    workspace.write("dlight.toml", "[targets.gone]\nprogram = 'build/gone'\n");
    workspace.write("dlets/bad.toml", "name = 'bad'\ncolour = 1\n");
    workspace.write(".dlight", "in the way");
    let mut editor = workspace.editor_with_terminal();
    for (argument, expected) in [
        (json!({}), "build/gone is not found; build it"),
        (json!({ "program": "no-such-program" }), "no-such-program is not found"),
        (json!({ "program": "main.c" }), "main.c is not an executable file"),
        (json!({ "program": "true", "cwd": "nowhere" }), "nowhere does not exist"),
        (json!({ "target": "other" }), "unknown target `other`; known here: gone"),
        (json!({ "program": "true", "instruments": ["warmth"] }), "heap"),
        (json!({ "program": "true", "instruments": ["bad"] }), "bad.toml:2"),
        (json!({ "program": "true" }), "cannot write to"),
    ] {
        let error = editor.command("dlight.record", argument).unwrap_err();
        assert!(error.contains(expected), "{error}");
        assert_eq!(editor.ask("dlight/status", json!({}))["state"], "idle");
    }
}

#[test]
fn a_recorder_that_never_starts_does_not_leave_the_editor_recording() {
    let mut ended = Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    for (reply, expected) in [
        (json!({ "error": { "code": 1, "message": "no terminal here" } }), "did not start: no terminal here"),
        (json!({ "result": { "processId": ended.id() } }), "did not start: its terminal has the cause"),
        (json!({ "result": null }), "did not start: its terminal has the cause"),
    ] {
        let workspace = Workspace::recorded();
        let mut editor = workspace.editor_with_terminal();
        editor.replies.insert("dlight/runInTerminal", reply);
        editor.command("dlight.record", json!({ "program": "true" })).unwrap();
        editor.await_state("recording");
        assert_eq!(editor.command("dlight.stop", json!({})), Ok(Value::Null));
        assert!(editor.message().contains(expected));
        assert_eq!(editor.await_state("idle")["experiment"], json!(workspace.experiment("app.1")));
    }
}

#[test]
fn instruments_are_listed_with_the_workspace_s_own() {
    let workspace = Workspace::new();
    workspace.write("dlets/mine.toml", include_str!("../../dlets/heap.toml"));
    let instruments = workspace.editor().ask("dlight/instruments", json!({}));
    let all = instruments.as_array().unwrap();
    let defaults = all.iter().filter(|instrument| instrument["default"] == true).cloned().collect();
    assert_eq!(each(&defaults, "/name"), ["clock", "waits"]);
    let mine = all.iter().find(|instrument| instrument["name"] == "mine").unwrap();
    assert!(each(&mine["metrics"], "").contains(&json!("alloc-bytes")));
}

#[test]
fn a_running_process_is_offered_first_and_forgotten_once_it_has_ended() {
    let workspace = Workspace::new();
    let program = workspace.root.join("waiter");
    // Copied by another process: a descriptor open for writing here would make the program busy.
    assert!(Command::new("cp").arg("/bin/sleep").arg(&program).status().unwrap().success());
    let mut child = Command::new(&program).arg("60").spawn().unwrap();
    let (pid, mut editor) = (child.id(), workspace.editor_with_terminal());

    let first = &editor.ask("dlight/processes", json!({}))[0];
    assert_eq!(
        (&first["pid"], &first["name"], &first["inWorkspace"]),
        (&json!(pid), &json!("waiter"), &json!(true))
    );
    let argument = json!({ "pid": pid, "counters": ["page-faults", "cycles"] });
    let request = record(&workspace, &mut editor, argument, &format!("pid-{pid}.1"));
    assert_eq!(options(&request), ["--counter=page-faults", "--counter=cycles", &format!("--pid={pid}")]);

    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(editor.command("dlight.record", json!({})).unwrap()["needsTarget"], true);
    let refusal = editor.command("dlight.record", json!({ "pid": pid })).unwrap_err();
    assert!(refusal.contains(&format!("no process {pid}")), "{refusal}");
}
