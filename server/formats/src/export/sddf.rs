//! Writes Pablo's SDDF syntax in ASCII, with dlight's own records: threads, frames, calls, and one for each kind.

use std::fmt::Write as _;
use std::io::{self, Write};

use dlight_analysis::{FieldValue, Group};
use dlight_experiment::{Form, KindId, Shape, StackId, Time, Unit};

use super::{CREATOR, Export, on_one_line};

pub const START: &str = "SDDFA\n";

const INT: &str = "int";
/// Also for every amount, since there is no 64-bit integer.
const DOUBLE: &str = "double";
const TEXT: &str = "char";

/// A field's type, its name and what it means.
type Column<'a> = (&'static str, String, &'a str);

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let experiment = export.experiment;
    let attributes = [("creator", CREATOR), ("command", &export.command())];
    let attributes = attributes.map(|(key, value)| format!(" * \"{key}\" \"{}\"\n", plain(value))).concat();
    write!(out, "{START}/*\n{attributes} */ ;;\n")?;

    let columns = |columns: &[(&'static str, &str, &'static str)]| -> Vec<Column> {
        columns.iter().map(|&(type_, name, meaning)| (type_, name.to_owned(), meaning)).collect()
    };
    let metrics: Vec<_> =
        export.metrics().map(|metric| (DOUBLE, metric.name.clone(), unit_name(metric.unit))).collect();
    let thread = [
        (INT, "Thread", "its number"),
        (INT, "Processor Number", "the rank, else 0"),
        (INT, "Pid", "the process's id"),
        (INT, "Tid", "the thread's id"),
        (TEXT, "Name", "the thread's name"),
    ];
    let frame = [
        (INT, "Frame", "its number, from 1"),
        (INT, "Caller", "a frame, or 0"),
        (TEXT, "Function", "demangled"),
        (TEXT, "Module", "a path"),
        (TEXT, "File", "a path"),
        (INT, "Line", "or 0"),
    ];
    let call = [(INT, "Frame", "the callee, whose caller is the call's site")];
    let mut descriptors = vec![
        ("Thread".to_owned(), columns(&thread)),
        ("Frame".to_owned(), columns(&frame)),
        ("Call".to_owned(), [columns(&call), metrics].concat()),
    ];
    let kinds: Vec<_> = export.kinds().map(|kind| Layout::new(export, kind)).collect();
    for layout in &kinds {
        let mut name = plain(&experiment.kinds[layout.kind].name);
        while descriptors.iter().any(|(known, _)| *known == name) {
            name.push('_');
        }
        let stamp = [
            (DOUBLE, "Timestamp", "seconds"),
            (DOUBLE, "Duration", "seconds"),
            (INT, "Processor Number", "the rank, else 0"),
            (INT, "Thread", "a thread's number"),
            (INT, "Frame", "the innermost, or 0"),
        ];
        descriptors.push((name, [columns(&stamp), layout.columns(export)].concat()));
    }
    for (tag, (name, columns)) in (1..).zip(&descriptors) {
        writeln!(out, "\n#{tag}:\n\"{name}\" {{")?;
        for (type_, name, meaning) in columns {
            let (name, brackets) = (plain(name), if *type_ == TEXT { "[]" } else { "" });
            writeln!(out, "  // \"{name}\" \"{meaning}\"\n  {type_} \"{name}\"{brackets};")?;
        }
        writeln!(out, "}};;")?;
    }
    writeln!(out)?;

    let mut ranks = vec![];
    for (id, thread) in experiment.threads.iter().enumerate() {
        let process = &experiment.processes[thread.process];
        ranks.push(experiment.runs[process.run].run.rank.unwrap_or(0));
        let (pid, tid) = (process.pid as i32, thread.tid as i32);
        writeln!(out, "\"Thread\" {{ {id}, {}, {pid}, {tid}, {} }};;", ranks[id], text(&thread.name))?;
    }
    let frames = write_frames(export, out)?;
    for (stack, values) in export.edges() {
        let values: String = values.iter().map(|value| format!(", {value}.0")).collect();
        writeln!(out, "\"Call\" {{ {}{values} }};;", frames[stack.index()])?;
    }
    let names = descriptors[descriptors.len() - kinds.len()..].iter().map(|(name, _)| name);
    kinds.iter().zip(names).try_for_each(|(layout, name)| layout.write(export, name, (&ranks, &frames), out))
}

/// Gives the number of each stack's innermost frame.
fn write_frames(export: &Export, out: &mut dyn Write) -> io::Result<Vec<usize>> {
    let (mut innermost, mut count) = (vec![0], 0);
    for node in &export.experiment.stacks[1..] {
        let mut caller = innermost[node.parent.index()];
        for frame in &export.code.locations[node.location.index()] {
            let function = &export.code.functions[frame.function];
            let (file, line) = export.code.place(frame.line).unwrap_or_default();
            let texts = [&function.name, function.module, file].map(text).join(", ");
            count += 1;
            writeln!(out, "\"Frame\" {{ {count}, {caller}, {texts}, {line} }};;")?;
            caller = count;
        }
        innermost.push(caller);
    }
    Ok(innermost)
}

