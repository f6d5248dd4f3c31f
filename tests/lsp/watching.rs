//! Watch mode records after each change, and tells the difference from the run before.

use std::process::Command;

use serde_json::{Value, json};

use crate::building::SPIN;
use crate::client::Client;
use crate::fixture::Workspace;

fn source(share_of_a_second: u32) -> String {
    SPIN.replace("WORD", "\"done\"").replace("PER_SEC / 2", &format!("PER_SEC / {share_of_a_second}"))
}

/// In one step, as editors do.
fn save(workspace: &Workspace, text: &str) {
    workspace.write("draft", text);
    std::fs::rename(workspace.root.join("draft"), workspace.root.join("main.c")).unwrap();
}

fn await_run(editor: &mut Client, workspace: &Workspace, name: &str) -> Value {
    let experiment = json!(workspace.experiment(name));
    editor
        .next_where("dlight/status", |status| status["state"] == "idle" && status["experiment"] == experiment)
}

#[test]
fn a_saved_source_is_built_recorded_and_compared_and_a_broken_one_does_not_end_the_watch() {
    let workspace = Workspace::new();
    workspace.write("main.c", source(1));
    // Its build writes a source each time, which must not start the next.
    workspace.write("dlight.toml", "[targets.app]\nbase = 'main.c'\nbuild = 'touch version.h'\n");
    let mut editor = workspace.editor();
    editor.open("main.c", &source(1));
    assert_eq!(editor.command("dlight.watch", json!({})), Ok(json!({ "watching": "app" })));
    assert_eq!(await_run(&mut editor, &workspace, "app.1")["watching"], "app");

    save(&workspace, "not C");
    while !editor.message().contains("the build failed") {}
    save(&workspace, &source(4));
    let baseline = await_run(&mut editor, &workspace, "app.2")["baseline"].take();
    assert_eq!(baseline["path"], json!(workspace.experiment("app.1")));
    let summary = baseline["summary"].as_str().unwrap();
    assert!(summary.contains('▼'), "{summary}");
    while editor.message() != format!("dlight: app: {summary}") {}

    assert_eq!(editor.command("dlight.watch", json!({})), Ok(json!({ "watching": null })));
    let status = editor.ask("dlight/status", json!({}));
    assert_eq!([&status["watching"], &status["baseline"]], [&Value::Null; 2]);
}

#[test]
fn a_program_that_the_user_rebuilds_is_recorded_again() {
    let workspace = Workspace::new();
    let build = |share| {
        workspace.write("main.c", source(share));
        let mut compiler = Command::new("cc");
        assert!(
            compiler
                .args(["-O2", "-g", "main.c", "-o", "app"])
                .current_dir(&workspace.root)
                .status()
                .unwrap()
                .success()
        );
    };
    build(4);
    let mut editor = workspace.editor();
    assert_eq!(editor.command("dlight.watch", json!({})).unwrap()["needsTarget"], true);
    editor.command("dlight.watch", json!({ "target": "app" })).unwrap();
    await_run(&mut editor, &workspace, "app.1");
    build(5);
    assert_eq!(await_run(&mut editor, &workspace, "app.2")["baseline"]["compared"], true);
}
