//! Two profiles side by side in one metric: absolute costs as means per run, each row with a verdict.

mod judge;
mod measure;
mod noise;
mod rows;

use dlight_experiment::{Experiment, Line, Unit};
use foldhash::HashMap;

use self::judge::Judge;
use crate::matching::FilePairs;
use crate::table::NONE;
use crate::{Flame, Profile, SymbolId, format};

/// One of the two things compared. In every pair here the old one comes first.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub experiment: &'a Experiment,
    pub profile: &'a Profile,
}

/// Borrows nothing, and holds for as long as neither profile changes.
pub struct Comparison {
    pub metric: String,
    pub unit: Unit,
    pub runs: [usize; 2],
    pub total: Change,
    /// Those with cost on either side: the certain changes first, then by the change in their own cost.
    pub functions: Vec<ChangedRow>,
    /// The same for lines, and for each function's own cost that has no line.
    pub lines: Vec<ChangedRow>,
    /// What people should know before they trust it.
    pub notes: Vec<String>,
    judge: Judge,
    /// For each new symbol.
    former: Vec<Option<SymbolId>>,
    function_rows: HashMap<SymbolId, usize>,
    line_rows: HashMap<Line, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub total: [i64; 2],
    pub own: [i64; 2],
    /// On the total.
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Better,
    Worse,
    /// It cannot have changed by much.
    Same,
    /// Noise may explain the difference, or hide one.
    Unsure,
}

/// A function or a line, as each side knows it. At least one side knows its function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChangedRow {
    pub function: [Option<SymbolId>; 2],
    /// For a function, its declaration.
    pub line: [Option<Line>; 2],
    pub change: Change,
}

#[derive(Debug, thiserror::Error)]
pub enum Incomparable {
    #[error("the two experiments have no metric in common; record both with the same instruments")]
    Nothing,
    #[error("`{name}` is not a metric of both experiments; choose from {}", .shared.join(", "))]
    Metric { name: String, shared: Vec<String> },
}

impl Comparison {
    /// Without a `metric`, takes the first that both sides have.
    pub fn new(sides: [Side; 2], metric: Option<&str>) -> Result<Self, Incomparable> {
        let metrics = choose_metric(sides, metric)?;
        let files = FilePairs::between(sides[0].experiment, sides[1].experiment);
        let partners = files.functions(&sides[0].profile.symbols.list, &sides[1].profile.symbols.list);
        let mut former = vec![None; sides[1].profile.symbols.list.len()];
        (0..)
            .zip(&partners)
            .for_each(|(old, new)| new.iter().for_each(|&new| former[new] = Some(SymbolId(old))));

        let mut judge = Judge::new(sides, metrics);
        let builds = rows::Builds { sides, metrics, files: &files, partners: &partners, former: &former };
        let functions = builds.functions(&mut judge);
        let function_rows: HashMap<_, _> =
            functions.iter().enumerate().filter_map(|(index, row)| Some((row.function[1]?, index))).collect();
        let lines = builds.lines(&judge, &functions);
        let line_rows =
            lines.iter().enumerate().filter_map(|(index, row)| Some((row.line[1]?, index))).collect();
        let totals = [0, 1].map(|side| sides[side].profile.total()[metrics[side]]);
        let about = &sides[1].profile.metrics()[metrics[1]];
        Ok(Self {
            metric: about.name.clone(),
            unit: about.unit,
            runs: judge.runs,
            total: judge.change(totals, totals, judge.of_whole(sides)),
            notes: builds.notes(&lines),
            functions,
            lines,
            judge,
            former,
            function_rows,
            line_rows,
        })
    }

    /// Of a function of the new side.
    pub fn function(&self, id: SymbolId) -> Option<Change> {
        Some(self.functions[*self.function_rows.get(&id)?].change)
    }

    /// Of a line of the new side.
    pub fn line(&self, line: Line) -> Option<Change> {
        Some(self.lines[*self.line_rows.get(&line)?].change)
    }

