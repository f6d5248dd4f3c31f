//! The hint on the line at which a debugger has stopped.

use dlight_workbench::SourceLine;
use lsp_types::{InlayHint, InlayHintTooltip};
use serde_json::{Value, json};

use crate::places;

pub fn hint((line, label): (SourceLine, String)) -> InlayHint {
    let tooltip =
        "Elapsed and CPU time since the last stop. Elapsed time includes the debugger's own delays.";
    InlayHint {
        position: places::end_of(line.number, &line.text),
        label: label.into(),
        kind: None,
        text_edits: None,
        tooltip: Some(InlayHintTooltip::String(tooltip.to_owned())),
        padding_left: Some(true),
        padding_right: None,
        data: None,
    }
}

/// For editors that draw their hints from `dlight/lineHeat`, which has one entry for a line.
pub fn among(mut heat: Vec<Value>, stop: Option<(SourceLine, String)>) -> Value {
    if let Some((SourceLine { number, .. }, label)) = stop {
        match heat.binary_search_by_key(&Some(number.into()), |entry| entry["line"].as_u64()) {
            Ok(at) => {
                heat[at]["label"] =
                    json!(format!("{label}  {}", heat[at]["label"].as_str().unwrap_or_default()))
            }
            Err(at) => heat.insert(
                at,
                json!({ "line": number, "share": 0.0, "level": 1, "label": label, "verdict": null }),
            ),
        }
    }
    heat.into()
}
