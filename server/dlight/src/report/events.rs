//! The events view: one row for each event, with a column for each field of any kind.

use anyhow::bail;
use dlight_analysis::{FieldValue, SelectedEvent, format};
use dlight_experiment::{Kind, KindId, Shape};

use super::arguments::Format;
use super::columns::{SCREENFUL, choices};
use super::sheet::{Cell, Label, Role, Row, Sheet, labels};
use super::{Report, warn};

const FIXED: [(&str, Role); 5] = [
    ("time", Role::Plain),
    ("pid", Role::Plain),
    ("tid", Role::Plain),
    ("kind", Role::Plain),
    ("stack", Role::Trail),
];

/// An interval's column, unless its kind has a field of this name.
const DURATION: &str = "duration";

pub fn sheet(report: Report) -> anyhow::Result<Sheet> {
    let Report { args, experiment, profile } = report;
    let kinds = chosen_kinds(report)?;
    let mut fields: Vec<&str> = vec![];
    for kind in kinds.iter().map(|&kind| &experiment.kinds[kind]) {
        let own = kind.fields.iter().map(|field| field.name.as_str());
        for name in own.chain((kind.shape == Shape::Interval).then_some(DURATION)) {
            if !fields.contains(&name) {
                fields.push(name);
            }
        }
    }
    let mut labels = labels(&FIXED);
    labels.extend(fields.iter().map(|&name| Label {
        key: if FIXED.iter().any(|(fixed, _)| *fixed == name) {
            format!("field.{name}")
        } else {
            name.to_owned()
        },
        role: Role::Trail,
    }));

    let limit = args.row_limit(SCREENFUL);
    let mut events = match args.sort.as_deref() {
        None | Some("time") => profile.events(experiment, &kinds, limit.saturating_add(1)),
        Some(sort) => {
            let Some(column) = labels.iter().position(|label| label.key == sort) else {
                bail!("no column `{sort}` to sort by; {}", choices(labels.iter().map(|label| &label.key)));
            };
            let mut events = profile.events(experiment, &kinds, usize::MAX);
            events.sort_by_cached_key(|&event| rank(cell(report, &fields, event, column)));
            events
        }
    };
    let omitted = (events.len() > limit).then(|| "more events".to_owned());
    events.truncate(limit);

    // A table puts the stack last, where its width does least harm.
    let mut columns: Vec<_> = (0..labels.len()).collect();
    if args.format == Format::Table {
        columns[FIXED.len() - 1..].rotate_left(1);
        labels[FIXED.len() - 1..].rotate_left(1);
    }
    let rows = events.into_iter().map(move |event| Row {
        cells: columns.iter().map(|&column| cell(report, &fields, event, column)).collect(),
        ..Row::default()
    });
    Ok(Sheet { omitted, ..Sheet::new(labels, vec![], rows) })
}

/// Those that have a metric of `--metric`, or all.
fn chosen_kinds(report: Report) -> anyhow::Result<Vec<KindId>> {
    let metrics = report.chosen_metrics()?;
    let is_chosen = |kind: &Kind| {
        let mut own = kind.metrics.iter().filter_map(|metric| report.profile.metric(&metric.name));
        report.args.metric.is_empty() || own.any(|metric| metrics.contains(&metric))
    };
    let mut kinds = vec![];
    for (id, kind) in report.experiment.kinds.iter().enumerate().filter(|(_, kind)| is_chosen(kind)) {
        match kind.shape {
            Shape::Aggregate => {
                warn(&format!("`{}` holds totals and no single events, so it is left out", kind.name))
            }
            _ => kinds.push(id.into()),
        }
    }
    Ok(kinds)
}

fn cell<'a>(report: Report<'a>, fields: &[&str], event: SelectedEvent, column: usize) -> Cell<'a> {
    let Report { args, experiment, profile } = report;
    let (kind, events) = (&experiment.kinds[event.kind], &experiment.events[event.kind.index()]);
    let index = event.index as usize;
    let thread = &experiment.threads[events.threads[index]];
    match column {
        0 => Cell::Moment(events.times[index]),
        1 => experiment.processes[thread.process].pid.into(),
        2 => thread.tid.into(),
        3 => kind.name.as_str().into(),
        4 => {
            // A Rust array's type holds the separator.
            let names =
                profile.stack_of(experiment, event).into_iter().map(|symbol| symbol.name.replace(';', ","));
            let names =
                names.map(|name| if args.format == Format::Table { format::brief_name(&name) } else { name });
            Cell::Text(names.collect::<Vec<_>>().join(";").into())
        }
        _ => match (fields[column - FIXED.len()], kind.shape) {
            (name, _) if let Some(field) = kind.fields.iter().find(|field| field.name == name) => {
                FieldValue::of(experiment, events, field, index).into()
            }
            (DURATION, Shape::Interval) => Cell::Nanoseconds(events.durations.get(index)),
            _ => Cell::Empty,
        },
    }
}

/// Amounts fall, as costs do in other views; all else rises, and events without the field come last.
fn rank(cell: Cell) -> (bool, i64, Cell) {
    match cell {
        Cell::Nanoseconds(amount) | Cell::Bytes(amount) | Cell::Count(amount) => {
            (false, !amount, Cell::Empty)
        }
        cell => (cell == Cell::Empty, 0, cell),
    }
}
