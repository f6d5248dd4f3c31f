//! Writes speedscope's JSON: a sampled profile for each thread, the costliest first.

use std::cmp::Reverse;
use std::io::{self, Write};

use dlight_experiment::Unit;
use serde_json::json;

use super::{CREATOR, Export, Numbering, Weighted};

pub const START: &str = r#"{"$schema":"https://www.speedscope.app/file-format-schema.json""#;

/// Each sample spells out its stack, so beyond this many the order of time gives way to sums.
const ORDERED_LIMIT: usize = 200_000;

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let (experiment, metric) = (export.experiment, export.first_metric());
    let total = |events: &[Weighted]| events.iter().map(|event| event.weight).fold(0, i64::wrapping_add);
    let mut threads: Vec<_> = experiment.threads.iter().zip(export.weighted()).collect();
    threads.sort_by_cached_key(|(_, events)| Reverse(total(events)));
    // speedscope cannot open a file without a profile.
    threads.truncate(threads.iter().rposition(|(_, events)| !events.is_empty()).unwrap_or(0) + 1);
    if threads.iter().map(|(_, events)| events.len()).sum::<usize>() > ORDERED_LIMIT {
        threads.iter_mut().for_each(|(_, events)| events.sort_by_key(|event| event.stack));
    }
    let unit = match metric.unit {
        Unit::Ns => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Count => "none",
    };

    let name = json!(format!("{} ({})", export.command(), metric.name));
    write!(out, r#"{START},"exporter":"{CREATOR}","name":{name},"activeProfileIndex":0,"profiles":["#)?;
    let mut functions = Numbering::default();
    for (index, (thread, events)) in threads.iter().enumerate() {
        let (mut samples, mut weights) = (vec![], vec![]);
        for alike in events.chunk_by(|first, second| first.stack == second.stack) {
            let frames = export.code.frames(alike[0].stack).into_iter();
            samples.push(frames.map(|frame| functions.of(frame.function)).collect::<Vec<_>>());
            weights.push(total(alike));
        }
        let (comma, name) =
            (if index == 0 { "" } else { "," }, json!(format!("{} ({})", thread.name, thread.tid)));
        write!(out, r#"{comma}{{"type":"sampled","name":{name},"unit":"{unit}","startValue":0,"#)?;
        write!(out, r#""endValue":{},"weights":{},"samples":"#, total(events), json!(weights))?;
        serde_json::to_writer(&mut *out, &samples)?;
        write!(out, "}}")?;
    }
    let frames = functions.keys.iter().map(|&function| {
        let function = &export.code.functions[function];
        match export.code.place(function.declared) {
            Some((file, line)) => json!({ "name": function.name, "file": file, "line": line }),
            None => json!({ "name": function.name }),
        }
    });
    writeln!(out, r#"],"shared":{{"frames":{}}}}}"#, json!(frames.collect::<Vec<_>>()))
}
