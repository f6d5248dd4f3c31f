//! The views that rank code, calls, threads and groups by cost.

use anyhow::{Context, bail};
use dlight_analysis::{Branch, CALL_COUNT, Subject, Symbol, SymbolId, format};
use dlight_experiment::{Experiment, Line, RunId};

use super::arguments::{Format, Mode, View};
use super::columns::{Columns, Costs, choices};
use super::sheet::{Cell, Role, Row, Sheet, labels};
use super::{Report, warn};

const FUNCTION: [(&str, Role); 4] =
    [("function", Role::Function), ("module", Role::Module), ("file", Role::File), ("line", Role::FileLine)];

/// A table's tree leaves out the branches under this share.
const LEAST_BRANCH: f64 = 0.005;
const TREE_ROWS: usize = 200;

pub fn functions(report: Report) -> anyhow::Result<Sheet> {
    let (profile, mut names) = (report.profile, labels(&FUNCTION));
    let is_asked =
        |metric: &str| report.args.metric.is_empty() || report.args.metric.iter().any(|name| name == metric);
    let has_time_per_call = profile.has_time_per_call() && is_asked("cpu") && is_asked(CALL_COUNT);
    let rows = profile.functions().map(move |cost| {
        let per_call =
            has_time_per_call.then(|| profile.time_per_call(&cost).map_or(Cell::Empty, Cell::Nanoseconds));
        let cells = per_call.into_iter().chain(function_cells(report.experiment, cost.symbol)).collect();
        Row { cells, own: cost.own.into(), total: cost.total.into() }
    });
    let mut total = total_row(profile.total().to_vec());
    if has_time_per_call {
        names.splice(..0, labels(&[("cpu.per-call", Role::Plain)]));
        total.cells.insert(0, Cell::Empty);
    }
    let mut columns = Columns::new(report, names, Costs::Flat)?;
    for column in columns.costs.iter_mut().filter(|column| Some(column.metric) == profile.metric(CALL_COUNT))
    {
        // Beside other costs, a function's own count says more than the calls that it makes.
        if column.is_optional {
            (column.key, column.is_own) = (format!("{CALL_COUNT}.self"), true);
        }
        column.is_unknown_at_zero = column.is_own;
    }
    Ok(columns.ranked(report, Some(total), rows))
}

pub fn lines(report: Report) -> anyhow::Result<Sheet> {
    dlight_analysis::Overview::source_troubles(report.experiment, report.profile)
        .iter()
        .for_each(|note| warn(note));
    let rows = report.profile.lines().map(|cost| {
        let [file, line] = place(report.experiment, cost.line);
        Row {
            cells: vec![file, line, cost.symbol.name.as_str().into()],
            own: cost.own.into(),
            total: cost.total.into(),
        }
    });
    let labels = labels(&[("file", Role::File), ("line", Role::FileLine), ("function", Role::Function)]);
    Ok(Columns::new(report, labels, Costs::Flat)?.ranked(report, None, rows))
}

/// Callers or callees.
pub fn calls(report: Report) -> anyhow::Result<Sheet> {
    let Report { args, experiment, profile } = report;
    let name = args.function.as_deref().context("say whose calls to show, with --function NAME")?;
    let functions = find_functions(report, name)?;
    let mut columns = vec![("function", Role::Function)];
    if args.format == Format::Table {
        columns.extend([("called at", Role::File), ("line", Role::FileLine)]);
    }
    let count = columns.len();
    let columns = Columns::new(report, labels(&columns), Costs::Edges)?;
    let subject = Subject::Functions(&functions);
    let (title, calls) = match args.view {
        View::Callers => ("Callers", profile.callers(subject, columns.lead)),
        _ => ("Callees", profile.callees(subject, columns.lead)),
    };
    let rows = calls.into_iter().map(|call| Row {
        cells: [call.symbol.name.as_str().into()]
            .into_iter()
            .chain(place(experiment, call.site))
            .take(count)
            .collect(),
        total: call.total.into(),
        ..Row::default()
    });
    let title = format!("{title} of {}", describe(report, &functions, columns.lead));
    Ok(Sheet { title: Some(title), ..columns.ranked(report, None, rows) })
}

