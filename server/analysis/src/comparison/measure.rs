//! One metric of a profile, run by run, for any set of the tree's nodes.

use dlight_experiment::{Experiment, KindId, Shape, Unit};

use crate::Profile;
use crate::table::{NONE, Table};
use crate::tree::Node;

/// More runs than this are averaged in as many batches, which bounds the memory.
const MOST_BATCHES: usize = 20;
/// A sampled interval is written in long pieces, but was looked at about this often.
const LONGEST_LOOK: i64 = 5_000_000;

pub(super) struct Measure {
    /// How many runs each batch holds.
    sizes: Vec<f64>,
    /// The sums of the leaves before each leaf, and of all, by batch.
    running: Vec<f64>,
}

/// A value for each key and batch.
pub(super) struct Sums {
    values: Vec<f64>,
    batches: usize,
}

impl Measure {
    pub fn new(experiment: &Experiment, profile: &Profile, metric: usize) -> Self {
        let (tally, tree, runs) = (&profile.tally, &profile.tree, experiment.runs.len().max(1));
        let batches = runs.min(MOST_BATCHES);
        let mut sizes = vec![0.0; batches];
        (0..runs).for_each(|run| sizes[run * batches / runs] += 1.0);
        let batch_of: Vec<_> = (experiment.threads.iter())
            .map(|thread| experiment.processes[thread.process].run.index() * batches / runs)
            .collect();

        let mut tables = [(); 2].map(|()| Table::new(profile.metrics().len()));
        for (kind, _) in columns(profile, metric) {
            let (events, is_aggregate) =
                (&experiment.events[kind.index()], experiment.kinds[kind].shape == Shape::Aggregate);
            let rows = if is_aggregate { &tally.aggregates } else { &tally.stacks };
            let table = &mut tables[usize::from(is_aggregate)];
            let key = |event: usize| {
                let row = rows.find(events.stacks[event].0).unwrap_or(rows.keys.len());
                (row * batches + batch_of[events.threads[event].index()]) as u32
            };
            tally.add_events(experiment, kind, 0..events.len(), |_| true, table, key);
            tally.add_peaks(experiment, kind, table, key);
        }
        let mut running = vec![0.0; batches];
        for (index, leaf) in tree.leaves.iter().enumerate() {
            let table = &tables[usize::from(index >= tree.stack_leaves)];
            for (batch, size) in sizes.iter().enumerate() {
                let row = table.find((leaf.row as usize * batches + batch) as u32);
                let value = row.map_or(0.0, |row| table.row(row)[metric] as f64 / size);
                running.push(running[index * batches + batch] + value);
            }
        }
        Self { sizes, running }
    }

    /// Of only the stacks that hold one of the chosen functions.
    pub fn through(&self, profile: &Profile, is_chosen: &[bool]) -> Self {
        let (batches, mut is_kept, mut covered) =
            (self.sizes.len(), vec![false; profile.tree.leaves.len()], 0);
        for node in profile.tree.nodes.iter().filter(|node| is_chosen[node.symbol as usize]) {
            if node.first_leaf >= covered {
                covered = node.end_leaf;
                is_kept[node.first_leaf as usize..covered as usize].fill(true);
            }
        }
        let mut running = vec![0.0; batches];
        for at in 0..is_kept.len() * batches {
            let value =
                if is_kept[at / batches] { self.running[at + batches] - self.running[at] } else { 0.0 };
            running.push(running[at] + value);
        }
        Self { sizes: self.sizes.clone(), running }
    }

    pub fn runs_in_a_batch(&self) -> f64 {
        self.sizes[0]
    }

    pub fn whole(&self, profile: &Profile) -> Vec<f64> {
        let mut sums = vec![0.0; self.sizes.len()];
        for (index, _) in (0..).zip(&profile.tree.leaves).filter(|(_, leaf)| leaf.node != NONE) {
            self.add(&mut sums, index, index + 1);
        }
        sums
    }

