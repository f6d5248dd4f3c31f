//! A baseline's changes in hints, lenses and hovers, and the navigator's commands.

use dlight_experiment::Source;
use serde_json::{Value, json};

use crate::client::{Client, each};
use crate::fixture::{HINTS, MAIN, Workspace};

/// The usual experiment once line 6 is edited to cost nothing, with a comment above it.
fn record_fix(workspace: &Workspace, editor: &mut Client, name: &str) {
    let text = MAIN.replace("    sum += n / 3;", "    // Cheaper.\n    sum += n >> 3;");
    workspace.write("main.c", &text);
    let path = workspace.root.join("main.c");
    let mut recording = workspace.record_source(name, path.to_str().unwrap(), Source::Text(text));
    recording.samples("main:11 work:5 inner:2", 500);
    recording.samples("main:12 inner:2", 220);
    recording.finish();
    editor.next_where("dlight/status", |status| status["state"] == "idle" && is_showing(status, name));
}

fn is_showing(status: &Value, name: &str) -> bool {
    status["experiment"].as_str().is_some_and(|path| path.ends_with(&format!("/{name}.dlight")))
}

fn listed(editor: &mut Client) -> Vec<String> {
    let listings = editor.ask("dlight/experiments", json!({}));
    let marked = listings.as_array().unwrap().iter().map(|listing| {
        let mark = |key: &str, mark| if listing[key] == true { mark } else { "" };
        let name = listing["name"].as_str().unwrap();
        format!("{name}{}{}", mark("isShown", " shown"), mark("isBaseline", " baseline"))
    });
    marked.collect()
}

const CHANGED: [&str; 5] =
    ["2: 100% 1.4s +2.9%?", "5: 69% 1.0s ≈", "7: 0% 0 ▼100%", "11: 69% 1.0s ▼38%", "12: 31% 440ms +10%?"];

#[test]
fn a_baseline_stays_for_the_next_recording_whose_hints_then_show_the_change() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.command("dlight.baseline", json!({ "path": ".dlight/app.1.dlight" })).unwrap();
    assert_eq!(editor.hints("main.c"), HINTS);
    record_fix(&workspace, &mut editor, "app.2");
    assert_eq!(editor.hints("main.c"), CHANGED);
    assert_eq!(
        each(&editor.lenses("main.c"), "/command/title")[1],
        "69% total (1.0s) · 0% self · 1 caller · ▼38% better (1.6s → 1.0s)"
    );
    assert!(editor.hover("main.c", 11).unwrap().contains("▼38% better (1.6s → 1.0s)"));
    assert_eq!(editor.ask("dlight/status", json!({}))["baseline"]["summary"], "▼28% better (2.0s → 1.4s)");

    let missing = editor.command("dlight.baseline", json!({ "path": "main.c" })).unwrap_err();
    assert!(missing.contains("main.c"), "{missing}");
    assert_eq!(editor.hints("main.c"), CHANGED);
    editor.command("dlight.baseline", json!({})).unwrap();
    assert_eq!(editor.hints("main.c")[0], "2: 100% 1.4s");
}

#[test]
fn the_previous_run_follows_each_recording_and_a_live_one_is_not_compared() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.command("dlight.baseline", json!({ "previous": true })).unwrap();
    assert_eq!(editor.ask("dlight/status", json!({}))["baseline"]["compared"], false);
    record_fix(&workspace, &mut editor, "app.2");
    assert_eq!(editor.hints("main.c"), CHANGED);
    record_fix(&workspace, &mut editor, "app.3");
    assert_eq!(listed(&mut editor), ["app.3 shown", "app.2 baseline", "app.1"]);

    let mut live = workspace.record("app.4");
    live.samples("main:5", 10);
    live.flush();
    editor.await_hints("main.c", |hints| hints == ["5: 100% 20ms"]);
    for command in ["dlight.delete", "dlight.baseline"] {
        let refusal = editor.command(command, json!({ "path": ".dlight/app.4.dlight" })).unwrap_err();
        assert!(refusal.ends_with("stop the recording first"), "{refusal}");
    }
}

#[test]
fn experiments_are_renamed_copied_merged_and_deleted_without_losing_any() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    record_fix(&workspace, &mut editor, "app.2");
    let path = |name| workspace.experiment(name);
    editor.command("dlight.baseline", json!({ "path": path("app.1") })).unwrap();
    editor.command("dlight.rename", json!({ "path": path("app.1"), "name": "before" })).unwrap();
    assert_eq!(listed(&mut editor), ["app.2 shown", "before baseline"]);
    assert_eq!(editor.hints("main.c"), CHANGED);

    for (command, argument, cause) in [
        ("rename", json!({ "path": path("app.2"), "name": "before" }), "exists"),
        ("rename", json!({ "path": path("app.2"), "name": "../out" }), "slash"),
        ("saveAs", json!({ "path": path("app.2"), "to": path("before") }), "exists"),
        ("saveAs", json!({ "path": path("app.2"), "to": "main.c", "replace": true }), "not an experiment"),
        ("delete", json!({ "path": "main.c" }), "not among"),
        ("merge", json!({ "paths": [path("app.2")] }), "at least two"),
    ] {
        let refusal = editor.command(&format!("dlight.{command}"), argument).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    editor.command("dlight.saveAs", json!({ "path": path("before"), "to": "kept.dlight" })).unwrap();
    assert_eq!(
        std::fs::read(workspace.root.join("kept.dlight")).unwrap(),
        std::fs::read(path("before")).unwrap()
    );

    let merged = editor.command("dlight.merge", json!({ "paths": [path("app.2"), path("before")] })).unwrap();
    assert!(is_showing(&merged, "merged.1"));
    editor.command("dlight.delete", json!({ "path": path("before") })).unwrap();
    assert_eq!(listed(&mut editor), ["app.2", "merged.1 shown"]);
    assert_eq!(editor.hints("main.c"), ["2: 83% 2.8s", "5: 58% 2.0s", "11: 76% 2.6s", "12: 24% 840ms"]);
}
