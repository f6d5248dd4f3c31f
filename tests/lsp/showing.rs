//! Hints, heat, lenses, hovers, hot lines and code actions of a finished experiment.

use serde_json::{Value, json};

use crate::client::{Client, each, numbered, uri};
use crate::fixture::{HINTS, MAIN, Workspace};

#[test]
fn hints_give_each_costly_line_s_total_at_its_end_in_utf_16() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    assert_eq!(editor.hints("main.c"), HINTS);
    let end = MAIN.lines().nth(1).unwrap().chars().count() + 1;
    assert_eq!(
        each(&editor.hints_in("main.c", [0, 0], [3, 0]), "/position"),
        [json!({ "line": 1, "character": end })]
    );
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn heat_has_the_lines_of_the_hints() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    let heat = editor.ask("dlight/lineHeat", json!({ "textDocument": editor.document("main.c") }));
    assert_eq!(numbered(&heat, "/line", "/label"), HINTS);
    assert_eq!(each(&heat, "/share"), [0.7, 0.5, 0.298, 0.8, 0.2]);
    assert_eq!(each(&heat, "/level"), [5, 5, 4, 5, 4]);
}

#[test]
fn hot_lines_rank_by_self_cost() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    assert_eq!(
        numbered(&editor.ask("dlight/hotLines", Value::Null), "/line", "/function"),
        ["2: inner", "6: work"]
    );
    let path = workspace.root.join("main.c");
    let hottest = json!([{
        "uri": uri(&path), "path": path, "line": 1, "function": "inner", "label": "70% 1.4s",
        "text": "return n * n; // größer 🦀", "share": 0.7, "level": 5,
    }]);
    assert_eq!(editor.ask("dlight/hotLines", json!({ "limit": 1 })), hottest);
}

#[test]
fn a_lens_gives_total_self_and_callers() {
    let workspace = Workspace::recorded();
    let lenses = workspace.editor().lenses("main.c");
    let titles = [
        "1: 70% total (1.4s) · 70% self · 2 callers",
        "4: 80% total (1.6s) · 30% self · 1 caller",
        "9: 100% total (2.0s) · 0% self · no callers",
    ];
    assert_eq!(numbered(&lenses, "/range/start/line", "/command/title"), titles);
    let callers = &lenses[0]["command"]["arguments"][0]["callers"];
    assert_eq!(numbered(callers, "/line", "/label"), ["5: 50% 1.0s", "11: 20% 400ms"]);
    assert_eq!(each(callers, "/function"), ["work", "main"]);
}

#[test]
fn a_click_on_a_lens_asks_which_caller_and_goes_there() {
    let workspace = Workspace::recorded();
    let mut editor = Client::start(&workspace.root, json!({ "window": { "showMessage": {} } }));
    editor
        .replies
        .insert("window/showMessageRequest", json!({ "result": { "title": "20% 400ms  main, line 11" } }));
    let lenses = editor.lenses("main.c");
    editor.click(&lenses[0]);
    assert_eq!(editor.next("window/showDocument")["selection"]["start"]["line"], 10);
}

#[test]
fn instances_of_a_template_are_told_apart() {
    let workspace = Workspace::new();
    let mut recording = workspace.record("app.1");
    recording.samples("square<int>:2", 100);
    recording.samples("square<$(bug)>:2", 300);
    recording.finish();
    let titles = [
        "square<$ (bug)>: 75% total (600ms) · 75% self · no callers",
        "square<int>: 25% total (200ms) · 25% self · no callers",
    ];
    assert_eq!(each(&workspace.editor().lenses("main.c"), "/command/title"), titles);
}

#[test]
fn a_hover_lists_every_metric_and_links_callers_and_callees() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    let link = uri(&workspace.root.join("main.c")).replace('(', "%28").replace(')', "%29");
    let line = "**This line** in `work`\n\
        - cpu: 30% 596ms total, 30% 596ms self\n\
        - alloc-bytes: 60% 12 MB total, 60% 12 MB self\n\n\
        **Callers** (cpu)\n- 30% 596ms `main` at [main.c:10](URI#L10)";
    assert_eq!(editor.hover("main.c", 6).unwrap().replace(&link, "URI"), line);
    let function = "**Function** `work`\n\
        - cpu: 80% 1.6s total, 30% 600ms self\n\
        - alloc-bytes: 60% 12 MB total, 60% 12 MB self\n\n\
        **Callers** (cpu)\n- 80% 1.6s `main` at [main.c:10](URI#L10)\n\n\
        **Callees** (cpu)\n- 50% 1.0s `inner` at [main.c:1](URI#L1)";
    assert_eq!(editor.hover("main.c", 4).unwrap().replace(&link, "URI"), function);
    assert!(editor.hover("main.c", 12).unwrap().contains("alloc-bytes: 40% 8.0 MB"));
    assert_eq!([editor.hover("main.c", 7), editor.hover("main.c", 900)], [None, None]);
}

