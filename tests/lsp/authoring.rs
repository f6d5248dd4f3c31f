//! Dlets and `dlight.toml` are checked, completed and explained as they are typed; and instruments in the editor.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::client::{Client, each, uri};
use crate::fixture::Workspace;

const DLET: &str = "dlets/mine.toml";
const SETTINGS: &str = "dlight.toml";

const SOUND: &str = r#"name = "mine"

[option.slow-call]
default = "1ms"
description = "What is *slow*"

[[probe]]
source = "io-calls"
fields = { file-name = "path", took = "duration" }
when = "took > slow_call"

[[metric]]
name = "slow-time"
value = "took"
"#;

/// The next diagnostics of the file, each as the text that it underlines and its message.
fn diagnostics(editor: &mut Client, file: &str, text: &str) -> Vec<(String, String)> {
    let wanted = uri(&editor.root.join(file));
    let published = editor.next_where("textDocument/publishDiagnostics", |params| params["uri"] == wanted);
    let pair =
        |it: &Value| (text[span(text, &it["range"])].to_owned(), it["message"].as_str().unwrap().to_owned());
    published["diagnostics"].as_array().unwrap().iter().map(pair).collect()
}

fn span(text: &str, range: &Value) -> std::ops::Range<usize> {
    let byte = |position: &Value| {
        let [line, column] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
        let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
        start
            + String::from_utf16(&text[start..].encode_utf16().take(column).collect::<Vec<_>>())
                .unwrap()
                .len()
    };
    byte(&range["start"])..byte(&range["end"])
}

/// Opens the text, and asks about the place of its `$`.
fn ask_at(editor: &mut Client, method: &str, file: &str, marked: &str) -> Value {
    let before = &marked[..marked.find('$').unwrap()];
    let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
    editor.open(file, &marked.replace('$', ""));
    let position = json!({ "line": before.matches('\n').count(), "character": column });
    editor.ask(method, json!({ "textDocument": editor.document(file), "position": position }))
}

