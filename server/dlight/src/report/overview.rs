//! The overview in each format: one record, where other views have rows.

use std::io::{self, Write};

use dlight_analysis::{Overview, format};
use dlight_experiment::{Exit, Tail, Unit};
use serde_json::{Map, Value, json};

use super::arguments::Format;
use super::columns::SCREENFUL;
use super::text::{Fit, Grid, harmless, screen_width};
use super::{Report, data};

pub fn write(report: Report, metrics: &[usize], tails: &[Tail], out: &mut impl Write) -> io::Result<()> {
    let overview = Overview::new(report.experiment, report.profile, tails);
    match report.args.format {
        Format::Table => write_table(report, metrics, &overview, out),
        Format::Json => writeln!(out, "{:#}", Value::Object(object(report, metrics, &overview))),
        Format::Tsv => {
            let (keys, values) = object(report, metrics, &overview).into_iter().flat_map(flattened).unzip();
            data::write_records([keys, values].into_iter(), out)
        }
    }
}

pub fn write_warnings(overview: &Overview, out: &mut impl Write) -> io::Result<()> {
    overview.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {}", harmless(warning)))
}

fn object(report: Report, metrics: &[usize], overview: &Overview) -> Map<String, Value> {
    let profile = report.profile;
    let by_name = |value: &dyn Fn(usize) -> Option<Value>| -> Value {
        metrics
            .iter()
            .filter_map(|&metric| Some((profile.metrics()[metric].name.clone(), value(metric)?)))
            .collect()
    };
    let entries = [
        ("command", json!(overview.command)),
        ("duration", json!(overview.duration)),
        ("metrics", by_name(&|metric| Some(json!(profile.total()[metric])))),
        ("lost", json!(overview.lost)),
        ("complete", json!(overview.complete)),
        ("warnings", json!(overview.warnings)),
        ("stopped", json!(last_exit(report) == Some(Exit::Stopped))),
        ("runs", json!(overview.runs)),
        ("samples", by_name(&|metric| profile.samples(metric).map(Value::from))),
        ("accounts", by_name(&|metric| overview.account(metric).map(Value::from))),
        ("marks", overview.marks.iter().map(|(time, name)| json!({ "time": time, "name": name })).collect()),
    ];
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn last_exit(report: Report) -> Option<Exit> {
    Some(report.experiment.runs.last()?.end.as_ref()?.exit)
}

/// Headings with their values: `metrics.cpu` for an object's entry, and a list's items on lines of one cell.
fn flattened((key, value): (String, Value)) -> Vec<(Value, Value)> {
    match value {
        Value::Object(entries) => {
            entries.into_iter().map(|(name, value)| (json!(format!("{key}.{name}")), value)).collect()
        }
        Value::Array(items) => {
            let lines =
                items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned));
            vec![(json!(key), json!(lines.collect::<Vec<_>>().join("\n")))]
        }
        value => vec![(json!(key), value)],
    }
}

fn write_table(
    report: Report,
    metrics: &[usize],
    overview: &Overview,
    out: &mut impl Write,
) -> io::Result<()> {
    let Report { experiment, profile, .. } = report;
    let runs = if overview.runs > 1 { format!(" in {} runs", overview.runs) } else { String::new() };
    let mut facts = vec![
        ("command", harmless(&overview.command).into_owned()),
        ("duration", format::value(overview.duration as i64, Unit::Ns) + &runs),
        ("processes", format::count(experiment.processes.len() as u64)),
        ("threads", format::count(experiment.threads.len() as u64)),
        ("lost", format::counted(overview.lost, "event")),
        ("complete", if overview.complete { "yes" } else { "no" }.to_owned()),
    ];
    match last_exit(report) {
        Some(Exit::Code(code)) => facts.insert(2, ("exit status", code.to_string())),
        Some(Exit::Stopped) => facts.insert(2, ("exit status", "stopped".to_owned())),
        _ => {}
    }
    let limit = report.args.row_limit(SCREENFUL);
    for (time, name) in overview.marks.iter().take(limit) {
        facts.push(("mark", format!("{:.3}s  {}", *time as f64 / 1e9, harmless(name))));
    }
    if overview.marks.len() > limit {
        facts.push((
            "",
            format!(
                "({}; --limit 0 shows all)",
                format::counted((overview.marks.len() - limit) as u64, "more mark")
            ),
        ));
    }
    facts.iter().try_for_each(|(name, value)| writeln!(out, "{name:<11}  {value}"))?;

    let known = |metric: usize| &profile.metrics()[metric];
    let about = |(index, &metric): (usize, &usize)| {
        // A kind's metrics share their samples, so its first speaks for all.
        let is_first = index == 0 || known(metrics[index - 1]).kind != known(metric).kind;
        let samples =
            profile.samples(metric).filter(|_| is_first).map(|samples| format::counted(samples, "sample"));
        let account = overview
            .account(metric)
            .map(|system| format!("the kernel counted {}", format::value(system, known(metric).unit)));
        let description =
            Some(harmless(&known(metric).description).into_owned()).filter(|text| !text.is_empty());
        [samples, account, description].into_iter().flatten().collect::<Vec<_>>().join("; ")
    };
    let mut grid = Grid::default();
    grid.push(Fit::Word, metrics.iter().map(|&metric| format!("{:<11}", harmless(&known(metric).name))));
    grid.push(
        Fit::Figure,
        metrics.iter().map(|&metric| format::value(profile.total()[metric], known(metric).unit)),
    );
    grid.push(Fit::KeepStart, metrics.iter().enumerate().map(about));
    writeln!(out)?;
    grid.write(screen_width(), out)?;
    if !overview.warnings.is_empty() {
        writeln!(out)?;
    }
    write_warnings(overview, out)
}