/// What a kind's records hold after the fields that all have: its metrics, then its own fields.
struct Layout {
    kind: KindId,
    metrics: Vec<usize>,
    /// For each field: whether it is a number that is sometimes negative and always fits an `int`.
    is_signed: Vec<bool>,
}

impl Layout {
    fn new(export: &Export, id: KindId) -> Self {
        let (kind, events) = (&export.experiment.kinds[id], &export.experiment.events[id.index()]);
        let is_own = |&metric: &usize| {
            kind.metrics.iter().any(|own| own.name == export.profile.metrics()[metric].name)
        };
        let is_signed = kind.fields.iter().map(|field| {
            let values = || (0..events.len()).map(|event| events.columns[field.column as usize].get(event));
            values().any(|value| value < 0) && values().all(|value| i32::try_from(value).is_ok())
        });
        Self {
            kind: id,
            metrics: export.chosen.iter().copied().filter(is_own).collect(),
            is_signed: is_signed.collect(),
        }
    }

    fn columns(&self, export: &Export) -> Vec<Column<'static>> {
        let metrics = self.metrics.iter().map(|&metric| &export.profile.metrics()[metric]);
        let metrics = metrics.map(|metric| (DOUBLE, metric.name.clone(), unit_name(metric.unit)));
        let fields = export.experiment.kinds[self.kind].fields.iter().zip(&self.is_signed).map(
            |(field, &is_signed)| {
                let (type_, meaning) = match field.form {
                    Form::Number(unit) => (if is_signed { INT } else { DOUBLE }, unit_name(unit)),
                    Form::Flag => (INT, "0 or 1"),
                    Form::Address => (TEXT, "an address"),
                    Form::Text => (TEXT, "text"),
                };
                (type_, format!("field {}", field.name), meaning)
            },
        );
        metrics.chain(fields).collect()
    }

    fn write(
        &self,
        export: &Export,
        name: &str,
        (ranks, frames): (&[u32], &[usize]),
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let experiment = export.experiment;
        let (kind, events) = (&experiment.kinds[self.kind], &experiment.events[self.kind.index()]);
        let mut costs = vec![None; events.len()];
        for Group { key, total } in export.profile.sum_by(experiment, self.kind, |event| event as u32) {
            costs[key as usize] = Some(total);
        }
        let mut values = String::new();
        for (event, cost) in costs.iter().enumerate() {
            let (time, thread, stack) =
                (events.times[event], events.threads[event].index(), events.stacks[event]);
            let duration = match kind.shape {
                Shape::Aggregate if experiment.stacks[stack].parent != StackId::EMPTY => continue,
                Shape::Interval => events.durations.get(event) as Time,
                Shape::Lifetime => {
                    let run = experiment.processes[experiment.threads[thread].process].run;
                    events.ends[event].min(experiment.runs[run].elapsed).saturating_sub(time)
                }
                _ => 0,
            };
            values.clear();
            for &metric in &self.metrics {
                _ = write!(values, ", {}.0", cost.as_ref().map_or(0, |cost| cost[metric]));
            }
            for (field, &is_signed) in kind.fields.iter().zip(&self.is_signed) {
                _ = match FieldValue::of(experiment, events, field, event) {
                    FieldValue::Number(number, _) => {
                        write!(values, ", {number}{}", if is_signed { "" } else { ".0" })
                    }
                    FieldValue::Flag(flag) => write!(values, ", {}", u8::from(flag)),
                    FieldValue::Address(address) => write!(values, ", {}", text(&format!("{address:#x}"))),
                    FieldValue::Text(value) => write!(values, ", {}", text(value)),
                };
            }
            let (rank, frame) = (ranks[thread], frames[stack.index()]);
            writeln!(
                out,
                "\"{name}\" {{ {}, {}, {rank}, {thread}, {frame}{values} }};;",
                seconds(time),
                seconds(duration)
            )?;
        }
        Ok(())
    }
}

fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Ns => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Count => "a count",
    }
}

fn seconds(time: Time) -> String {
    format!("{}.{:09}", time / 1_000_000_000, time % 1_000_000_000)
}

/// A string has no escapes.
fn plain(text: &str) -> String {
    on_one_line(text).replace('"', "'").replace('\\', "/")
}

/// Its length counts a closing NUL.
fn text(text: &str) -> String {
    let text = plain(text);
    format!("[{}] {{ \"{text}\" }}", text.len() + 1)
}