    /// None of the nodes may lie inside another.
    pub fn of_nodes(&self, profile: &Profile, nodes: &[u32]) -> Vec<f64> {
        let mut sums = vec![0.0; self.sizes.len()];
        for node in nodes.iter().map(|&node| &profile.tree.nodes[node as usize]) {
            self.add(&mut sums, node.first_leaf, node.end_leaf);
        }
        sums
    }

    /// Totals by symbol.
    pub fn by_function(&self, profile: &Profile) -> Sums {
        self.by(profile, profile.symbols.list.len(), |node| node.symbol)
    }

    /// Totals by line, and after those by symbol the own costs that have no line.
    pub fn by_line(&self, profile: &Profile) -> Sums {
        let (tree, lines) = (&profile.tree, profile.symbols.lines.len());
        let mut sums = self.by(profile, lines + profile.symbols.list.len(), |node| node.line);
        for (index, leaf) in
            (0..).zip(&tree.leaves).filter(|(_, leaf)| leaf.node != NONE && leaf.line == NONE)
        {
            self.add(sums.at(lines + tree.nodes[leaf.node as usize].symbol as usize), index, index + 1);
        }
        sums
    }

    fn by(&self, profile: &Profile, keys: usize, key: impl Fn(&Node) -> u32) -> Sums {
        let batches = self.sizes.len();
        let (mut sums, mut covered) = (Sums { values: vec![0.0; keys * batches], batches }, vec![0; keys]);
        for node in profile.tree.nodes.iter().filter(|node| !node.edge_only && key(node) != NONE) {
            let key = key(node) as usize;
            if node.first_leaf >= covered[key] {
                covered[key] = node.end_leaf;
                self.add(sums.at(key), node.first_leaf, node.end_leaf);
            }
        }
        sums
    }

    fn add(&self, sums: &mut [f64], first: u32, end: u32) {
        let [before, after] = [first, end].map(|leaf| &self.running[leaf as usize * self.sizes.len()..]);
        sums.iter_mut()
            .zip(before.iter().zip(after))
            .for_each(|(sum, (before, after))| *sum += after - before);
    }
}

impl Sums {
    /// Zeros for no key.
    pub fn get(&self, key: Option<usize>) -> &[f64] {
        key.map_or(&[0.0; MOST_BATCHES][..self.batches], |key| {
            &self.values[key * self.batches..][..self.batches]
        })
    }

    fn at(&mut self, key: usize) -> &mut [f64] {
        &mut self.values[key * self.batches..][..self.batches]
    }
}

/// What one of the heavier samples weighs; 0 if the metric is exact.
pub(super) fn sample_weight(experiment: &Experiment, profile: &Profile, metric: usize) -> f64 {
    let about = &profile.metrics()[metric];
    if !about.sampled {
        return 0.0;
    }
    // Another tool's file may hold many samples in one event, and then counts them.
    if let Some(count) = profile
        .metric(crate::metrics::SAMPLE_COUNT)
        .map(|samples| profile.total()[samples])
        .filter(|&sum| sum > 0)
    {
        return (profile.total()[metric] as f64 / count as f64).abs();
    }
    let mut weights = vec![];
    for (kind, column) in columns(profile, metric) {
        let events = &experiment.events[kind.index()];
        let is_span = experiment.kinds[kind].shape == Shape::Interval && about.unit == Unit::Ns;
        let some = (0..events.len()).step_by(events.len() / 10_000 + 1);
        let values = some.map(|event| events.columns[column].get(event)).filter(|&value| value > 0);
        weights.extend(values.map(|value| if is_span { value.min(LONGEST_LOOK) } else { value }));
    }
    weights.sort_unstable();
    weights.get(weights.len() * 3 / 4).map_or(0.0, |&weight| weight as f64)
}

/// The selected kinds that add to the metric, each with its column.
fn columns(profile: &Profile, metric: usize) -> impl Iterator<Item = (KindId, usize)> {
    let kinds =
        profile.tally.metrics.terms.iter().enumerate().map(|(kind, terms)| (KindId::from(kind), terms));
    (kinds.filter(|(kind, _)| profile.tally.selection.has_kind(*kind))).filter_map(move |(kind, terms)| {
        Some((kind, terms.iter().find(|term| term.metric == metric)?.column))
    })
}