fn offered(editor: &mut Client, file: &str, marked: &str) -> String {
    let labels = each(&ask_at(editor, "textDocument/completion", file, marked), "/label");
    labels.iter().map(|label| label.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The text once that item is taken.
fn completed(editor: &mut Client, file: &str, marked: &str, label: &str) -> String {
    let items = ask_at(editor, "textDocument/completion", file, marked);
    let item = items.as_array().unwrap().iter().find(|item| item["label"] == label).expect(marked);
    let mut text = marked.replace('$', "");
    text.replace_range(
        span(&text, &item["textEdit"]["range"]),
        item["textEdit"]["newText"].as_str().unwrap(),
    );
    text
}

fn explained(editor: &mut Client, file: &str, marked: &str) -> String {
    ask_at(editor, "textDocument/hover", file, marked)["contents"]["value"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn a_fault_in_a_dlet_is_underlined_exactly_until_it_is_mended() {
    let workspace = Workspace::new();
    let mut editor = workspace.editor();
    let faults = [
        ("\"took > slow_call\"", "\"file_name == '🦀' && tok > 1\"", "tok", "did you mean `took`?"),
        ("took > slow_call", "took >= 4KiB", ">=", "cannot take a time and a size"),
        ("io-calls", "io-call", "io-call", "did you mean `io-calls`?"),
        ("when =", "wen =", "wen", "unknown key `wen` (did you mean `when`?)"),
        ("when = ", "when =\u{a0}", "\u{a0}", "no-break space"),
        ("value = \"took\"", "value = \"file_name\"", "file_name", "adds up numbers"),
        ("source = \"io-calls\"\n", "", "[[probe]]", "no source"),
    ];
    for (sound, faulty, underlined, cause) in faults {
        for text in [SOUND.replace(sound, faulty), SOUND.replace(sound, faulty).replace('\n', "\r\n")] {
            editor.open(DLET, &text);
            let found = diagnostics(&mut editor, DLET, &text);
            assert!(
                matches!(&found[..], [(at, message)] if at == underlined && message.contains(cause)),
                "{found:?}"
            );
        }
    }
    editor.edit(DLET, [7, 0], [7, 0], "source = 'io-calls'\n");
    assert_eq!(diagnostics(&mut editor, DLET, ""), []);
}

#[test]
fn keys_tables_and_values_are_completed_where_they_belong() {
    let workspace = Workspace::new();
    let editor = &mut workspace.editor();
    assert_eq!(offered(editor, DLET, "name = 'a'\n$"), "description option probe metric lane");
    assert_eq!(
        offered(editor, DLET, "[[metric]]\nunit = 'ns'\n[[metric]]\nname = 'a'\nv$"),
        "description unit value over"
    );
    assert_eq!(offered(editor, DLET, "[[$"), "probe metric");
    assert_eq!(offered(editor, DLET, "[[metric]]\nunit = \"$"), "ns bytes count");
    assert_eq!(offered(editor, DLET, "[lane]\nper-thread = $\n"), "true false");
    assert_eq!(offered(editor, DLET, &format!("{SOUND}[lane]\ncolor-by = '$'")), "file-name took");
    assert_eq!(offered(editor, DLET, &format!("lane = {{ height = '$' }}\n{SOUND}")), "slow-time");
    assert_eq!(offered(editor, DLET, "# a comment$\n"), "");

    assert_eq!(completed(editor, DLET, "[[probe]]\r\nwh$\r\n", "when"), "[[probe]]\r\nwhen = \"\"\r\n");
    assert_eq!(
        completed(editor, DLET, "[[probe]]\nsource = \"io$-x\"", "io-calls"),
        "[[probe]]\nsource = \"io-calls\""
    );
    assert_eq!(completed(editor, DLET, "[lane]\npicture = $", "bars"), "[lane]\npicture = \"bars\"");
    assert_eq!(completed(editor, DLET, "[pr$]", "probe"), "[[probe]]");
    assert_eq!(ask_at(editor, "textDocument/completion", "Cargo.toml", "[$"), Value::Null);
}

#[test]
fn an_expression_is_completed_with_the_names_that_it_may_use() {
    let workspace = Workspace::new();
    let editor = &mut workspace.editor();
    let probes = "[[probe]]\nsource = 'allocations'\nfields.bytes = 'size'\n[option.least]\n[[probe]]\n";
    let at = |rest: &str| format!("{probes}{rest}");
    assert_eq!(
        offered(
            editor,
            DLET,
            &at("fields = { wait-time = 'duration' }\nwhen = \"1 < $\nsource = 'thread-states'")
        ),
        "wait_time state duration least abs max min int true false"
    );
    assert_eq!(
        offered(editor, DLET, &at("function = 'f'\n[probe.fields]\nx = 'a$'")),
        "function arg0 arg1 arg2 arg3 arg4 arg5 retval duration returned least abs max min int str word cxx_type true false"
    );
    assert!(offered(editor, DLET, &at("[[metric]]\nvalue = '$'")).starts_with("bytes size address least "));
    assert!(
        offered(editor, DLET, &at("source = 'thread-states'\nwhen = \"state == '$\""))
            .starts_with("running cpu-wait")
    );
    assert_eq!(completed(editor, DLET, &at("when = '1 > 20m$'"), "ms"), at("when = '1 > 20ms'"));
}

#[test]
fn a_hover_explains_keys_values_and_names_and_keeps_the_user_s_text_plain() {
    let workspace = Workspace::new();
    let editor = &mut workspace.editor();
    let mut at = |plain: &str, marked: &str| explained(editor, DLET, &SOUND.replace(plain, marked));
    assert!(at("when", "$when").contains("Events for which it is false are left out"));
    assert!(at("io-calls", "io-$calls").contains("`operation`, `path`"));
    assert!(at("\"path\"", "\"pa$th\"").starts_with("`path`: a text\n\nThe file"));
    assert_eq!(
        at("> slow_call", "> slow$_call"),
        "`slow_call`: an option, by default 1ms\n\nWhat is \\*slow\\*"
    );
    assert_eq!(at("\"took\"", "\"took$\""), "`took`: a field\n\n`duration`");
    assert_eq!(at("\"mine\"", "\"mi$ne\""), "");
}

#[test]
fn settings_are_checked_completed_and_explained() {
    let workspace = Workspace::new();
    let editor = &mut workspace.editor();
    let text = "[targets.app]\nprogram = 'é'\narg = []\n";
    editor.open(SETTINGS, text);
    let found = diagnostics(editor, SETTINGS, text);
    assert!(matches!(&found[..], [(at, message)] if at == "arg" && message.contains("`args`")), "{found:?}");

    let keys = offered(editor, SETTINGS, "[targets.app]\nprogram = 'a'\n$");
    assert!(keys.contains("args cwd env instruments") && !keys.contains("program"), "{keys}");
    assert!(
        offered(editor, SETTINGS, "[targets.app]\ninstruments = [\n  'io',\n  '$'\n]")
            .starts_with("clock waits io")
    );
    assert_eq!(completed(editor, SETTINGS, "[t$]", "targets"), "[targets.]");
    workspace.write("Cargo.toml", "[package]\nname = 'tool'\n");
    ["src/main.rs", "examples/demo.rs"].into_iter().for_each(|file| workspace.write(file, "fn main() {}\n"));
    assert_eq!(completed(editor, SETTINGS, "[targets.$]", "tool"), "[targets.tool]");
    assert_eq!(completed(editor, SETTINGS, "[targets.ex$]", "example:demo"), "[targets.\"example:demo\"]");
    assert_eq!(completed(editor, SETTINGS, "[targets.a]\nbase = $", "tool"), "[targets.a]\nbase = \"tool\"");
    assert!(explained(editor, SETTINGS, "[hints]\nthres$hold = 1").starts_with("`threshold`\n\n"));
    assert!(explained(editor, SETTINGS, "targets.a.instruments = ['he$ap']").contains("allocs"));
}

#[test]
fn a_saved_dlet_is_reloaded_and_checked_without_being_open() {
    let workspace = Workspace::new();
    let editor = &mut workspace.editor();
    let settings = "[targets.app]\nprogram = 'true'\ninstruments = ['clock', 'mine']\n";
    editor.open(SETTINGS, settings);
    let found = diagnostics(editor, SETTINGS, settings);
    assert!(
        matches!(&found[..], [(at, cause)] if at == "mine" && cause.contains("unknown instrument")),
        "{found:?}"
    );

    // As editors save: whole, and then under its name.
    let save = |text: &str| {
        workspace.write("dlets/saving", text);
        fs::rename(workspace.root.join("dlets/saving"), workspace.root.join(DLET)).unwrap();
    };
    save(SOUND);
    assert_eq!(diagnostics(editor, SETTINGS, settings), []);
    assert!(each(&editor.ask("dlight/instruments", json!({})), "/name").contains(&json!("mine")));

    let faulty = SOUND.replace("\"took\"", "\"tock\"");
    save(&faulty);
    assert_eq!(diagnostics(editor, DLET, &faulty)[0].0, "tock");
    fs::remove_file(workspace.root.join(DLET)).unwrap();
    let cleared = json!({ "uri": uri(&workspace.root.join(DLET)), "diagnostics": [] });
    editor.next_where("textDocument/publishDiagnostics", |params| *params == cleared);
}

const PROGRAM: &str = r#"#include <stdio.h>
__attribute__((noinline)) long scale(long value, long by) {
    return value * by;
}
int main(void) {
    for (long turn = 0; turn < 30; turn++) scale(turn, 3);
    for (long turn = 0; turn < 10; turn++) scale(turn, 5);
    for (long turn = 0; turn < 4; turn++) fclose(fopen("main.c", "r"));
}
"#;

fn built() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("main.c", PROGRAM);
    workspace.write(SETTINGS, "[targets.app]\nprogram = './app'\n");
    let status =
        Command::new("gcc").args(["-g", "-o", "app", "main.c"]).current_dir(&workspace.root).status();
    assert!(status.unwrap().success());
    workspace
}

#[test]
fn a_new_instrument_opens_and_records_as_it_is_and_replaces_nothing() {
    let workspace = built();
    let editor = &mut workspace.editor();
    for name in ["my-instrument", "my-instrument-2"] {
        let path = workspace.root.join(format!("dlets/{name}.toml"));
        assert_eq!(editor.command("dlight.newInstrument", json!({})).unwrap()["path"], json!(path));
        assert_eq!(editor.next("window/showDocument")["uri"], uri(&path));
    }
    for (name, cause) in [("io", "already"), ("my-instrument", "already"), ("../up", "cannot be a name")] {
        assert!(editor.command("dlight.newInstrument", json!({ "name": name })).unwrap_err().contains(cause));
    }
    editor.command("dlight.record", json!({ "instruments": ["my-instrument"] })).unwrap();
    editor.await_hints("main.c", |hints| hints == ["8: 100% 4"]);
}

#[test]
fn tracing_a_function_shows_its_calls_at_their_lines() {
    let workspace = built();
    let editor = &mut workspace.editor();
    assert_eq!(editor.actions("main.c", 3), Value::Null);
    let actions = editor.actions("main.c", 2);
    assert_eq!(each(&actions, "/title"), ["dlight: Trace calls of scale"]);
    editor.click(&actions[0]);
    editor.await_hints("main.c", |hints| hints.ends_with(&["6: 75% 30".into(), "7: 25% 10".into()]));
    assert!(!workspace.root.join("dlets").exists());
}

#[test]
fn instruction_counts_show_as_hints() {
    let workspace = built();
    workspace.write(
        SETTINGS,
        "[targets.app]\nprogram = './app'\ninstruments = ['line-counts']\n[hints]\nthreshold = 0\n",
    );
    let editor = &mut workspace.editor();
    editor.command("dlight.record", json!({})).unwrap();
    // Unoptimised, the product takes two instructions, and it is worked out 40 times.
    editor.await_hints("main.c", |hints| {
        hints.iter().any(|hint| hint.starts_with("3: ") && hint.ends_with(" 80"))
    });
}
