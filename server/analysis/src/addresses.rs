//! Costs by instruction, for a disassembly.

use std::ops::Range;

use dlight_experiment::{Experiment, LocationId, ModuleId, StackId};

use crate::table::{NONE, Table, add};
use crate::{Profile, SymbolId};

#[derive(Clone, Debug, PartialEq)]
pub struct AddressCost {
    /// A link-time address inside the instruction.
    pub offset: u64,
    /// Its `self` cost, by metric.
    pub own: Vec<i64>,
    pub total: Vec<i64>,
}

impl Profile {
    /// The function's costliest instruction. If it was inlined, that lies in another function's code.
    pub fn costliest_address(
        &self,
        experiment: &Experiment,
        function: SymbolId,
        metric: usize,
    ) -> Option<LocationId> {
        let runs_it = experiment.locations.iter().map(|location| {
            location.frames.iter().any(|frame| self.symbols.function(frame.function) == function.0)
        });
        let (_, totals) = self.sum_by_location(experiment, &runs_it.collect::<Vec<_>>());
        totals.costly().max_by_key(|(_, total)| total[metric]).map(|(location, _)| LocationId(location))
    }

    /// Those in the range that have cost, in order.
    pub fn addresses(
        &self,
        experiment: &Experiment,
        module: ModuleId,
        range: Range<u64>,
    ) -> Vec<AddressCost> {
        let within = experiment.locations.iter().map(|at| at.module == module && range.contains(&at.offset));
        let (mut owns, totals) = self.sum_by_location(experiment, &within.collect::<Vec<_>>());
        let costs = totals.costly().map(|(location, total)| AddressCost {
            offset: experiment.locations[location as usize].offset,
            own: owns.at(location).to_vec(),
            total: total.to_vec(),
        });
        let mut costs: Vec<_> = costs.collect();
        costs.sort_by_key(|cost| cost.offset);
        costs
    }

    /// Own and total cost of the wanted locations.
    fn sum_by_location(&self, experiment: &Experiment, wanted: &[bool]) -> (Table, Table) {
        // For each stack, the longest at it or outside it that ends in a wanted location.
        let mut nearest = vec![NONE];
        for (id, node) in (0..).zip(&experiment.stacks).skip(1) {
            nearest.push(if wanted[node.location.index()] { id } else { nearest[node.parent.index()] });
        }
        let (mut owns, mut totals) = (Table::new(self.metrics().len()), Table::new(self.metrics().len()));
        let mut counted_for = vec![NONE; wanted.len()];
        for (stack, values) in self.tally.stacks.costly() {
            let mut at = nearest[stack as usize];
            if at == stack {
                add(owns.at(experiment.stacks[StackId(at)].location.0), values);
            }
            while let Some(node) = experiment.stacks.get(at as usize) {
                if std::mem::replace(&mut counted_for[node.location.index()], stack) != stack {
                    add(totals.at(node.location.0), values);
                }
                at = nearest[node.parent.index()];
            }
        }
        (owns, totals)
    }
}