pub fn tree(report: Report) -> anyhow::Result<Sheet> {
    let Report { args, experiment, profile } = report;
    let mut labels = labels(&FUNCTION);
    labels.extend(super::sheet::labels(&[("depth", Role::Depth)]));
    let Columns { labels, costs, lead, order } = Columns::new(report, labels, Costs::Nested)?;
    for metric in report.chosen_metrics()?.into_iter().map(|metric| &profile.metrics()[metric]) {
        if metric.aggregate {
            warn(&format!("`{}` holds totals and no whole stacks, so the tree leaves them out", metric.name));
        }
    }

    let total = profile.tree_total();
    let least = total
        .get(lead)
        .filter(|_| args.is_abridged())
        .map(|&whole| (whole as f64 * LEAST_BRANCH).ceil() as i64);
    let shown = costs.clone();
    let keep = move |branch: &Branch| match least {
        Some(least) => branch.total[lead] >= least.max(1),
        None => shown.iter().any(|column| branch.total[column.metric] != 0),
    };
    let compare = move |a: &Branch, b: &Branch| {
        let cell = |branch: &Branch<'_>, label| {
            function_cells(experiment, profile.symbol(branch.function)).into_iter().nth(label)
        };
        let by_label =
            order.label.map_or(std::cmp::Ordering::Equal, |label| cell(a, label).cmp(&cell(b, label)));
        by_label.then_with(|| {
            order.by_cost(|column| (column.pick(&a.own, &a.total), column.pick(&b.own, &b.total)))
        })
    };
    let branches = fold_recursion(profile.tree(compare, keep), args.is_abridged().then_some(lead));
    let branches = branches.take(args.row_limit(TREE_ROWS)).map(|(branch, turns)| {
        let mut cells = function_cells(experiment, branch.symbol);
        if turns > 1 {
            cells[0] = Cell::Text(format!("{} ×{}", branch.symbol.name, format::count(turns)).into());
        }
        (Row { cells, own: branch.own.into(), total: branch.total.into() }, branch.depth)
    });
    let rows = [(total_row(total), 0)].into_iter().chain(branches).map(|(mut row, depth)| {
        row.cells.push(Cell::Whole(depth as u64));
        row
    });
    let mut sheet = Sheet::new(labels, costs, rows);
    if args.is_abridged() {
        let rows: Vec<_> = sheet.rows.collect();
        // The rows' own costs make up the whole only if no branch is missing.
        let shown = rows[1..]
            .iter()
            .filter_map(|row| row.own.get(lead))
            .fold(0i64, |sum, own| sum.wrapping_add(*own));
        let more = if rows.len() > args.row_limit(TREE_ROWS) {
            "more branches"
        } else {
            "more branches, each under 0.5%"
        };
        sheet.omitted = rows[0].total.get(lead).filter(|&&whole| whole != shown).map(|_| more.to_owned());
        sheet.rows = Box::new(rows.into_iter());
    }
    Ok(sheet)
}

pub fn threads(report: Report) -> anyhow::Result<Sheet> {
    let experiment = report.experiment;
    let rows = report.profile.threads(experiment).into_iter().map(|group| {
        let thread = &experiment.threads[group.key];
        let process = &experiment.processes[thread.process];
        let name = if thread.name.is_empty() { &process.name } else { &thread.name };
        (process.run, whole(vec![process.pid.into(), thread.tid.into(), name.as_str().into()], group.total))
    });
    with_ranks(report, &[("pid", Role::Plain), ("tid", Role::Plain), ("name", Role::Name)], rows)
}

pub fn processes(report: Report) -> anyhow::Result<Sheet> {
    let rows = report.profile.processes(report.experiment).into_iter().map(|group| {
        let process = &report.experiment.processes[group.key];
        (process.run, whole(vec![process.pid.into(), process.name.as_str().into()], group.total))
    });
    with_ranks(report, &[("pid", Role::Plain), ("name", Role::Name)], rows)
}

pub fn groups(report: Report) -> anyhow::Result<Sheet> {
    let Report { args, experiment, profile } = report;
    let fields = || choices(experiment.kinds.iter().flat_map(|kind| &kind.fields).map(|field| &field.name));
    let by =
        args.by.as_ref().with_context(|| format!("say what to group by, with --by FIELD; {}", fields()))?;
    let groups = profile
        .groups(experiment, by)
        .with_context(|| format!("no field `{by}` was recorded; {}", fields()))?;

    let kinds = experiment.kinds.iter().filter(|kind| kind.fields.iter().any(|field| field.name == *by));
    let grouped: Vec<_> = kinds.flat_map(|kind| &kind.metrics).map(|metric| &metric.name).collect();
    let mut metrics = report.chosen_metrics()?;
    let is_grouped = |metric: &usize| grouped.contains(&&profile.metrics()[*metric].name);
    if let Some(&other) = metrics.iter().find(|metric| !args.metric.is_empty() && !is_grouped(metric)) {
        let name = &profile.metrics()[other].name;
        bail!("the events of `{name}` have no field `{by}`; {}", choices(grouped.into_iter()));
    }
    metrics.retain(is_grouped);
    let rows = groups.into_iter().map(|group| whole(vec![group.key.into()], group.total));
    Ok(Columns::among(report, labels(&[(by, Role::Trail)]), Costs::Wholes, metrics)?
        .ranked(report, None, rows))
}