    /// For each bar of the new side's flame graph, against the same path of calls on the old side.
    pub fn of_flame(&self, sides: [Side; 2], flame: &Flame) -> Vec<Change> {
        let below = |side: usize, nodes: &[u32]| -> HashMap<_, _> {
            let branches = sides[side].profile.branches_below(nodes, 0).into_iter();
            let metric = self.judge.metrics[side];
            branches.map(|(it, nodes)| (it.function, (it.total[metric], it.own[metric], nodes))).collect()
        };
        let mut open = vec![[below(0, &[NONE]), below(1, &[NONE])]];
        let changes = flame.bars.iter().map(|bar| {
            open.truncate(bar.depth);
            let ids = [self.former[bar.function.0 as usize], Some(bar.function)];
            let [old, new] = [0, 1].map(|side| {
                ids[side].and_then(|id| open[bar.depth - 1][side].remove(&id)).unwrap_or_default()
            });
            open.push([below(0, &old.2), below(1, &new.2)]);
            let verdict = self.judge.of_nodes(sides, [&old.2, &new.2], flame.bars.len());
            let change = self.judge.change([old.0, new.0], [old.1, new.1], verdict);
            // A bar that is all of its function must not contradict that function's row.
            self.function(bar.function).filter(|whole| whole.total == change.total).unwrap_or(change)
        });
        changes.collect()
    }
}

impl Change {
    /// `▼75%`, `▲3.2×`, `▲new`. Only a certain change has an arrow: the others are `+6.1%?` and `≈`.
    pub fn label(&self) -> String {
        let [old, new] = self.total;
        let size = match new as f64 / old as f64 {
            _ if self.verdict == Verdict::Same || old == new => return "≈".to_owned(),
            _ if old == 0 => "new".to_owned(),
            times if times.abs() >= 999.5 => "999×".to_owned(),
            times if times >= 9.95 => format!("{times:.0}×"),
            times if times >= 2.0 => format!("{times:.1}×"),
            _ => format::share(new.saturating_sub(old).saturating_abs(), old.saturating_abs()),
        };
        match self.verdict {
            Verdict::Better => format!("▼{size}"),
            Verdict::Worse => format!("▲{size}"),
            _ if new < old => format!("-{size}?"),
            _ if size.ends_with('%') => format!("+{size}?"),
            _ => format!("{size}?"),
        }
    }

    /// `▼75% better (1.2s → 300ms)`.
    pub fn describe(&self, unit: Unit) -> String {
        format!("{} {} ({})", self.label(), self.verdict.name(), self.figures(unit))
    }

    /// Whether the total rose by more than this percentage of the old one, surely or not.
    pub fn grew_over(&self, percent: f64) -> bool {
        let [old, new] = self.total.map(|value| value as f64);
        new - old > old.abs() * percent / 100.0
    }

    /// `1.2s → 300ms`.
    pub fn figures(&self, unit: Unit) -> String {
        self.total.map(|value| format::value(value, unit)).join(" → ")
    }
}

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Better | Self::Worse)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Same => "same",
            Self::Unsure => "unsure",
        }
    }
}

impl ChangedRow {
    /// Its function on the new side if it is there, else on the old one.
    pub fn symbol<'a>(&self, sides: [Side<'a>; 2]) -> &'a crate::Symbol {
        let side = usize::from(self.function[1].is_some());
        sides[side].profile.symbol(self.function[side].unwrap_or(SymbolId(0)))
    }
}

/// Its index on each side. A name with two units is two metrics.
fn choose_metric([old, new]: [Side; 2], wanted: Option<&str>) -> Result<[usize; 2], Incomparable> {
    let shared = new.profile.metrics().iter().enumerate().filter_map(|(index, metric)| {
        let former =
            old.profile.metric(&metric.name).filter(|&it| old.profile.metrics()[it].unit == metric.unit)?;
        Some((&metric.name, [former, index]))
    });
    let shared: Vec<_> = shared.collect();
    let first = shared.first().ok_or(Incomparable::Nothing)?.1;
    let Some(wanted) = wanted else { return Ok(first) };
    shared.iter().find(|(name, _)| *name == wanted).map(|(_, indexes)| *indexes).ok_or_else(|| {
        let shared = shared.iter().map(|(name, _)| format::escaped(name, |_| false).into_owned()).collect();
        Incomparable::Metric { name: wanted.to_owned(), shared }
    })
}
