//! Several roots in one window, trust, versions and disk use.

use serde_json::{Value, json};

use crate::building::SLOW;
use crate::client::{Client, each, uri, with_plugin};
use crate::fixture::{HINTS, MAIN, Workspace};

fn folder(workspace: &Workspace) -> Value {
    json!({ "uri": uri(&workspace.root), "name": "folder" })
}

fn editor(roots: &[&Workspace], options: Value) -> Client {
    let folders: Vec<_> = roots.iter().map(|root| folder(root)).collect();
    let parameters = json!({ "workspaceFolders": folders, "capabilities": with_plugin(), "initializationOptions": options });
    Client::start_with(&roots[0].root, parameters)
}

fn main_of(workspace: &Workspace) -> String {
    workspace.root.join("main.c").to_str().unwrap().to_owned()
}

fn focus(editor: &mut Client, workspace: &Workspace) -> Value {
    editor.notify("dlight/focus", editor.document(&main_of(workspace)));
    editor.ask("dlight/status", json!({}))
}

#[test]
fn each_root_shows_its_own_experiment_and_the_status_follows_the_focus() {
    let (one, other) = (Workspace::recorded(), Workspace::new());
    let mut recording = other.record("other.1");
    recording.samples("main:11", 500);
    recording.finish();
    let mut editor = editor(&[&one, &other], Value::Null);
    assert_eq!(editor.hints(&main_of(&one)), HINTS);
    assert_eq!(editor.hints(&main_of(&other)), ["11: 100% 1.0s"]);

    for (workspace, name) in [(&other, "other.1"), (&one, "app.1")] {
        let experiment = json!(workspace.experiment(name));
        assert_eq!(focus(&mut editor, workspace)["experiment"], experiment);
        let told = editor.next_where("dlight/status", |status| status["experiment"] == experiment);
        assert_eq!(told["root"], workspace.root.file_name().unwrap().to_str().unwrap());
    }
}

#[test]
fn a_target_is_recorded_in_its_own_root_which_stays_active_meanwhile() {
    let (one, other) = (Workspace::new(), Workspace::new());
    one.write("dlight.toml", "targets.quick.program = 'true'\n");
    other.write("dlight.toml", SLOW);
    let mut editor = editor(&[&one, &other], Value::Null);
    let targets = editor.ask("dlight/targets", json!({}))["targets"].take();
    assert_eq!(each(&targets, "/name"), ["quick", "slow"]);

    let answer = editor.command("dlight.record", targets[1]["record"].clone());
    assert_eq!(answer, Ok(json!({ "experiment": other.experiment("slow.1") })));
    editor.await_state("building");
    assert_eq!(focus(&mut editor, &one)["state"], "building");
    editor.command("dlight.stop", json!({})).unwrap();
    editor.await_state("idle");
    assert!(!one.root.join(".dlight").exists());
    assert!(
        editor.command("dlight.record", json!({ "root": "/" })).unwrap_err().contains("not in the workspace")
    );
}

#[test]
fn a_root_that_is_added_gets_the_open_buffers_and_one_that_is_removed_shows_nothing() {
    let (one, other) = (Workspace::new(), Workspace::recorded());
    let (mut editor, file) = (editor(&[&one], Value::Null), main_of(&other));
    editor.open(&file, &format!("// new\n{MAIN}"));
    let mut change = |added: Value, removed: Value| {
        let event = json!({ "event": { "added": added, "removed": removed } });
        editor.notify("workspace/didChangeWorkspaceFolders", event);
        editor.hints(&file).into_iter().next()
    };
    assert_eq!(change(json!([folder(&other)]), json!([])).unwrap(), "3: 70% 1.4s");
    assert_eq!(change(json!([]), json!([folder(&other)])), None);
}

#[test]
fn an_untrusted_workspace_shows_hints_and_runs_nothing_until_it_is_trusted() {
    let workspace = Workspace::recorded();
    workspace.write("dlight.toml", "[targets.only]\nprogram = 'true'\nbuild = 'touch built'\n");
    let mut editor = editor(&[&workspace], json!({ "trusted": false }));
    assert_eq!(
        (editor.hints("main.c"), editor.record_lenses("main.c")),
        (HINTS.map(String::from).into(), json!([]))
    );
    for (command, argument) in
        [("record", json!({})), ("record", json!({ "program": "true" })), ("watch", json!({}))]
    {
        assert!(editor.command(&format!("dlight.{command}"), argument).unwrap_err().contains("not trusted"));
    }
    let wish = json!({ "commandLine": "only", "instruments": ["clock"], "counters": [] });
    let answer = editor.ask("dlight/page", json!({ "id": 1, "method": "record", "params": wish }));
    assert!(answer["error"].to_string().contains("not trusted"), "{answer}");
    assert!(!workspace.root.join("built").exists());

    editor.notify("dlight/trust", json!({ "trusted": true }));
    assert_eq!(each(&editor.record_lenses("main.c"), "/command/title"), ["Record"]);
    editor.command("dlight.record", json!({})).unwrap();
    editor.await_state("building");
    editor.await_state("idle");
    assert!(workspace.root.join("built").exists());
}

#[test]
fn a_plugin_of_another_version_is_told_so() {
    let (workspace, own) = (Workspace::new(), env!("CARGO_PKG_VERSION"));
    let message = editor(&[&workspace], json!({ "version": "0.0.1" })).message();
    assert!(message.contains("plugin is version 0.0.1") && message.contains(own), "{message}");
    assert_eq!(editor(&[&workspace], json!({ "version": own })).other_messages(), [""; 0]);
}

#[test]
fn the_status_has_the_disk_that_experiments_and_builds_take() {
    let workspace = Workspace::recorded();
    workspace.write(".dlight/build/cmake/_/app", vec![0; 3_000_000]);
    let mut editor = workspace.editor();
    let size = editor.ask("dlight/experiments", json!({}))[0]["size"].take();
    let disk = editor.ask("dlight/status", json!({}))["disk"].take();
    assert_eq!(disk, format!("1 experiment, {}; builds, 3.0 MB", size.as_str().unwrap()));

    workspace.record("app.2").usual().finish();
    editor.next_where("dlight/status", |status| status["disk"].to_string().contains("2 experiments"));
}