/// Given a metric, makes one branch of a function that passes all its cost to itself, and counts the turns.
fn fold_recursion<'a>(
    branches: impl Iterator<Item = Branch<'a>>,
    metric: Option<usize>,
) -> impl Iterator<Item = (Branch<'a>, u64)> {
    let mut branches = branches.peekable();
    // For each branch on the way down, the depth of its last turn.
    let mut path: Vec<usize> = vec![];
    std::iter::from_fn(move || {
        let (mut branch, mut turns) = (branches.next()?, 1);
        path.truncate(path.partition_point(|&depth| depth < branch.depth));
        while let Some(inner) = branches.next_if(|next| {
            (next.function, next.depth) == (branch.function, branch.depth + 1)
                && metric.is_some_and(|metric| next.total[metric] == branch.total[metric])
        }) {
            (branch, turns) = (Branch { total: branch.total, ..inner }, turns + 1);
        }
        path.push(branch.depth);
        Some((Branch { depth: path.len(), ..branch }, turns))
    })
}

/// Puts a `rank` column first, if any run has one.
fn with_ranks<'a>(
    report: Report,
    columns: &[(&str, Role)],
    rows: impl Iterator<Item = (RunId, Row<'a>)>,
) -> anyhow::Result<Sheet<'a>> {
    let runs = &report.experiment.runs;
    let rank = runs.iter().any(|run| run.run.rank.is_some()).then_some(("rank", Role::Plain));
    let rows = rows.map(|(run, mut row)| {
        if rank.is_some() {
            row.cells.insert(0, runs[run].run.rank.map_or(Cell::Empty, Cell::from));
        }
        row
    });
    let labels = labels(&[rank.as_slice(), columns].concat());
    Ok(Columns::new(report, labels, Costs::Wholes)?.ranked(report, None, rows))
}

fn whole(cells: Vec<Cell>, total: Vec<i64>) -> Row {
    Row { cells, total: total.into(), ..Row::default() }
}

fn total_row<'a>(total: Vec<i64>) -> Row<'a> {
    Row {
        cells: vec!["<Total>".into(), "".into(), "".into(), Cell::Empty],
        own: total.clone().into(),
        total: total.into(),
    }
}

fn function_cells<'a>(experiment: &'a Experiment, symbol: &'a Symbol) -> Vec<Cell<'a>> {
    let [file, line] = place(experiment, symbol.line);
    vec![symbol.name.as_str().into(), symbol.module.as_str().into(), file, line]
}

fn place(experiment: &Experiment, line: Option<Line>) -> [Cell<'_>; 2] {
    line.map_or(["".into(), Cell::Empty], |line| {
        [experiment.files[line.file].path.as_str().into(), line.number.into()]
    })
}

fn find_functions(report: Report, name: &str) -> anyhow::Result<Vec<SymbolId>> {
    let found = report.profile.functions_named(name);
    if !found.is_empty() {
        return Ok(found);
    }
    let wanted = name.to_lowercase();
    let mut alike: Vec<_> =
        report.profile.functions().filter(|cost| cost.symbol.name.to_lowercase().contains(&wanted)).collect();
    alike.sort_by_key(|cost| std::cmp::Reverse(cost.total));
    match (alike.is_empty(), report.args.mode) {
        (false, _) => bail!(
            "no function is named `{name}`; {}",
            choices(alike.iter().take(5).map(|cost| &cost.symbol.name))
        ),
        (true, Mode::Expert) => {
            bail!("no function named `{name}` has cost; `dlight report functions` lists those that do")
        }
        (true, _) => {
            bail!("no function named `{name}` has cost in this mode; --mode expert shows every frame")
        }
    }
}

/// The subject of a callers or callees table, with its own figures.
fn describe(report: Report, functions: &[SymbolId], metric: usize) -> String {
    let profile = report.profile;
    let name = &profile.symbol(functions[0]).name;
    match (functions, profile.function(functions[0])) {
        ([_], Some(cost)) => {
            let known = &profile.metrics()[metric];
            let figure = |values: &[i64]| {
                format!(
                    "{} ({})",
                    format::value(values[metric], known.unit),
                    format::share(values[metric], profile.total()[metric])
                )
            };
            format!("{name}: {} {} total, {} self", known.name, figure(cost.total), figure(cost.own))
        }
        ([_], None) => name.clone(),
        _ => format!(
            "{name} and {} of that name",
            format::counted(functions.len() as u64 - 1, "more function")
        ),
    }
}
