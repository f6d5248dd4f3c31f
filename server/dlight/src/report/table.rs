//! Writes a sheet for people: costs first, with units and shares, then what each row is about.

use std::io::{self, Write};

use dlight_analysis::format;
use dlight_experiment::Unit;

use super::Report;
use super::arguments::View;
use super::sheet::{Cell, CostColumn, Label, Role, Row, Sheet};
use super::text::{self, Fit, Grid, ShortPaths, harmless};

/// Optional costs give way until each text has this much room.
const READABLE: usize = 24;
/// A tree is indented up to this depth. Deeper rows start again at the left, and say how deep they are.
const DEEPEST_INDENT: u64 = 16;

pub fn write(report: Report, sheet: Sheet, out: &mut impl Write) -> io::Result<()> {
    let Sheet { labels, mut costs, rows, title, omitted } = sheet;
    let (rows, screen): (Vec<_>, _) = (rows.collect(), text::screen_width());
    if let Some(title) = title {
        writeln!(out, "{}\n", harmless(&title))?;
    }
    if rows.is_empty() {
        return writeln!(out, "(none)");
    }

    costs.retain(|column| !column.is_optional || rows.iter().any(|row| row.cost(column) != 0));
    let mut grid = Grid::default();
    for column in &costs {
        grid.push(Fit::Figure, cost_cells(report, column, column.metric == costs[0].metric, &rows));
    }
    let paths = ShortPaths::new(report.experiment);
    for index in 0..labels.len() {
        push_label(&mut grid, &labels, index, &rows, &paths);
    }
    let room = if report.args.view == View::Source { 2 * READABLE } else { READABLE };
    for (index, _) in costs.iter().enumerate().rev().filter(|(_, column)| column.is_optional) {
        if grid.width(room) > screen {
            grid.columns.remove(index);
        }
    }
    grid.write(screen, out)?;
    omitted.map_or(Ok(()), |omitted| writeln!(out, "({omitted}; --limit 0 shows all)"))
}

/// With its heading. No cost is a blank, so that what has cost stands out.
fn cost_cells(report: Report, column: &CostColumn, with_shares: bool, rows: &[Row]) -> Vec<String> {
    let (metric, whole) = (&report.profile.metrics()[column.metric], report.profile.total()[column.metric]);
    let cells = rows.iter().map(|row| match row.cost(column) {
        0 => String::new(),
        cost if with_shares => {
            format!("{} {:>5}", format::value(cost, metric.unit), format::share(cost, whole))
        }
        cost => format::value(cost, metric.unit),
    });
    // Where there is no self to tell it from, the metric's name is enough.
    let is_whole = matches!(report.args.view, View::Threads | View::Processes | View::Groups);
    let heading = if is_whole { &metric.name } else { &column.key };
    [harmless(heading).into_owned()].into_iter().chain(cells).collect()
}

fn push_label(grid: &mut Grid, labels: &[Label], index: usize, rows: &[Row], paths: &ShortPaths) {
    let with_role = |role| labels.iter().position(|label| label.role == role);
    let (Label { key, role }, depth, module) =
        (&labels[index], with_role(Role::Depth), with_role(Role::Module));
    let fit = match role {
        Role::Module | Role::FileLine | Role::Depth => return,
        Role::File => Fit::KeepEnd,
        _ if !rows.iter().any(|row| matches!(row.cells[index], Cell::Text(_))) => Fit::Figure,
        Role::Plain => Fit::Word,
        Role::Name => Fit::KeepStart,
        Role::Function => Fit::Function,
        Role::Trail => Fit::KeepEnd,
    };
    let cell = |row: &Row| match (role, &row.cells[index], depth.map(|depth| &row.cells[depth])) {
        (Role::File, Cell::Text(path), _) if path.is_empty() => {
            module.map_or(String::new(), |module| format::file_name(&spelled(&row.cells[module])).to_owned())
        }
        (Role::File, Cell::Text(path), _) => {
            format!("{}:{}", paths.of(path), spelled(&row.cells[index + 1]))
        }
        (Role::Function, name, Some(&Cell::Whole(depth))) => indent(depth) + &spelled(name),
        (_, cell, _) => spelled(cell),
    };
    let cells: Vec<_> = rows.iter().map(cell).collect();
    if cells.iter().any(|cell| !cell.is_empty()) || labels.len() == 1 {
        let heading = if key == "file" && *role == Role::File { "location" } else { key };
        grid.push(fit, [harmless(heading).into_owned()].into_iter().chain(cells));
    }
}

fn indent(depth: u64) -> String {
    let spaces = "  ".repeat((depth.saturating_sub(1) % DEEPEST_INDENT) as usize);
    if depth <= DEEPEST_INDENT { spaces } else { format!("{spaces}[{depth}] ") }
}

fn spelled(cell: &Cell) -> String {
    match *cell {
        Cell::Empty => String::new(),
        Cell::Text(ref text) => harmless(&text.replace('\t', "    ")).into_owned(),
        Cell::Whole(number) => number.to_string(),
        Cell::Nanoseconds(amount) => format::value(amount, Unit::Ns),
        // A field's exact size tells rows apart that a rounded one would not.
        Cell::Bytes(amount) if amount > 0 => format!("{} B", format::count(amount.unsigned_abs())),
        Cell::Bytes(amount) | Cell::Count(amount) => amount.to_string(),
        Cell::Moment(time) => format!("{}.{:06}s", time / 1_000_000_000, time % 1_000_000_000 / 1000),
        Cell::Address(address) => format!("{address:#x}"),
        Cell::Flag(flag) => flag.to_string(),
    }
}
