//! Writes a comparison as a table for people, or as rows for programs.

use std::io::{self, Write};

use dlight_analysis::{Change, ChangedRow, Comparison, Side, Verdict, format};

use super::{Args, View};
use crate::report::arguments::Format;
use crate::report::sheet::{self, Cell, Role, Sheet};
use crate::report::text::{self, Fit, Grid, ShortPaths, harmless};
use crate::report::{SCREENFUL, data};

#[derive(Clone, Copy)]
struct Row<'a> {
    function: &'a str,
    module: &'a str,
    file: &'a str,
    /// In the new text, and for a line that is gone from it in the old one.
    line: Option<u32>,
    is_gone: bool,
    change: Change,
}

pub fn write(args: &Args, sides: [Side; 2], comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    let total = Row {
        function: "<Total>",
        module: "",
        file: "",
        line: None,
        is_gone: false,
        change: comparison.total,
    };
    let changed = if args.view == View::Lines { &comparison.lines } else { &comparison.functions };
    let limit = match args.limit {
        None if args.format == Format::Table => SCREENFUL,
        None | Some(0) => usize::MAX,
        Some(limit) => limit,
    };
    let total = Some(total).filter(|_| args.view == View::Functions || args.format == Format::Table);
    let rows: Vec<_> =
        total.into_iter().chain(changed.iter().take(limit).map(|row| Row::new(sides, row))).collect();
    match args.format {
        Format::Tsv => data::write_tsv(sheet(args.view, &comparison.metric, rows), out),
        Format::Json => data::write_json(sheet(args.view, &comparison.metric, rows), out),
        Format::Table => table(sides, comparison, &rows, changed.len().saturating_sub(limit), out),
    }
}

impl<'a> Row<'a> {
    fn new(sides: [Side<'a>; 2], row: &ChangedRow) -> Self {
        let (symbol, side) = (row.symbol(sides), usize::from(row.line[1].is_some()));
        Self {
            function: &symbol.name,
            module: &symbol.module,
            file: row.line[side].map_or("", |line| &sides[side].experiment.files[line.file].path),
            line: row.line[side].map(|line| line.number),
            is_gone: side == 0,
            change: row.change,
        }
    }
}

fn sheet<'a>(view: View, metric: &str, rows: Vec<Row<'a>>) -> Sheet<'a> {
    let names = match view {
        View::Functions => &["function", "module", "file", "line"][..],
        View::Lines => &["file", "line", "function"],
    };
    let costs = ["old", "new", "self.old", "self.new"].map(|part| format!("{metric}.{part}"));
    let keys = names.iter().copied().chain(costs.iter().map(String::as_str)).chain(["verdict"]);
    let rows = rows.into_iter().map(move |row| {
        let line = row.line.filter(|_| !row.is_gone).map_or(Cell::Empty, Cell::from);
        let mut cells = match view {
            View::Functions => vec![row.function.into(), row.module.into(), row.file.into(), line],
            View::Lines => vec![row.file.into(), line, row.function.into()],
        };
        cells.extend(row.change.total.into_iter().chain(row.change.own).map(Cell::Count));
        cells.push(row.change.verdict.name().into());
        sheet::Row { cells, ..sheet::Row::default() }
    });
    Sheet::new(sheet::labels(&keys.map(|key| (key, Role::Plain)).collect::<Vec<_>>()), vec![], rows)
}

fn table(
    sides: [Side; 2],
    comparison: &Comparison,
    rows: &[Row],
    more: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let [old, new] = comparison.runs.map(|runs| format::counted(runs as u64, "run"));
    writeln!(out, "{} per run; old: {old}, new: {new}\n", harmless(&comparison.metric))?;
    let mut grid = Grid::default();
    let mut column = |fit, heading: &str, cell: &dyn Fn(&Row) -> String| {
        grid.push(fit, [heading.to_owned()].into_iter().chain(rows.iter().map(cell)));
    };
    let value = |value| if value == 0 { String::new() } else { format::value(value, comparison.unit) };
    column(Fit::Word, "verdict", &|row| row.change.verdict.name().to_owned());
    column(Fit::Figure, "change", &|row| row.change.label());
    column(Fit::Figure, "old", &|row| value(row.change.total[0]));
    column(Fit::Figure, "new", &|row| value(row.change.total[1]));
    column(Fit::Figure, "self.old", &|row| value(row.change.own[0]));
    column(Fit::Figure, "self.new", &|row| value(row.change.own[1]));
    column(Fit::Function, "function", &|row| harmless(row.function).into_owned());
    let paths = ShortPaths::new(sides[1].experiment);
    column(Fit::KeepEnd, "location", &|row| match row.line {
        Some(line) => format!("{}:{line}{}", paths.of(row.file), if row.is_gone { " (old)" } else { "" }),
        None => harmless(format::file_name(row.module)).into_owned(),
    });
    grid.write(text::screen_width(), out)?;
    if more > 0 {
        writeln!(out, "({}; --limit 0 shows all)", format::counted(more as u64, "more row"))?;
    }
    if comparison.runs == [1, 1] && comparison.total.verdict == Verdict::Unsure {
        writeln!(
            out,
            "\nSingle runs show only large changes. For small ones: dlight diff --run 'OLD' 'NEW'"
        )?;
    }
    Ok(())
}
