//! Puts the analysis's figures on the lines of the current text: hints, lenses, hovers and hot lines.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use dlight_analysis::{Call, Change, Comparison, FunctionCost, Profile, Subject, format};
use dlight_experiment::{Line, Unit};

use crate::placement::Placer;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// In the current text, counted from 0.
    pub number: u32,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// With links resolved.
    pub path: PathBuf,
    pub line: SourceLine,
}

/// A part of one metric's total.
#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    /// From 0 to 1.
    pub share: f64,
    /// `42%`.
    pub percent: String,
    /// `1.3s`.
    pub value: String,
    /// Against the baseline, for the total of a line or a function.
    pub change: Option<Difference>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub verdict: dlight_analysis::Verdict,
    /// `▼75%`.
    pub label: String,
    /// `▼75% better (1.2s → 300ms)`.
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HotLine {
    pub place: Place,
    pub function: String,
    pub own: Cost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub metric: String,
    pub total: Cost,
    pub own: Cost,
}

/// A caller, at its call, or a callee, at its declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub function: String,
    pub cost: Cost,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edges {
    /// The first ten: a file's lenses may have thousands.
    pub costliest: Vec<Edge>,
    pub count: usize,
}

/// A costly function, at its declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct Lens {
    pub line: SourceLine,
    pub function: String,
    pub figure: Figure,
    /// `12,000 calls · 83ns each`, if they were counted.
    pub calls: Option<String>,
    pub callers: Edges,
}

/// All that is known of a line. Where it declares a function, the edges are that function's.
#[derive(Clone, Debug, PartialEq)]
pub struct Details {
    pub line: SourceLine,
    pub function: String,
    /// Each list has the chosen metric first, and only metrics with cost.
    pub of_line: Vec<Figure>,
    pub of_function: Vec<Figure>,
    /// As in a [`Lens`].
    pub calls: Option<String>,
    /// The metric of the edges.
    pub metric: String,
    pub callers: Edges,
    pub callees: Edges,
}

/// Answers one query.
pub(crate) struct Annotator<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) metric: usize,
    pub(crate) placer: Placer<'a>,
    pub(crate) comparison: Option<&'a Comparison>,
}

impl Cost {
    /// `42% 1.3s`.
    pub fn label(&self) -> String {
        format!("{} {}", self.percent, self.value)
    }

    /// The label and the change, in at most 20 characters: `42% 1.3s ▼75%`.
    pub fn hint(&self) -> String {
        let Some(change) = &self.change else { return self.label() };
        let whole = format!("{} {}", self.label(), change.label);
        if whole.chars().count() <= 20 { whole } else { format!("{} {}", self.percent, change.label) }
    }

    /// The heat, from 1 to 5.
    pub fn level(&self) -> usize {
        1 + [0.02, 0.05, 0.15, 0.4].iter().filter(|&&step| self.share >= step).count()
    }
}

