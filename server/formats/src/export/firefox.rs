//! Writes the Firefox Profiler's processed format: tables of columns, with one set for each thread.

use std::io::{self, Write};

use dlight_analysis::format::file_name;
use dlight_experiment::{StackId, Thread, Time, Unit};
use foldhash::HashMap;
use serde_json::{Value, json};

use super::code::Frame;
use super::{Export, Numbering, Weighted};

pub const START: &str = r#"{"meta":{"preprocessedProfileVersion":"#;

/// The profiler upgrades every older version as it loads it.
const VERSION: u32 = 49;
const GECKO_VERSION: u32 = 24;
/// Of a resource.
const LIBRARY: u32 = 1;

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let (experiment, metric) = (export.experiment, export.first_metric());
    let weighted = export.weighted();
    let mut gaps: Vec<_> =
        weighted.iter().flat_map(|events| events.array_windows()).map(|[a, b]| b.time - a.time).collect();
    gaps.sort_unstable();
    let interval = gaps.get(gaps.len() / 2).copied().filter(|&gap| gap > 0).map_or(1.0, milliseconds);
    let meta = json!({
        "preprocessedProfileVersion": VERSION,
        "version": GECKO_VERSION,
        "product": format!("{} ({})", export.command(), metric.name),
        "importedFrom": super::CREATOR,
        "startTime": milliseconds(experiment.runs.first().map_or(0, |run| run.run.started)),
        "interval": interval,
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": true,
        "usesOnlyOneStackType": true,
        "sourceCodeIsNotOnSearchfox": true,
        "categories": [{ "name": "Other", "color": "grey", "subcategories": ["Other"] }],
        "markerSchema": [],
    });
    write!(out, r#"{{"meta":{meta},"pages":[],"counters":[],"threads":["#)?;
    let mut libraries = Numbering::default();
    let threads = experiment.threads.iter().zip(&weighted).filter(|(_, events)| !events.is_empty());
    for (index, (thread, events)) in threads.enumerate() {
        write!(
            out,
            "{}{}",
            if index == 0 { "" } else { "," },
            thread_tables(export, thread, events, &mut libraries)
        )?;
    }
    let libraries = libraries.keys.iter().map(|path| {
        let name = file_name(path);
        json!({ "name": name, "path": path, "debugName": name, "debugPath": path, "breakpadId": "", "codeId": null, "arch": null })
    });
    writeln!(out, r#"],"libs":{}}}"#, json!(libraries.collect::<Vec<_>>()))
}

/// One thread's call tree.
#[derive(Default)]
struct Tree {
    /// Each with how deeply it is inlined.
    frames: Numbering<(Frame, usize)>,
    /// Each a caller's node and a frame.
    nodes: Numbering<(Option<usize>, usize)>,
    known: HashMap<StackId, Option<usize>>,
}

impl Tree {
    fn node(&mut self, export: &Export, stack: StackId) -> Option<usize> {
        *self.known.entry(stack).or_insert_with(|| {
            let locations: Vec<_> = export.code.locations_of(stack).collect();
            let frames = locations
                .into_iter()
                .rev()
                .flat_map(|location| export.code.locations[location].iter().enumerate());
            frames.fold(None, |caller, (depth, &frame)| {
                Some(self.nodes.of((caller, self.frames.of((frame, depth)))))
            })
        })
    }
}

fn thread_tables<'a>(
    export: &Export<'a>,
    thread: &Thread,
    events: &[Weighted],
    libraries: &mut Numbering<&'a str>,
) -> Value {
    let (code, process) = (&export.code, &export.experiment.processes[thread.process]);
    let (mut tree, mut functions, mut modules, mut strings) =
        (Tree::default(), Numbering::default(), Numbering::default(), Numbering::default());
    let is_time = export.first_metric().unit == Unit::Ns;
    let mut samples = table(["stack", "time", "weight"], events, |event| {
        let weight = if is_time { json!(event.weight as f64 / 1e6) } else { json!(event.weight) };
        [json!(tree.node(export, event.stack)), json!(milliseconds(event.time)), weight]
    });
    samples["weightType"] = json!(match export.first_metric().unit {
        Unit::Ns => "tracing-ms",
        Unit::Bytes => "bytes",
        Unit::Count => "samples",
    });
    let stacks =
        table(["prefix", "frame", "category", "subcategory"], &tree.nodes.keys, |(caller, frame)| {
            [json!(caller), json!(frame), json!(0), json!(0)]
        });
    let columns = [
        "func",
        "line",
        "inlineDepth",
        "address",
        "category",
        "subcategory",
        "innerWindowID",
        "nativeSymbol",
        "implementation",
        "column",
    ];
    let frames = table(columns, &tree.frames.keys, |&(frame, depth)| {
        let (function, line) =
            (functions.of((frame.function, code.home(frame))), frame.line.map(|line| line.number));
        [
            json!(function),
            json!(line),
            json!(depth),
            json!(-1),
            json!(0),
            json!(0),
            json!(0),
            Value::Null,
            Value::Null,
            Value::Null,
        ]
    });
    let columns = ["name", "resource", "fileName", "lineNumber", "columnNumber", "isJS", "relevantForJS"];
    let functions = table(columns, &functions.keys, |&(function, home)| {
        let function = &code.functions[function];
        let resource = if function.module.is_empty() { -1 } else { modules.of(function.module) as i64 };
        let (file, line) =
            (home.map(|(file, _)| strings.of(file)), home.map(|(_, line)| line).filter(|&line| line > 0));
        [
            json!(strings.of(&*function.name)),
            json!(resource),
            json!(file),
            json!(line),
            Value::Null,
            json!(false),
            json!(false),
        ]
    });
    let resources = table(["lib", "name", "host", "type"], &modules.keys, |&path| {
        [json!(libraries.of(path)), json!(strings.of(file_name(path))), Value::Null, json!(LIBRARY)]
    });
    let mut tables = json!({
        "name": thread.name,
        "isMainThread": thread.tid == process.pid,
        "processType": "default",
        "processName": process.name,
        "pid": process.pid.to_string(),
        "tid": thread.tid,
        "processStartupTime": milliseconds(process.start),
        "processShutdownTime": null,
        "registerTime": milliseconds(thread.start),
        "unregisterTime": thread.end.map(milliseconds),
        "pausedRanges": [],
        "markers": { "length": 0, "name": [], "category": [], "data": [], "phase": [], "startTime": [], "endTime": [] },
        "nativeSymbols": { "length": 0, "name": [], "address": [], "functionSize": [], "libIndex": [] },
        "stringArray": strings.keys,
    });
    // Moved in, since `json!` would copy them.
    let large = [
        ("samples", samples),
        ("stackTable", stacks),
        ("frameTable", frames),
        ("funcTable", functions),
        ("resourceTable", resources),
    ];
    large.into_iter().for_each(|(name, table)| tables[name] = table);
    tables
}

fn table<Row, const N: usize>(
    names: [&str; N],
    rows: &[Row],
    mut cells: impl FnMut(&Row) -> [Value; N],
) -> Value {
    let mut columns = names.map(|_| Vec::with_capacity(rows.len()));
    rows.iter()
        .for_each(|row| columns.iter_mut().zip(cells(row)).for_each(|(column, cell)| column.push(cell)));
    names.into_iter().zip(columns.map(Value::Array)).chain([("length", rows.len().into())]).collect()
}

fn milliseconds(time: Time) -> f64 {
    time as f64 / 1e6
}
