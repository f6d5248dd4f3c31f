//! Starting, ending, and messages that are out of the ordinary.

use serde_json::{Value, json};

use crate::client::each;
use crate::fixture::{HINTS, MAIN, Workspace};

#[test]
fn opening_a_folder_runs_and_writes_nothing() {
    let workspace = Workspace::new();
    workspace.write("dlight.toml", "[targets.only]\nprogram = 'touch'\nargs = ['ran']\n");
    let mut editor = workspace.editor();
    let idle = json!({
        "state": "idle", "experiment": null, "elapsed": 0.0, "program": null, "metric": null, "metrics": [], "showing": true,
        "scope": null, "trusted": true, "watching": null, "disk": null, "root": null,
    });
    assert_eq!(editor.ask("dlight/status", Value::Null), idle);
    assert_eq!(editor.hints("main.c"), [""; 0]);
    assert_eq!(editor.hover("main.c", 2), None);
    assert_eq!(each(&editor.ask("dlight/targets", json!([]))["targets"], "/name"), ["only"]);
    drop(editor);
    assert_eq!(workspace.root.read_dir().unwrap().count(), 3);
}

#[test]
fn it_exits_with_0_after_any_form_of_shutdown() {
    for params in [Value::Null, json!({}), json!([])] {
        let workspace = Workspace::new();
        let mut editor = workspace.editor();
        assert_eq!(editor.ask("shutdown", params.clone()), Value::Null);
        editor.notify("exit", params);
        assert_eq!(editor.exit_status().code(), Some(0));
    }
}

#[test]
fn it_exits_with_1_when_the_editor_just_leaves() {
    let workspace = Workspace::recorded();
    let (mut abrupt, mut crashed) = (workspace.editor(), workspace.editor());
    abrupt.notify("exit", Value::Null);
    crashed.close_input();
    assert_eq!([abrupt.exit_status().code(), crashed.exit_status().code()], [Some(1); 2]);
}

#[test]
fn a_plugin_may_register_the_lens_command_itself() {
    let workspace = Workspace::new();
    let lists_it =
        |capabilities: &Value| capabilities["executeCommandProvider"].to_string().contains("showCallers");
    assert!(!lists_it(&workspace.editor().capabilities));
    assert!(lists_it(&workspace.bare_editor().capabilities));
}

#[test]
fn bad_commands_name_their_fault_and_the_server_lives_on() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    for (name, argument, expected) in [
        ("dlight.dance", json!({}), "there are: dlight.record, dlight.stop"),
        ("dlight.open", json!({}), "missing field `path`"),
        ("dlight.record", json!({ "pid": 0 }), "dlight.record has a bad argument"),
        ("dlight.record", json!({ "program": "true", "target": "a" }), "takes one of"),
        ("dlight.metric", json!({ "name": "heat" }), "no metric `heat`; it has: cpu, alloc-bytes"),
        ("dlight.pause", Value::Null, "nothing is being recorded"),
    ] {
        let error = editor.command(name, argument).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(editor.command("dlight.stop", json!([])), Ok(Value::Null));
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn an_editor_without_a_plugin_is_shown_a_failed_command() {
    let workspace = Workspace::new();
    let mut editor = workspace.bare_editor();
    editor.command("dlight.record", json!({ "program": "[x](command:y)\x1b" })).unwrap_err();
    assert_eq!(
        editor.message(),
        "dlight: the program [x] (command:y)  is not found; build it, or correct its path"
    );
}

#[test]
fn thousands_of_quick_edits_keep_their_order() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.open("main.c", MAIN);
    for _ in 0..1000 {
        editor.edit("main.c", [1, 0], [1, 0], "ab");
        editor.edit("main.c", [1, 1], [1, 2], "");
        editor.edit("main.c", [1, 0], [1, 1], "");
    }
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn edits_outside_the_text_or_to_no_open_file_do_no_harm() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.edit("main.c", [0, 0], [5, 0], "");
    editor.open("main.c", MAIN);
    editor.edit("main.c", [900, 4], [800, 9], "// after the end");
    editor.edit("main.c", [6, 900], [6, u32::MAX], " // after the line");
    assert_eq!(editor.hints("main.c"), HINTS);
    let old_revision = editor.document("main.c")["uri"].as_str().unwrap().replace("file:", "git:");
    assert_eq!(editor.ask("dlight/lineHeat", json!({ "textDocument": { "uri": old_revision } })), json!([]));
}
