//! Finding targets and the places for Record lenses, by reading files only.

use expect_test::expect;
use serde_json::{Value, json};

use crate::client::{dlight, each, numbered, uri};
use crate::fixture::Workspace;

const PROJECTS: &str = r#"
--- Cargo.toml
[workspace]
members = ["tool", "other"]
--- tool/Cargo.toml
[package]
name = "tool"
autoexamples = false
[[bin]]
name = "renamed"
path = "src/bin/old.rs"
[[example]]
name = "shown"
[[example]]
name = "plugin"
crate-type = ["cdylib"]
--- tool/build.rs
fn main() {}
--- tool/src/lib.rs
mod parse;
--- tool/src/parse/mod.rs
#[test]
fn reads() {}
--- tool/src/main.rs
fn main() {}
--- tool/src/bin/old.rs
--- tool/src/bin/nested/main.rs
--- tool/examples/shown.rs
--- tool/examples/plugin.rs
--- tool/examples/hidden.rs
--- tool/tests/whole.rs
--- tool/benches/speed.rs
--- other/Cargo.toml
package.name = "other"
--- other/tests/whole.rs
--- vendor/dep/Cargo.toml
package.name = "dep"
--- vendor/dep/src/main.rs
--- native/CMakeLists.txt
PROJECT(Viewer C)
set(SOURCES main.c)
# add_executable(commented a.c)
add_executable(${PROJECT_NAME} ${SOURCES})
add_executable(found IMPORTED)
function(helper name)
  add_executable(${name} a.c)
endfunction()
--- native/main.c
int main(void) { return 0; }
--- service/go.mod
module example.com/service/v2
--- service/a_generate.go
//go:build ignore
package other
--- service/main.go
package main
--- service/store/store.go
package store
--- service/store/store_test.go
package store
--- shop/pom.xml
--- shop/src/main/java/shop/Till.java
package shop;
class Till { public static void main(String[] args) {} }
--- shop/src/main/java/shop/Quiet.java
class Quiet { /* void main() */ }
--- game/build.gradle.kts
--- game/src/main/java/Game.java
void main() {}
--- .vscode/launch.json
{ "configurations": [
    // Comments and closing commas are allowed here.
    { "name": "Big", "type": "cppdbg", "request": "launch", "program": "${workspaceFolder}/out/app",
      "args": ["a b"], "linux": { "environment": [{ "name": "N", "value": "3" }] }, },
    { "name": "Tool", "type": "lldb", "request": "launch", "cargo": { "args": ["build", "--bin=tool"] } },
    { "name": "Script", "type": "debugpy", "request": "launch", "module": "pack.run" },
    { "name": "Asks", "type": "lldb", "request": "launch", "program": "${input:which}" },
    { "name": "Attach", "type": "lldb", "request": "attach", "program": "app" },
] }
"#;

fn arguments(lenses: &Value) -> Vec<String> {
    numbered(lenses, "/range/start/line", "/command/arguments/0/target")
}

