//! Sums by the caller's own key, before any frame is folded: what exports are made from.

use dlight_experiment::{Experiment, KindId, StackId};

use crate::table::Table;
use crate::{Group, Profile};

/// Each takes the experiment as it was at the last update.
impl Profile {
    /// The kind's selected cost, by what `key` says of each event's position, for the keys that have any.
    /// Keys should be small. An aggregate's edges repeat cost, and are left out.
    pub fn sum_by(
        &self,
        experiment: &Experiment,
        kind: KindId,
        key: impl FnMut(usize) -> u32,
    ) -> Vec<Group<u32>> {
        let mut table = Table::new(self.metrics().len());
        self.tally.sum_by(experiment, kind, &mut table, key);
        table.costly().map(|(key, total)| Group { key, total: total.to_vec() }).collect()
    }

    /// What passes along each edge of the aggregates, by metric. An edge is a stack of two.
    pub fn aggregate_edges(&self, experiment: &Experiment) -> impl Iterator<Item = (StackId, &[i64])> {
        let rows = self.tally.aggregates.costly().map(|(stack, total)| (StackId(stack), total));
        rows.filter(|(stack, _)| experiment.stacks[*stack].parent != StackId::EMPTY)
    }
}
