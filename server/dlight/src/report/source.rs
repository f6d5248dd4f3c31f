//! The source view: one file's text, with the costs beside its lines.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, bail};
use dlight_experiment::{Experiment, FileId, Source};

use super::arguments::{Mode, absolute};
use super::columns::{Columns, Costs, SCREENFUL, choices};
use super::sheet::{Cell, Role, Row, Sheet, labels};
use super::{Report, warn};

/// A table shows a file whole up to this many lines, and of a longer one the costliest lines.
const SHORT_FILE: usize = 100;
/// The lines that a table shows on each side of a costly one.
const CONTEXT: u32 = 2;

pub fn sheet(report: Report) -> anyhow::Result<Sheet> {
    let Report { args, experiment, profile } = report;
    let columns = Columns::new(report, labels(&[("line", Role::Plain), ("text", Role::Name)]), Costs::Flat)?;
    let file = match &args.file {
        Some(path) => find(experiment, path)?,
        None => costliest(report, columns.lead)?,
    };
    let path = &experiment.files[file].path;
    let text = text_of(experiment, file);
    if profile.is_stale(file) {
        warn(&format!(
            "{path} differs from what was built, so only line numbers show; rebuild and record again"
        ));
    } else if text.is_none() {
        warn(&format!("the text of {path} was not recorded, so only line numbers show"));
    }
    let text: Vec<_> = text.iter().flat_map(|text| text.lines()).collect();
    let cells = |number: u32| {
        vec![
            number.into(),
            Cell::Text(text.get(number as usize - 1).map_or("", |line| line).to_owned().into()),
        ]
    };

    let mut costly = BTreeMap::new();
    for (line, cost) in
        profile.lines().filter_map(|cost| Some((cost.line.filter(|line| line.file == file)?, cost)))
    {
        costly.insert(
            line.number,
            Row { cells: cells(line.number), own: cost.own.into(), total: cost.total.into() },
        );
    }
    costly.retain(|_, row| columns.has_cost(row));
    if costly.is_empty() {
        let hint =
            if args.mode == Mode::User { " in user mode; try --mode expert, or --root DIR" } else { "" };
        warn(&format!("no line of {path} has cost{hint}"));
    }

    let title = Some(path.clone());
    if args.sort.as_ref().is_some_and(|sort| sort != "line") {
        return Ok(Sheet { title, ..columns.ranked(report, None, costly.into_values()) });
    }
    let mut numbers: BTreeSet<_> = (1..=text.len() as u32).chain(costly.keys().copied()).collect();
    let count = numbers.len();
    if args.is_abridged() && (args.limit.is_some() || count > SHORT_FILE) {
        let mut hottest: Vec<_> = costly.iter().collect();
        hottest.sort_by_key(|(_, row)| std::cmp::Reverse(row.total.get(columns.lead)));
        let around =
            |(&number, _): (&u32, _)| number.saturating_sub(CONTEXT)..=number.saturating_add(CONTEXT);
        let near = hottest.into_iter().take(args.row_limit(SCREENFUL)).flat_map(around);
        numbers = near.filter(|number| numbers.contains(number)).collect();
    }

    let mut rows = vec![];
    for &number in &numbers {
        if numbers.len() < count && !rows.is_empty() && !numbers.contains(&(number - 1)) {
            rows.push(Row { cells: vec![Cell::Empty; 2], ..Row::default() });
        }
        rows.push(costly.remove(&number).unwrap_or_else(|| Row { cells: cells(number), ..Row::default() }));
    }
    if !args.is_abridged() {
        rows.truncate(args.row_limit(usize::MAX));
    }
    let omitted = (numbers.len() < count)
        .then(|| dlight_analysis::format::counted((count - numbers.len()) as u64, "more line"));
    Ok(Sheet { title, omitted, ..Sheet::new(columns.labels, columns.costs, rows.into_iter()) })
}

/// The text that the file's line numbers refer to: as it was recorded or, failing that, as it is now if
/// it is older than every run.
pub fn text_of(experiment: &Experiment, file: FileId) -> Option<Cow<'_, str>> {
    let file = &experiment.files[file];
    match &file.source {
        Source::Text(text) => Some(text.into()),
        Source::Changed => None,
        Source::Absent => {
            let started =
                UNIX_EPOCH + Duration::from_nanos(experiment.runs.iter().map(|run| run.run.started).min()?);
            let path = Some(Path::new(&file.path)).filter(|path| path.is_absolute())?;
            let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
            let bytes = (metadata.modified().ok()? < started).then(|| std::fs::read(path))?.ok()?;
            Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned().into())
        }
    }
}

/// By its path from here, or else by the end of its path.
fn find(experiment: &Experiment, wanted: &Path) -> anyhow::Result<FileId> {
    let whole = absolute(wanted)?;
    if let Some(exact) = experiment.files.iter().rposition(|file| file.path == whole) {
        return Ok(exact.into());
    }
    let files = experiment.files.iter().enumerate();
    let found: Vec<_> = files.filter(|(_, file)| Path::new(&file.path).ends_with(wanted)).collect();
    match found[..] {
        // A merged experiment has a path once for each of its texts.
        [.., (last, file)] if found.iter().all(|(_, other)| other.path == file.path) => Ok(last.into()),
        [] => bail!(
            "the experiment has no code from {}; `dlight report lines` lists its files",
            wanted.display()
        ),
        _ => bail!(
            "several files end in {}; {}",
            wanted.display(),
            choices(found.iter().take(10).map(|(_, file)| &file.path))
        ),
    }
}

fn costliest(report: Report, metric: usize) -> anyhow::Result<FileId> {
    let mut files = BTreeMap::<FileId, i128>::new();
    for (line, cost) in report.profile.lines().filter_map(|cost| Some((cost.line?, cost))) {
        *files.entry(line.file).or_default() += i128::from(cost.own[metric]);
    }
    let file = files.into_iter().max_by_key(|&(_, cost)| cost).map(|(file, _)| file);
    file.context("no source line has cost; if the program has no debug information, build it with -g")
}