#[test]
fn every_kind_of_project_is_listed_with_no_tool_at_hand() {
    let workspace = Workspace::with(PROJECTS);
    let listed = dlight(&workspace.root).arg("targets").env("PATH", "").output().unwrap();
    expect![[r#"
        renamed                         Cargo        binary of tool/src/bin/old.rs
        tool                            Cargo        binary of tool/src/main.rs
        nested                          Cargo        binary of tool/src/bin/nested/main.rs
        example:shown                   Cargo        example of tool/examples/shown.rs
        bench:speed                     Cargo        benchmarks of tool/benches/speed.rs
        test:whole                      Cargo        tests of other/tests/whole.rs
        test:whole@tool/tests/whole.rs  Cargo        tests of tool/tests/whole.rs
        unit:tool                       Cargo        unit tests of tool/src/lib.rs
        Viewer                          CMake        executable of native/CMakeLists.txt
        service                         Go           main package in service
        test:store                      Go           tests of the package in service/store
        shop.Till                       Maven        main class in shop/src/main/java/shop/Till.java
        Game                            Gradle       main class in game/src/main/java/Game.java
        launch:Big                      launch.json  N=3 ./out/app 'a b'
        launch:Tool                     launch.json  binary of tool/src/main.rs
        launch:Script                   launch.json  python3 -m pack.run
    "#]]
    .assert_eq(&String::from_utf8(listed.stdout).unwrap());

    let rows: Value = serde_json::from_str(&workspace.dlight(&["targets", "--format", "json"]).1).unwrap();
    assert_eq!(workspace.editor().targets(), each(&rows, "/name"));
    assert!(!workspace.root.join(".dlight").exists());
}

#[test]
fn a_lens_records_its_own_main_or_test_under_the_listed_name() {
    let workspace = Workspace::with(PROJECTS);
    let mut editor = workspace.editor_with_terminal();
    editor.replies.insert("dlight/runInTerminal", json!({ "error": { "code": 1, "message": "not now" } }));
    for (file, title, name) in [
        ("tool/src/main.rs", "Record", "tool"),
        ("tool/src/parse/mod.rs", "Record test", "unit:tool#parse::reads"),
        ("native/main.c", "Record", "Viewer"),
        ("shop/src/main/java/shop/Till.java", "Record", "shop.Till"),
    ] {
        let lenses = editor.record_lenses(file);
        assert_eq!(each(&lenses, "/command/title"), [title]);
        editor.click(&lenses[0]);
        let command = each(&editor.next("dlight/runInTerminal")["command"], "");
        assert_eq!(command.last().unwrap(), &format!("--target={name}"));
        assert_eq!(editor.await_state("building")["program"], name);
        editor.await_state("idle");
    }
    assert_eq!(editor.record_lenses("tool/build.rs"), json!([]));
}

#[test]
fn lenses_follow_the_buffer_and_can_be_turned_off() {
    let workspace = Workspace::with(PROJECTS);
    let (mut editor, file) = (workspace.editor(), "service/store/store_test.go");
    editor.open(file, "package store\nfunc TestA(t *testing.T) {}\n");
    editor.edit(file, [1, 0], [1, 0], "func BenchmarkB(b *testing.B) {}\n");
    assert_eq!(
        arguments(&editor.record_lenses(file)),
        [format!("2: ./{file}#BenchmarkB"), format!("3: ./{file}#TestA")]
    );

    workspace.write("dlight.toml", "hints.record-lenses = false\n");
    while editor.record_lenses(file) != json!([]) {
        editor.next("dlight/changed");
    }
}

#[test]
fn a_main_that_only_make_can_link_leaves_the_choice_to_the_user() {
    let workspace = Workspace::new();
    workspace.write("Makefile", "");
    let mut editor = workspace.editor();
    let argument = editor.record_lenses("main.c")[0]["command"]["arguments"][0].take();
    assert_eq!(editor.command("dlight.record", argument).unwrap()["needsTarget"], true);
}

#[test]
fn the_current_script_is_offered_first_and_is_the_target_where_there_is_no_other() {
    let workspace = Workspace::with("--- run me\n#!/usr/bin/env sh\necho ran\n--- notes.txt\nhello\n");
    let (mut editor, script) = (workspace.editor(), json!({ "uri": uri(&workspace.root.join("run me")) }));
    let listed = editor.ask("dlight/targets", script.clone())["targets"].take();
    assert_eq!([each(&listed, "/name"), each(&listed, "/kind")], [["./run me"], ["Current file"]]);
    let notes = editor.document("notes.txt");
    assert_eq!(editor.command("dlight.record", notes).unwrap()["needsTarget"], true);

    editor.command("dlight.record", script).unwrap();
    editor.next_where("window/logMessage", |log| log["message"].as_str().unwrap().starts_with("ran"));
}

#[test]
fn arguments_typed_after_a_discovered_target_are_saved_over_it() {
    let workspace = Workspace::with(PROJECTS);
    let mut editor = workspace.editor();
    for (line, name) in [("tool --fast", "tool"), ("N=1 tool", "tool-2"), ("tool --fast", "tool")] {
        assert_eq!(
            editor.command("dlight.saveTarget", json!({ "commandLine": line })),
            Ok(json!({ "target": name }))
        );
    }
    assert_eq!(
        std::fs::read_to_string(workspace.root.join("dlight.toml")).unwrap(),
        "[targets.tool]\nargs = [\"--fast\"]\n\n[targets.tool-2]\nbase = \"tool\"\nenv = { N = \"1\" }\n"
    );
    assert_eq!(editor.targets().iter().filter(|name| *name == "tool").count(), 1);
}

#[test]
fn a_typo_gives_its_line_and_the_nearest_name() {
    let workspace = Workspace::with(PROJECTS);
    for (settings, target, expected) in [
        ("[targets.tool]\n\nagrs = []\n", "tool", "dlight.toml:3: unknown key `agrs` (did you mean `args`?)"),
        ("\n[targets.toll]\n", "toll", "dlight.toml:2: `toll` needs a `program`"),
        ("\n[targets.toll]\n", "toll", "(did you mean `tool`?)"),
        ("", "viewer", "unknown target `viewer` (did you mean `Viewer`?)"),
    ] {
        workspace.write("dlight.toml", settings);
        let (status, said) = workspace.dlight(&["record", "--target", target]);
        assert!(status == 125 && said.contains(expected), "{said}");
    }
}

#[test]
fn the_published_schema_is_the_binary_s() {
    let (status, schema) = Workspace::new().dlight(&["targets", "--schema"]);
    let [printed, published] = [&schema, include_str!("../../docs/dlight.schema.json")]
        .map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!((status, &printed), (0, &published), "run: dlight targets --schema > docs/dlight.schema.json");
    assert_eq!(printed["properties"]["targets"]["additionalProperties"]["additionalProperties"], false);
}