impl Annotator<'_> {
    /// The totals of the lines above the threshold, in order.
    pub(crate) fn lines(&mut self, path: &Path) -> Vec<(SourceLine, Cost)> {
        let mut lines = vec![];
        for placed in self.placer.at(path) {
            let costly = self.profile.lines_in(placed.file).into_iter();
            lines.extend(
                costly
                    .filter(|cost| self.matters(cost.total, self.metric))
                    .filter_map(|cost| Some((placed.now(cost.line?)?, self.line_total(cost.line?)))),
            );
            let rows = self.comparison.iter().flat_map(|comparison| &comparison.lines);
            let cured = rows.filter(|row| self.was_cured(Some(row.change))).filter_map(|row| row.line[1]);
            let here = cured.filter(|line| line.file == placed.file);
            lines.extend(here.filter_map(|line| Some((placed.now(line)?, self.line_total(line)))));
        }
        lines.sort_by(|(one, a), (other, b)| one.number.cmp(&other.number).then(b.share.total_cmp(&a.share)));
        lines.dedup_by_key(|(line, _)| line.number);
        lines
    }

    /// In order, and the costliest first where a line declares several, as a template's does.
    pub(crate) fn lenses(&mut self, path: &Path) -> Vec<Lens> {
        let (profile, metric, mut found) = (self.profile, self.metric, vec![]);
        for placed in self.placer.at(path) {
            let costly = profile.functions_in(placed.file).into_iter().filter(|cost| {
                self.matters(cost.total, metric) || self.was_cured(self.function_change(cost))
            });
            found.extend(costly.filter_map(|cost| Some((placed.now(cost.symbol.line?)?, cost))));
        }
        found.sort_by_key(|(line, cost)| (line.number, Reverse(cost.total[metric])));
        let lenses = found.into_iter().map(|(line, cost)| Lens {
            line,
            function: cost.symbol.name.clone(),
            figure: self.figure(cost.total, cost.own, metric, self.function_change(&cost)),
            calls: calls(profile, &cost),
            callers: self.edges(profile.callers(Subject::Function(cost.id), metric), |call| call.site),
        });
        lenses.collect()
    }

    pub(crate) fn details(&mut self, path: &Path, number: u32) -> Option<Details> {
        let (profile, metric) = (self.profile, self.metric);
        self.placer.at(path).into_iter().find_map(|placed| {
            let recorded = placed.then(number)?;
            let matters = |total: &[i64]| (0..total.len()).any(|metric| self.matters(total, metric));
            let line = profile.line(recorded).filter(|cost| matters(cost.total));
            let declares = |cost: &FunctionCost| cost.symbol.line == Some(recorded) && matters(cost.total);
            let function = profile
                .functions_in(placed.file)
                .into_iter()
                .filter(declares)
                .max_by_key(|cost| cost.total[metric]);
            let (symbol, subject) = match function {
                Some(function) => (function.symbol, Subject::Function(function.id)),
                None => (line?.symbol, Subject::Line(recorded)),
            };
            Some(Details {
                line: placed.now(recorded)?,
                function: symbol.name.clone(),
                of_line: line
                    .map(|cost| self.figures(cost.total, cost.own, self.line_change(recorded)))
                    .unwrap_or_default(),
                of_function: function
                    .map(|cost| self.figures(cost.total, cost.own, self.function_change(&cost)))
                    .unwrap_or_default(),
                calls: function.and_then(|cost| calls(profile, &cost)),
                metric: profile.metrics()[metric].name.clone(),
                callers: self.edges(profile.callers(subject, metric), |call| call.site),
                callees: self.edges(profile.callees(subject, metric), |call| call.symbol.line),
            })
        })
    }

    /// By own cost. Lines that are not in any text here are passed over.
    pub(crate) fn hot_lines(&mut self, limit: usize) -> Vec<HotLine> {
        let mut ranked = self.profile.hottest_lines(self.metric, usize::MAX);
        // In a flat profile nothing passes the threshold, and the list is still wanted.
        let costly = ranked.partition_point(|cost| self.matters(cost.own, self.metric));
        if costly > 0 {
            ranked.truncate(costly);
        }
        let placed = ranked.into_iter().filter_map(|cost| {
            let place = self.place(cost.line?)?;
            Some(HotLine { place, function: cost.symbol.name.clone(), own: self.cost(cost.own, self.metric) })
        });
        placed.take(limit).collect()
    }

    fn matters(&self, values: &[i64], metric: usize) -> bool {
        let share = format::fraction(values[metric], self.profile.whole_for_lines(metric));
        values[metric] != 0 && share.abs() >= self.placer.config.hint_threshold
    }

    /// Whether it mattered in the baseline and has fallen. That is worth showing however little is left.
    fn was_cured(&self, change: Option<Change>) -> bool {
        change.zip(self.comparison).is_some_and(|(change, comparison)| {
            let share = format::fraction(change.total[0], comparison.total.total[0]);
            change.verdict.is_change() && share >= self.placer.config.hint_threshold
        })
    }

    fn line_change(&self, line: Line) -> Option<Change> {
        self.comparison?.line(line)
    }

    fn function_change(&self, cost: &FunctionCost) -> Option<Change> {
        self.comparison?.function(cost.id)
    }

    fn line_total(&self, line: Line) -> Cost {
        let nothing = vec![0; self.metric + 1];
        let total = self.profile.line(line).map_or(&nothing[..], |cost| cost.total);
        self.figure(total, total, self.metric, self.line_change(line)).total
    }

    fn cost(&self, values: &[i64], metric: usize) -> Cost {
        let (part, whole) = (values[metric], self.profile.whole_for_lines(metric));
        let value = format::value(part, self.profile.metrics()[metric].unit);
        Cost {
            share: format::fraction(part, whole),
            percent: format::share(part, whole),
            value,
            change: None,
        }
    }

    /// `change` is that of the chosen metric.
    fn figure(&self, total: &[i64], own: &[i64], metric: usize, change: Option<Change>) -> Figure {
        let about = &self.profile.metrics()[metric];
        let change = change.filter(|_| metric == self.metric).map(|change| Difference {
            verdict: change.verdict,
            label: change.label(),
            description: change.describe(about.unit),
        });
        Figure {
            metric: about.name.clone(),
            total: Cost { change, ..self.cost(total, metric) },
            own: self.cost(own, metric),
        }
    }

    fn figures(&self, total: &[i64], own: &[i64], change: Option<Change>) -> Vec<Figure> {
        let metrics =
            std::iter::once(self.metric).chain((0..total.len()).filter(|&other| other != self.metric));
        metrics
            .filter(|&metric| total[metric] != 0)
            .map(|metric| self.figure(total, own, metric, change))
            .collect()
    }

    fn edges(&mut self, mut calls: Vec<Call>, line: impl Fn(&Call) -> Option<Line>) -> Edges {
        calls.retain(|call| call.total[self.metric] != 0);
        let edges = calls.iter().take(10).map(|call| Edge {
            function: call.symbol.name.clone(),
            cost: self.cost(&call.total, self.metric),
            place: line(call).and_then(|line| self.place(line)),
        });
        Edges { costliest: edges.collect(), count: calls.len() }
    }

    fn place(&mut self, line: Line) -> Option<Place> {
        let placed = self.placer.place(line.file)?;
        Some(Place { path: placed.path.clone(), line: placed.now(line)? })
    }
}

fn calls(profile: &Profile, cost: &FunctionCost) -> Option<String> {
    let count = profile.calls(cost)?;
    let each = profile.time_per_call(cost).map(|time| format!(" · {} each", format::value(time, Unit::Ns)));
    let noun = if count == 1 { "call" } else { "calls" };
    Some(format!("{} {noun}{}", format::value(count, Unit::Count), each.unwrap_or_default()))
}
