//! The list of changes against the baseline, and the changes on the flame graph and the call graph.

use dlight_analysis::format::{self, file_name};
use dlight_experiment::Unit;
use dlight_workbench::{Compared, Workbench};

use super::{Refusal, calls, view};
use crate::protocol::*;

/// `None` while there is no comparison; the state says why.
pub fn changes(workbench: &mut Workbench, query: &ChangesQuery) -> Result<Option<Changes>, Refusal> {
    let Some(Compared { comparison, sides }) = workbench.compared() else { return Ok(None) };
    let (search, unit) = (query.search.to_lowercase(), comparison.unit);
    let all = if query.lines { &comparison.lines } else { &comparison.functions };
    let found: Vec<_> =
        all.iter().filter(|row| row.symbol(sides).name.to_lowercase().contains(&search)).collect();
    let shown: Vec<_> = found.iter().take(query.limit).map(|row| **row).collect();
    let rows = shown.iter().map(|row| {
        let place = |side: usize| {
            let line = row.line[side]?;
            Some(format!("{}:{}", file_name(&sides[side].experiment.files[line.file].path), line.number))
        };
        let symbol = row.symbol(sides);
        let note = place(1).or_else(|| Some(format!("was {}", place(0)?)));
        ChangedRow {
            name: symbol.name.clone(),
            note: note.unwrap_or_else(|| file_name(&symbol.module).to_owned()),
            function: None,
            place: None,
            change: Change::of(row.change, unit),
        }
    });
    let mut changes = Changes {
        runs: comparison.runs,
        total: Change::of(comparison.total, unit),
        rows: rows.collect(),
        count: found.len(),
        notes: comparison.notes.clone(),
    };
    let view = view(workbench)?;
    for (answer, row) in changes.rows.iter_mut().zip(shown) {
        answer.function = row.function[1].map(|id| Function::of(&view, id, None));
        answer.place = Place::of(&view, row.line[1]);
    }
    Ok(Some(changes))
}

pub fn flame(workbench: &mut Workbench, query: &FlameQuery) -> Result<Flame, Refusal> {
    let shown = view(workbench)?;
    let found = shown.profile.flame(shown.metric, &query.zoom, query.width.into(), &query.search);
    let mut flame = calls::flame(&shown, &found);
    if let Some(Compared { comparison, sides }) = workbench.compared() {
        for (bar, change) in flame.bars.iter_mut().zip(comparison.of_flame(sides, &found)) {
            bar.change = Some(Change::of(change, comparison.unit));
        }
    }
    Ok(flame)
}

pub fn graph(workbench: &mut Workbench, query: &GraphQuery) -> Result<Graph, Refusal> {
    let mut graph = calls::graph(&view(workbench)?, query);
    if let Some(Compared { comparison, sides: [_, new] }) = workbench.compared() {
        for node in &mut graph.nodes {
            let change =
                new.profile.function_with_key(node.function.key).and_then(|id| comparison.function(id));
            node.change = change.map(|change| Change::of(change, comparison.unit));
        }
    }
    Ok(graph)
}

impl Change {
    fn of(change: dlight_analysis::Change, unit: Unit) -> Self {
        let [total, own] =
            [change.total, change.own].map(|pair| pair.map(|value| format::value(value, unit)));
        let [old, new] = change.total;
        let size = format::fraction(new.saturating_sub(old), old.max(new)).abs().min(1.0) as f32;
        Self { verdict: change.verdict.name(), label: change.label(), total, own, size }
    }
}
