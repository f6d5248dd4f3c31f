//! The metrics of an experiment: those of its kinds, with namesakes made one.

use dlight_experiment::{Experiment, KindId, Over, Shape, Unit};

/// The metric that counts the samples of an imported profile, whose events may be sums of many.
pub const SAMPLE_COUNT: &str = "samples";

/// Every list of values in this crate has one value for each metric, in their order.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub description: String,
    pub unit: Unit,
    /// The first kind that has it.
    pub kind: KindId,
    /// Whether its figures are estimates.
    pub sampled: bool,
    /// Whether some of it comes from aggregates, which have neither times nor whole stacks.
    pub aggregate: bool,
}

/// How one column of a kind adds to a metric.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub metric: usize,
    pub column: usize,
    pub over: Over,
    /// Whether a time range takes a part of it.
    pub clipped: bool,
}

#[derive(Default)]
pub(crate) struct Metrics {
    pub list: Vec<Metric>,
    /// For each kind.
    pub terms: Vec<Vec<Term>>,
}

impl Metrics {
    pub fn of(experiment: &Experiment) -> Self {
        let mut list: Vec<Metric> = vec![];
        let mut terms = vec![];
        for (id, kind) in experiment.kinds.iter().enumerate() {
            let kind_terms = kind.metrics.iter().map(|declared| {
                let metric = list.iter().position(|known| known.name == declared.name).unwrap_or_else(|| {
                    list.push(Metric {
                        name: declared.name.clone(),
                        description: declared.description.clone(),
                        unit: declared.unit,
                        kind: id.into(),
                        sampled: false,
                        aggregate: false,
                    });
                    list.len() - 1
                });
                list[metric].sampled |= kind.sampled;
                list[metric].aggregate |= kind.shape == Shape::Aggregate;
                let clipped = kind.shape == Shape::Interval && declared.unit == Unit::Ns;
                Term { metric, column: declared.column as usize, over: declared.over, clipped }
            });
            terms.push(kind_terms.collect());
        }
        Self { list, terms }
    }
}
