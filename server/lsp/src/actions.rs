//! Code actions: dlight's menu, in editors that have no plugin for it.

use dlight_workbench::programs::Program;
use dlight_workbench::{State, Status};
use lsp_types::{CodeAction, CodeActionOrCommand};
use serde_json::{Value, json};

use crate::door::one_line;
use crate::protocol::*;

/// What the menu depends on.
pub struct Situation {
    pub status: Status,
    pub targets: Vec<String>,
    /// Whether `dlight.record` knows what to record without being told.
    pub can_record_again: bool,
    /// Ways to get more samples, if there are too few.
    pub retries: Vec<dlight_workbench::Retry>,
    /// Of the function at the cursor.
    pub callers: Option<Callers>,
}

/// Executables offered while there is no target.
pub const PROGRAMS_OFFERED: usize = 5;

pub fn menu(situation: Situation, programs: &[Program]) -> Vec<CodeActionOrCommand> {
    let Situation { status, targets, can_record_again, retries, callers } = situation;
    let mut menu = vec![];
    let mut add = |title: &str, name: &str, argument: Value| {
        let title = format!("dlight: {}", one_line(title));
        let command = Some(command(title.clone(), name, argument));
        menu.push(CodeActionOrCommand::CodeAction(CodeAction { title, command, ..CodeAction::default() }));
    };
    if status.state == State::Idle {
        if can_record_again && targets.len() != 1 {
            add("Record again", RECORD, json!({}));
        }
        targets.iter().for_each(|name| add(&format!("Record {name}"), RECORD, json!({ "target": name })));
        for Program { path, .. } in programs {
            add(&format!("Record ./{path}"), RECORD, json!({ "program": format!("./{path}") }));
        }
        for retry in retries {
            add(&retry.title, RECORD, json!(RecordArguments::new(retry.subject, retry.options)));
        }
        if targets.is_empty() && programs.is_empty() && !can_record_again {
            add("Record", RECORD, json!({}));
        }
    } else {
        add("Stop recording", STOP, json!({}));
        match status.state {
            State::Paused => add("Resume recording", RESUME, json!({})),
            _ => add("Pause recording", PAUSE, json!({})),
        }
        add("Take a snapshot", SNAPSHOT, json!({}));
    }
    if let Some(Callers { uri, line, function, callers }) = callers {
        for caller in callers.into_iter().filter(|caller| caller.uri.is_some()).take(5) {
            let title = format!("Go to caller {} ({})", caller.function, caller.label);
            let one = Callers { uri: uri.clone(), line, function: function.clone(), callers: vec![caller] };
            add(&title, SHOW_CALLERS, json!(one));
        }
    }
    if let Some(shown) = &status.metric {
        add("Go to the hottest line", SHOW_HOTTEST, json!({}));
        for metric in status.metrics.iter().filter(|metric| metric.name != *shown) {
            add(&format!("Show {} ({})", metric.name, metric.total), METRIC, json!({ "name": metric.name }));
        }
        add(if status.showing { "Hide costs" } else { "Show costs" }, TOGGLE, json!({}));
        add("Open the timeline", VIEW, json!({ "open": true }));
    }
    if let Some(path) = status.experiment.as_ref().filter(|_| status.state == State::Idle) {
        add("Set this run as the baseline", BASELINE, json!({ "path": path }));
        match status.baseline {
            Some(_) => add("Stop comparing", BASELINE, json!({})),
            None => add("Compare with the previous run", BASELINE, json!({ "previous": true })),
        }
    }
    if let Some(scope) = &status.scope {
        add(&format!("Clear the selection ({scope})"), CLEAR_SCOPE, json!({}));
    }
    menu
}