#[test]
fn names_stay_text_in_a_hover() {
    let workspace = Workspace::new();
    let file = "*a*_[b](c).c";
    workspace.write(file, MAIN);
    let source = dlight_experiment::Source::Text(MAIN.to_owned());
    let mut recording = workspace.record_source("app.1", workspace.root.join(file).to_str().unwrap(), source);
    recording.samples("`[x](command:y)\n#<b>:10 inner:2", 100);
    recording.finish();
    let hover = workspace.editor().hover(file, 2).unwrap();
    assert!(hover.contains(r"`` `[x](command:y) #<b> `` at [\*a\*\_\[b\]\(c\)\.c:10](file:///"), "{hover}");
    assert!(hover.ends_with("%28c%29.c#L10)"), "{hover}");
}

#[test]
fn a_client_that_reads_no_markdown_gets_plain_text() {
    let workspace = Workspace::recorded();
    let capabilities = json!({ "textDocument": { "hover": { "contentFormat": ["plaintext"] } } });
    let expected =
        "This line in main\n- cpu: 20% 400ms total, 0% self\n\nCallees (cpu)\n- 20% 400ms inner at main.c:1";
    assert_eq!(Client::start(&workspace.root, capabilities).hover("main.c", 11).unwrap(), expected);
}

#[test]
fn another_metric_changes_hints_and_lasts_into_the_next_experiment() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    editor.command("dlight.metric", json!({ "name": "alloc-bytes" })).unwrap();
    let hints = ["6: 60% 12 MB", "10: 60% 12 MB", "12: 40% 8.0 MB"];
    assert_eq!(editor.hints("main.c"), hints);
    let status = editor.next_where("dlight/status", |status| status["metric"] == "alloc-bytes");
    assert_eq!(each(&status["metrics"], "/total"), ["2.0s", "20 MB"]);
    workspace.record("app.2").usual().finish();
    editor.next_where("dlight/status", |status| status["experiment"] == json!(workspace.experiment("app.2")));
    assert_eq!(editor.hints("main.c"), hints);
}

#[test]
fn the_toggle_hides_all_but_the_hot_lines() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    assert_eq!(editor.command("dlight.toggle", json!({})), Ok(json!({ "showing": false })));
    assert_eq!(
        (editor.hints("main.c").len(), editor.lenses("main.c"), editor.hover("main.c", 2)),
        (0, json!([]), None)
    );
    assert_eq!(each(&editor.ask("dlight/hotLines", json!({})), "/line"), [1, 5]);
    editor.command("dlight.toggle", json!({ "showing": true })).unwrap();
    assert_eq!(editor.hints("main.c"), HINTS);
}

#[test]
fn saved_settings_apply_at_once_and_bad_ones_are_reported() {
    let workspace = Workspace::recorded();
    let mut editor = workspace.editor();
    workspace.write("dlight.toml", "[hints]\nthreshold = 0.1\n");
    assert_eq!(editor.await_hints("main.c", |hints| hints != HINTS)[3], "7: 0.2% 4.0ms");
    workspace.write("dlight.toml", "[hints]\ntreshold = 60\n");
    assert!(editor.message().contains("dlight.toml:2: unknown key `treshold` (did you mean `threshold`?)"));
    assert!(!editor.hints("main.c").is_empty());
}

#[test]
fn code_actions_are_the_menu_of_an_editor_without_a_plugin() {
    let workspace = Workspace::recorded();
    workspace.write("dlight.toml", "[targets.app]\nprogram = 'true'\n");
    let mut editor = workspace.bare_editor();
    let actions = editor.actions("main.c", 2);
    let titles = [
        "dlight: Record app",
        "dlight: Go to caller work (50% 1.0s)",
        "dlight: Go to caller main (20% 400ms)",
        "dlight: Go to the hottest line",
        "dlight: Show alloc-bytes (20 MB)",
        "dlight: Hide costs",
        "dlight: Open the timeline",
        "dlight: Set this run as the baseline",
        "dlight: Compare with the previous run",
        "dlight: Watch: run again after each change",
        "dlight: New instrument",
    ];
    assert_eq!(each(&actions, "/title"), titles);
    for (action, line) in [(2, 10), (3, 1)] {
        editor.click(&actions[action]);
        assert_eq!(editor.next("window/showDocument")["selection"]["start"]["line"], line);
    }
    editor.click(&actions[4]);
    assert_eq!(editor.hints("main.c")[0], "6: 60% 12 MB");
}
