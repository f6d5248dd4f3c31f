//! Hints stay on the right line of the right file.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use dlight_experiment::Source;
use serde_json::json;

use crate::client::{Client, each, numbered, uri, with_plugin};
use crate::fixture::{HINTS, MAIN, Workspace};

const NONE: [&str; 0] = [];

#[test]
fn everything_follows_its_line_through_unsaved_edits() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.open("main.c", MAIN);
    editor.edit("main.c", [0, 0], [0, 0], "// one\n// two\n");
    editor.edit("main.c", [7, 15], [7, 16], "4");
    editor.edit("main.c", [11, 0], [12, 0], "");
    assert_eq!(editor.hints("main.c"), ["4: 70% 1.4s", "7: 50% 1.0s", "12: 20% 400ms"]);
    assert_eq!(each(&editor.lenses("main.c"), "/range/start/line"), [2, 5, 10]);
    assert_eq!(numbered(&editor.ask("dlight/hotLines", json!({})), "/line", "/function"), ["4: inner"]);
    assert!(editor.hover("main.c", 4).unwrap().contains("`main` at [main.c:12]"));
    assert_eq!(editor.hover("main.c", 8), None);

    editor.edit("main.c", [7, 15], [7, 16], "3");
    assert_eq!(editor.hints("main.c")[2], "8: 30% 596ms");
    editor.notify("textDocument/didClose", json!({ "textDocument": editor.document("main.c") }));
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn edits_are_placed_in_utf_16_units() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.open("main.c", &MAIN.replace("    return n", "🦀é!    return n"));
    editor.edit("main.c", [1, 3], [1, 4], "");
    editor.edit("main.c", [1, 0], [1, 3], "");
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn hints_follow_a_branch_switch_and_come_back() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    assert_eq!(editor.hints("main.c"), HINTS);
    let (functions, main) = MAIN.split_at(MAIN.find("int main").unwrap());
    workspace.write("main.c", format!("{main}{}", functions.replace("n * n", "n << 1")));
    assert_eq!(editor.hints("main.c"), ["2: 80% 1.6s", "3: 20% 400ms", "10: 50% 1.0s", "11: 30% 596ms"]);
    fs::remove_file(workspace.root.join("main.c")).unwrap();
    assert_eq!(editor.ask("dlight/hotLines", json!({})), json!([]));
    workspace.write("main.c", MAIN);
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    let windows = format!("\u{feff}{}", MAIN.replace('\n', "\r\n"));
    for (recorded, current) in [(MAIN, &*windows), (&windows, MAIN), (&windows, &windows)] {
        let workspace = Workspace::new();
        let path = workspace.root.join("main.c");
        workspace
            .record_source("app.1", path.to_str().unwrap(), Source::Text(recorded.into()))
            .usual()
            .finish();
        workspace.write("main.c", current);
        let mut editor = workspace.editor();
        assert_eq!(editor.hints("main.c"), HINTS);
        editor.open("main.c", current);
        assert_eq!(
            each(&editor.hints_in("main.c", [9, 0], [9, 99]), "/position/character"),
            ["    work(1);".len()]
        );
        assert_eq!(each(&editor.lenses("main.c"), "/range/start/line"), [0, 3, 8]);
    }
}

#[test]
fn a_symlinked_workspace_gets_hints_and_links_in_its_own_spelling() {
    let workspace = Workspace::recorded();
    let link = workspace.beside("link");
    symlink(&workspace.root, &link).unwrap();
    let mut editor = Client::start(&link, with_plugin());
    assert_eq!(editor.ask("dlight/hotLines", json!({}))[0]["uri"], uri(&link.join("main.c")));
    editor.open("main.c", &format!("\n{MAIN}"));
    assert_eq!(editor.hints("main.c")[0], "3: 70% 1.4s");
    assert!(editor.hover("main.c", 3).unwrap().contains(&format!("({}#L6)", uri(&link.join("main.c")))));
}

#[test]
fn a_namesake_gets_nothing_even_with_the_same_text() {
    let workspace = Workspace::recorded();
    workspace.write("other/main.c", MAIN);
    let mut editor = workspace.editor();
    editor.open("other/main.c", MAIN);
    assert_eq!(editor.hints("other/main.c"), NONE);
    assert_eq!(editor.lenses("other/main.c"), json!([]));

    let neighbour = Workspace::new();
    let mut editor = neighbour.editor();
    editor.command("dlight.open", json!({ "path": workspace.experiment("app.1") })).unwrap();
    assert_eq!(editor.hints("main.c"), NONE);
    assert_eq!(editor.hints(workspace.root.join("main.c").to_str().unwrap()), HINTS);
}

#[test]
fn a_moved_or_copied_workspace_keeps_its_hints_while_the_files_are_the_same_ones() {
    let (workspace, copy) = (Workspace::recorded(), Workspace::new());
    copy.write(".dlight/app.1.dlight", fs::read(workspace.experiment("app.1")).unwrap());
    assert_eq!(copy.editor().hints("main.c"), HINTS);

    let moved = workspace.beside("moved");
    fs::rename(&workspace.root, &moved).unwrap();
    let mut editor = Client::start(&moved, with_plugin());
    assert_eq!(editor.hints("main.c"), HINTS);
    fs::write(moved.join("main.c"), "// another program\nint main(void) {\n    work(1);\n}\n").unwrap();
    assert_eq!(editor.hints("main.c"), NONE);
}

#[test]
fn a_foreign_or_relative_path_counts_only_through_the_source_map() {
    for (recorded, from) in [("/build/7/main.c", "/build/7"), ("main.c", "")] {
        let workspace = Workspace::new();
        workspace.record_source("app.1", recorded, Source::Text(MAIN.into())).usual().finish();
        let mut editor = workspace.editor();
        assert_eq!(editor.hints("main.c"), NONE);
        workspace.write("dlight.toml", format!("[sources.map]\n'{from}' = '.'\n"));
        assert_eq!(editor.await_hints("main.c", |hints| !hints.is_empty()), HINTS);
    }
}

#[test]
fn a_source_that_was_not_archived_is_trusted_only_if_older_than_the_run() {
    let workspace = Workspace::new();
    let path = workspace.root.join("main.c");
    workspace.record_source("app.1", path.to_str().unwrap(), Source::Absent).usual().finish();
    let mut editor = workspace.editor();
    assert_eq!(editor.hints("main.c"), HINTS);
    workspace.write("main.c", format!("\n{MAIN}"));
    fs::File::open(path).unwrap().set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
    assert_eq!(editor.hints("main.c")[0], "3: 70% 1.4s");
    assert_eq!(workspace.editor().hints("main.c"), NONE);
}

#[test]
fn a_source_edited_between_build_and_recording_gets_no_hints_and_one_message() {
    let workspace = Workspace::new();
    let path = workspace.root.join("main.c");
    workspace.record_source("app.1", path.to_str().unwrap(), Source::Changed).usual().finish();
    let mut editor = workspace.editor();
    let message = editor.message();
    assert!(message.contains("main.c") && message.contains("rebuild"), "{message}");
    editor.open("main.c", MAIN);
    assert_eq!(
        (editor.hints("main.c").len(), editor.lenses("main.c"), editor.hover("main.c", 2)),
        (0, json!([]), None)
    );
    assert_eq!(editor.ask("dlight/hotLines", json!({})), json!([]));
    assert_eq!(editor.other_messages(), NONE);
}
