//! Words the lens over a function, and what a click on it carries.

use dlight_workbench::{Edges, Lens};
use lsp_types::{CodeLens, Position, Range, Url};

use crate::hover::shortened;
use crate::places::Spellings;
use crate::protocol::{self, Caller, Callers};

/// Where one line declares several functions, as a template's does, the costliest few show, by name.
pub fn describe(lenses: &[Lens], uri: &Url, spellings: &Spellings) -> Vec<CodeLens> {
    let lines = lenses.chunk_by(|one, other| one.line.number == other.line.number);
    let shown = lines.flat_map(|line| line.iter().take(LENSES_ON_A_LINE).map(|lens| (lens, line.len() > 1)));
    let described = shown.map(|(lens, is_shared)| {
        let start = Position::new(lens.line.number, 0);
        let callers = callers(uri, lens.line.number, &lens.function, &lens.callers, spellings);
        let command = protocol::command(title(lens, is_shared), protocol::SHOW_CALLERS, callers);
        CodeLens { range: Range::new(start, start), command: Some(command), data: None }
    });
    described.collect()
}

pub fn callers(uri: &Url, line: u32, function: &str, edges: &Edges, spellings: &Spellings) -> Callers {
    let callers = edges.costliest.iter().map(|edge| Caller {
        function: edge.function.clone(),
        label: edge.cost.label(),
        uri: edge.place.as_ref().and_then(|place| spellings.uri(&place.path)),
        line: edge.place.as_ref().map(|place| place.line.number),
    });
    Callers { uri: uri.clone(), line, function: function.to_owned(), callers: callers.collect() }
}

const LENSES_ON_A_LINE: usize = 3;

fn title(lens: &Lens, with_name: bool) -> String {
    // VS Code draws `$(name)` as an icon.
    let name = with_name.then(|| format!("{}: ", shortened(&lens.function, 40).replace("$(", "$ (")));
    let (name, total, own) = (name.unwrap_or_default(), &lens.figure.total, &lens.figure.own);
    let callers = match lens.callers.count {
        0 => "no callers".to_owned(),
        1 => "1 caller".to_owned(),
        count => format!("{count} callers"),
    };
    let change = total.change.as_ref().map_or(String::new(), |change| format!(" · {}", change.description));
    let calls = lens.calls.as_ref().map_or(String::new(), |calls| format!(" · {calls}"));
    format!(
        "{name}{} total ({}) · {} self{calls} · {callers}{change}",
        total.percent, total.value, own.percent
    )
}
