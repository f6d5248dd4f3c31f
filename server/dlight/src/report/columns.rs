//! Chooses a view's cost columns, and the order of its rows, from `--metric` and `--sort`.

use std::cmp::Ordering;

use anyhow::{Context, bail};
use dlight_analysis::format;

use super::Report;
use super::arguments::Format;
use super::sheet::{CostColumn, Label, Row, Sheet};

/// The rows of a table when there is no `--limit`.
pub const SCREENFUL: usize = 30;

/// What a view's rows hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Costs {
    /// Self and total, ordered by self.
    Flat,
    /// Self and total, ordered by total.
    Nested,
    /// Totals along calls.
    Edges,
    /// Totals of whole threads, processes or groups, whose short names leave room for every metric.
    Wholes,
}

pub struct Columns {
    pub labels: Vec<Label>,
    pub costs: Vec<CostColumn>,
    /// The metric that orders the rows, and whose shares a table shows.
    pub lead: usize,
    pub order: Order,
}

#[derive(Clone)]
pub struct Order {
    /// Compared first, rising.
    pub label: Option<usize>,
    /// Then these, falling.
    pub costs: Vec<CostColumn>,
}

impl Report<'_> {
    /// Those of `--metric`, or all.
    pub(super) fn chosen_metrics(self) -> anyhow::Result<Vec<usize>> {
        let known = self.profile.metrics();
        let mut chosen = vec![];
        for name in &self.args.metric {
            let metric = self.profile.metric(name.trim()).with_context(|| {
                format!(
                    "no metric `{name}` was recorded; {}",
                    choices(known.iter().map(|metric| &metric.name))
                )
            })?;
            if !chosen.contains(&metric) {
                chosen.push(metric);
            }
        }
        Ok(if chosen.is_empty() { (0..known.len()).collect() } else { chosen })
    }
}

impl Columns {
    pub fn new(report: Report, labels: Vec<Label>, costs: Costs) -> anyhow::Result<Self> {
        Self::among(report, labels, costs, report.chosen_metrics()?)
    }

    pub fn among(
        report: Report,
        labels: Vec<Label>,
        kind: Costs,
        mut metrics: Vec<usize>,
    ) -> anyhow::Result<Self> {
        let Report { args, profile, .. } = report;
        let is_default_table = args.format == Format::Table && args.metric.is_empty();
        let has_cost = |metric: &usize| profile.total()[*metric] != 0;
        let has_own = matches!(kind, Costs::Flat | Costs::Nested);
        let column = |metric: usize, is_own| CostColumn {
            key: format!("{}.{}", profile.metrics()[metric].name, if is_own { "self" } else { "total" }),
            metric,
            is_own,
            is_optional: false,
            is_unknown_at_zero: false,
        };
        let both = |metric| has_own.then(|| column(metric, true)).into_iter().chain([column(metric, false)]);

        let first = metrics.iter().copied().find(|metric| !args.metric.is_empty() || has_cost(metric));
        let Some(first) = first.or(metrics.first().copied()) else {
            return Ok(Self { labels, costs: vec![], lead: 0, order: Order { label: None, costs: vec![] } });
        };
        let mut order = Order { label: None, costs: vec![column(first, kind == Costs::Flat)] };
        if let Some(sort) = &args.sort {
            let all: Vec<_> = (0..profile.metrics().len()).flat_map(both).collect();
            let part = if kind == Costs::Flat { "self" } else { "total" };
            let spellings =
                [sort.clone(), format!("{sort}.{part}"), format!("{}.{sort}", profile.metrics()[first].name)];
            order.label = labels.iter().position(|label| label.key == *sort);
            match all.iter().find(|column| spellings.contains(&column.key)) {
                _ if order.label.is_some() => {}
                Some(column) => order.costs = vec![column.clone()],
                None => {
                    let keys =
                        labels.iter().map(|label| &label.key).chain(all.iter().map(|column| &column.key));
                    bail!("no column `{sort}` to sort by; {}", choices(keys));
                }
            }
        }
        let lead = order.costs[0].metric;
        if !metrics.contains(&lead) || args.format == Format::Table {
            metrics.retain(|&metric| metric != lead);
            metrics.insert(0, lead);
        }

        let costs: Vec<_> = if is_default_table {
            let others = companions(report, lead, kind, metrics[1..].iter().copied().filter(has_cost));
            both(lead)
                .chain(others.map(|metric| CostColumn { is_optional: true, ..column(metric, false) }))
                .collect()
        } else {
            metrics.into_iter().flat_map(both).collect()
        };
        order.costs.extend(both(lead).chain(costs.iter().cloned()));
        Ok(Self { labels, costs, lead, order })
    }

    pub fn has_cost(&self, row: &Row) -> bool {
        self.costs.iter().any(|column| row.cost(column) != 0)
    }

    /// The rows that have cost, in order and up to the limit, after `heading`.
    pub fn ranked<'a>(
        self,
        report: Report,
        heading: Option<Row<'a>>,
        rows: impl Iterator<Item = Row<'a>>,
    ) -> Sheet<'a> {
        let mut rows: Vec<_> = rows.filter(|row| self.has_cost(row)).collect();
        let omitted = self.order.keep_first(&mut rows, report.args.row_limit(SCREENFUL));
        Sheet { omitted, ..Sheet::new(self.labels, self.costs, heading.into_iter().chain(rows)) }
    }
}

impl Order {
    /// Sorts the rows and cuts them to `limit`. Says how many that left out.
    pub fn keep_first(&self, rows: &mut Vec<Row>, limit: usize) -> Option<String> {
        let compare = |a: &Row, b: &Row| {
            let by_label = self.label.map_or(Ordering::Equal, |label| a.cells[label].cmp(&b.cells[label]));
            by_label
                .then_with(|| self.by_cost(|column| (a.cost(column), b.cost(column))))
                .then_with(|| a.cells.cmp(&b.cells))
        };
        let more = rows.len().saturating_sub(limit);
        if more > 0 {
            rows.select_nth_unstable_by(limit, compare);
            rows.truncate(limit);
        }
        rows.sort_unstable_by(compare);
        (more > 0).then(|| format::counted(more as u64, "more row"))
    }

    /// `values` gives the two rows' values in a column.
    pub fn by_cost(&self, values: impl Fn(&CostColumn) -> (i64, i64)) -> Ordering {
        self.costs
            .iter()
            .map(values)
            .map(|(a, b)| b.cmp(&a))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }
}

/// The end of an error that lists what would have been right.
pub fn choices<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut distinct = vec![];
    for name in names.map(|name| super::text::harmless(name)) {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    if distinct.is_empty() {
        "there are none".to_owned()
    } else {
        format!("choose from {}", distinct.join(", "))
    }
}

/// The metrics that a table shows unasked beside the lead, the most telling first: each other kind's
/// first, then the rest of those that are exact. The rest of a sampled kind's only split up its first.
fn companions(
    report: Report,
    lead: usize,
    kind: Costs,
    metrics: impl Iterator<Item = usize>,
) -> impl Iterator<Item = usize> {
    let known = report.profile.metrics();
    let mut kinds = vec![known[lead].kind];
    let (firsts, mut rest): (Vec<_>, Vec<_>) = metrics.partition(|&metric| {
        kind == Costs::Wholes || {
            let is_new = !kinds.contains(&known[metric].kind);
            kinds.push(known[metric].kind);
            is_new
        }
    });
    rest.retain(|&metric| !known[metric].sampled);
    firsts.into_iter().chain(rest)
}
