//! Writes Callgrind's text: each line's own cost, and what passes along each call.

use std::collections::BTreeMap;
use std::io::{self, Write};

use dlight_experiment::{StackId, Unit};
use foldhash::HashSet;

use super::code::Frame;
use super::{CREATOR, Export, Numbering, on_one_line};

const UNKNOWN: &str = "???";

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let (costs, totals) = costs(export);
    writeln!(
        out,
        "# callgrind format\nversion: 1\ncreator: {CREATOR}\ncmd: {}",
        on_one_line(&export.command())
    )?;
    let mut events: Vec<String> = vec![];
    for metric in export.metrics() {
        let mut name = metric.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        while name.is_empty() || events.contains(&name) {
            name.push('_');
        }
        let unit = match metric.unit {
            Unit::Ns => " (ns)",
            Unit::Bytes => " (bytes)",
            Unit::Count => "",
        };
        writeln!(out, "event: {name} : {}{unit}", on_one_line(&metric.description))?;
        events.push(name);
    }
    writeln!(out, "positions: line\nevents: {}\nsummary: {}", events.join(" "), row(&totals))?;

    let code = &export.code;
    // A function is known by its file too, so one that is declared nowhere takes that of its first line.
    let mut homes: Vec<_> = code.functions.iter().map(|function| code.place(function.declared)).collect();
    for (frame, _) in costs.keys() {
        homes[frame.function] = homes[frame.function].or(code.home(*frame));
    }
    let home = |function: usize| homes[function].unwrap_or((UNKNOWN, 0));
    let mut names = Names::default();
    let (mut current, mut file) = (None, UNKNOWN);
    for ((frame, callee), values) in &costs {
        if current.replace(frame.function) != Some(frame.function) {
            let function = &code.functions[frame.function];
            file = home(frame.function).0;
            writeln!(out, "\n{}", names.lines(["ob", "fl", "fn"], [function.module, file, &function.name]))?;
        }
        let (path, line) = code.place(frame.line).unwrap_or((home(frame.function).0, 0));
        if std::mem::replace(&mut file, path) != path {
            writeln!(out, "fi={}", names.short(1, path))?;
        }
        if let &Some(callee) = callee {
            let (function, (path, entry)) = (&code.functions[callee], home(callee));
            writeln!(out, "{}", names.lines(["cob", "cfi", "cfn"], [function.module, path, &function.name]))?;
            // The count is not known, and readers take the cost after a count of 0 for the caller's own.
            writeln!(out, "calls=1 {entry}")?;
        }
        writeln!(out, "{line} {}", row(values))?;
    }
    writeln!(out, "\ntotals: {}", row(&totals))
}

/// By frame, and by callee for a call.
type Costs = BTreeMap<(Frame, Option<usize>), Vec<i64>>;

/// Also the totals.
fn costs(export: &Export) -> (Costs, Vec<i64>) {
    let zeros = || vec![0; export.chosen.len()];
    let (mut by_stack, mut totals) = (BTreeMap::<StackId, _>::new(), zeros());
    for sum in export.sums() {
        add(by_stack.entry(sum.stack).or_insert_with(zeros), &sum.values);
        add(&mut totals, &sum.values);
    }
    let (mut costs, mut entered) = (Costs::new(), HashSet::default());
    for (stack, values) in by_stack {
        let frames = export.code.frames(stack);
        // Readers add up a function's incoming calls, so only its outermost may count.
        entered.clear();
        entered.insert(frames[0].function);
        let calls = frames.array_windows().filter(|[_, callee]| entered.insert(callee.function));
        let keys = calls.map(|[caller, callee]| (*caller, Some(callee.function)));
        for key in keys.chain(frames.last().map(|&leaf| (leaf, None))) {
            add(costs.entry(key).or_insert_with(zeros), &values);
        }
    }
    for (stack, values) in export.edges() {
        let mut ends = export.code.locations_of(stack).map(|location| &export.code.locations[location]);
        if let (Some([callee, ..]), Some([.., caller])) =
            (ends.next().map(Vec::as_slice), ends.next().map(Vec::as_slice))
        {
            add(costs.entry((*caller, Some(callee.function))).or_insert_with(zeros), &values);
        }
    }
    (costs, totals)
}

/// Objects, files and functions, each spelled out once and then known by its number.
#[derive(Default)]
struct Names<'a>([Numbering<&'a str>; 3]);

impl<'a> Names<'a> {
    fn lines(&mut self, keys: [&str; 3], names: [&'a str; 3]) -> String {
        [0, 1, 2].map(|table| format!("{}={}", keys[table], self.short(table, names[table]))).join("\n")
    }

    fn short(&mut self, table: usize, name: &'a str) -> String {
        let (known, number) = (self.0[table].keys.len(), self.0[table].of(name) + 1);
        if number <= known {
            return format!("({number})");
        }
        let name = on_one_line(name);
        format!("({number}) {}", if name.is_empty() { UNKNOWN } else { &name })
    }
}

fn add(sums: &mut [i64], values: &[i64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.wrapping_add(*value));
}

fn row(values: &[i64]) -> String {
    values.iter().map(i64::to_string).collect::<Vec<_>>().join(" ")
}
