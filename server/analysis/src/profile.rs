//! An experiment seen through one set of options, and the costs of its functions and lines.

use std::cmp::Reverse;

use dlight_experiment::{Experiment, FileId, Line, Source};

use crate::folding::Folding;
use crate::selection::Selection;
use crate::symbols::Symbols;
use crate::table::{NONE, Table, has_cost};
use crate::tally::Tally;
use crate::tree::Tree;
use crate::{Metric, Mode, Options, Symbol, SymbolId};

/// Borrows nothing, so it can be kept beside an experiment that grows. A `metric` is an index into
/// [`Profile::metrics`]; metric 0 is the one to show by default.
#[derive(Default)]
pub struct Profile {
    options: Options,
    pub(crate) symbols: Symbols,
    pub(crate) tally: Tally,
    pub(crate) folding: Folding,
    pub(crate) tree: Tree,
    /// The sizes of what `folding` was made from.
    folded: Option<[usize; 4]>,
    total: Vec<i64>,
    /// The part of that which lines take.
    on_lines: Vec<i64>,
    /// By symbol.
    functions: Costs,
    /// By line.
    lines: Costs,
    /// For each line, the symbol of its outermost frame.
    line_functions: Vec<u32>,
    /// By symbol: own cost that no line takes.
    lineless: Table,
    /// For each file.
    changed: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FunctionCost<'a> {
    pub id: SymbolId,
    pub symbol: &'a Symbol,
    /// Its `self` cost, by metric.
    pub own: &'a [i64],
    pub total: &'a [i64],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LineCost<'a> {
    /// `None` for what a function costs outside any line.
    pub line: Option<Line>,
    /// Whether the file was edited after the build, so that the number fits no text that is at hand.
    pub stale: bool,
    pub function: SymbolId,
    pub symbol: &'a Symbol,
    /// Its `self` cost, by metric.
    pub own: &'a [i64],
    pub total: &'a [i64],
}

/// Own and total cost, by key and metric.
#[derive(Default)]
struct Costs {
    own: Vec<i64>,
    total: Vec<i64>,
    covered: Vec<u32>,
}

impl Profile {
    pub fn new(experiment: &Experiment, options: Options) -> Self {
        let mut profile = Self { options, ..Self::default() };
        profile.update(experiment);
        profile
    }

    /// Catches up with the experiment that it was made from, without reading old events again.
    pub fn update(&mut self, experiment: &Experiment) {
        self.symbols.update(experiment);
        let selection = Selection::new(experiment, &self.options.filter, &mut self.symbols);
        self.tally.update(experiment, &self.options.filter, selection);
        self.refresh(experiment);
    }

    /// Quicker than a new profile, since it keeps what the change leaves alone: the sums where only the
    /// frames differ, and the tree where only the events do. Symbol ids stay valid.
    pub fn set_options(&mut self, experiment: &Experiment, options: Options) {
        if !options.shows_same_frames(&self.options) {
            self.folded = None;
        }
        if !options.filter.picks_same_events(&self.options.filter) {
            self.tally.restart();
        }
        self.options = options;
        self.update(experiment);
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Empty until the experiment has a kind.
    pub fn metrics(&self) -> &[Metric] {
        &self.tally.metrics.list
    }

    pub fn metric(&self, name: &str) -> Option<usize> {
        self.metrics().iter().position(|metric| metric.name == name)
    }

    /// All the selected cost, by metric: what shares are shares of.
    pub fn total(&self) -> &[i64] {
        &self.total
    }

    /// What a line's cost is a share of. In user mode, time that no line of the user's spends waiting is left
    /// out, or a pool of idle workers would make every wait that matters look slight.
    pub fn whole_for_lines(&self, metric: usize) -> i64 {
        let is_wait =
            self.tally.metrics.terms.iter().flatten().any(|term| term.metric == metric && term.clipped);
        let on_lines = self.on_lines[metric];
        if is_wait && self.options.mode == Mode::User && on_lines > 0 { on_lines } else { self.total[metric] }
    }

    /// How many samples the metric's figures rest on; `None` if they are exact.
    pub fn samples(&self, metric: usize) -> Option<u64> {
        if let ([_], Some(count)) = (&self.tally.progress[..], self.metric(crate::SAMPLE_COUNT)) {
            return self.metrics().get(metric)?.sampled.then_some(self.total[count].max(0) as u64);
        }
        let kinds = self.tally.metrics.terms.iter().zip(&self.tally.progress);
        let with_metric = kinds.filter(|(terms, _)| terms.iter().any(|term| term.metric == metric));
        self.metrics().get(metric)?.sampled.then(|| with_metric.map(|(_, progress)| progress.selected).sum())
    }

    /// What people should know of the filter: each part that matches nothing or leaves something out.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = [&self.tally.selection.notes[..], &self.folding.notes].concat();
        if notes.is_empty() && self.options.filter.narrows() && !has_cost(&self.total) {
            notes.push("no event passes the filters".to_owned());
        }
        notes
    }

    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols.list[id.0 as usize]
    }

    /// Every function that has cost, in no order.
    pub fn functions(&self) -> impl Iterator<Item = FunctionCost<'_>> {
        (0..self.symbols.list.len() as u32).filter_map(|id| self.function(SymbolId(id)))
    }

    /// `None` if it has no cost.
    pub fn function(&self, id: SymbolId) -> Option<FunctionCost<'_>> {
        let (own, total) = self.functions.get(id.0, self.total.len())?;
        Some(FunctionCost { id, symbol: self.symbol(id), own, total })
    }

    /// Those that show and have this name, which may lack namespaces, type arguments and parameters.
    pub fn functions_named(&self, name: &str) -> Vec<SymbolId> {
        let mut found = self.symbols.named(name);
        found.retain(|id| self.tree.nodes_of(id.0).next().is_some());
        found
    }

    /// Those declared in the file that have cost, in its order. None if the file [is stale](Self::is_stale).
    pub fn functions_in(&self, file: FileId) -> Vec<FunctionCost<'_>> {
        let declared =
            (0..).zip(&self.symbols.list).filter(|(_, symbol)| self.is_current_in(symbol.line, file));
        let mut functions: Vec<_> = declared.filter_map(|(id, _)| self.function(SymbolId(id))).collect();
        functions.sort_by_key(|function| function.symbol.line);
        functions
    }

    /// Every line that has cost, and each function's own cost that has no line, in no order. Their own
    /// costs add up to the total.
    pub fn lines(&self) -> impl Iterator<Item = LineCost<'_>> {
        let lineless = self.lineless.costly().map(|(id, own)| {
            let function = SymbolId(id);
            LineCost { line: None, stale: false, function, symbol: self.symbol(function), own, total: own }
        });
        (0..self.symbols.lines.len() as u32).filter_map(|id| self.line_by_id(id)).chain(lineless)
    }

    /// `None` if it has no cost.
    pub fn line(&self, line: Line) -> Option<LineCost<'_>> {
        self.line_by_id(*self.symbols.line_ids.get(&line)?)
    }

    /// The file's lines that have cost, in order. None if the file [is stale](Self::is_stale).
    pub fn lines_in(&self, file: FileId) -> Vec<LineCost<'_>> {
        let in_file =
            (0..).zip(&self.symbols.lines).filter(|(_, line)| self.is_current_in(Some(**line), file));
        let mut lines: Vec<_> = in_file.filter_map(|(id, _)| self.line_by_id(id)).collect();
        lines.sort_by_key(|cost| cost.line);
        lines
    }

    /// The source lines with the most own cost, the costliest first.
    pub fn hottest_lines(&self, metric: usize, limit: usize) -> Vec<LineCost<'_>> {
        let is_hot =
            |cost: &LineCost| cost.line.is_some() && cost.own.get(metric).is_some_and(|&own| own > 0);
        let mut lines: Vec<_> = self.lines().filter(is_hot).collect();
        let rank = |cost: &LineCost| (Reverse((cost.own[metric], cost.total[metric])), cost.line);
        if limit < lines.len() {
            lines.select_nth_unstable_by_key(limit, rank);
            lines.truncate(limit);
        }
        lines.sort_unstable_by_key(rank);
        lines
    }

    /// Whether the file was edited after the build, so that its line numbers fit no text that is at hand.
    pub fn is_stale(&self, file: FileId) -> bool {
        self.changed.get(file.index()) == Some(&true)
    }

    fn is_current_in(&self, line: Option<Line>, file: FileId) -> bool {
        line.is_some_and(|line| line.file == file) && !self.is_stale(file)
    }

    fn line_by_id(&self, id: u32) -> Option<LineCost<'_>> {
        let (own, total) = self.lines.get(id, self.total.len())?;
        let (line, function) = (self.symbols.lines[id as usize], SymbolId(self.line_functions[id as usize]));
        Some(LineCost {
            line: Some(line),
            stale: self.is_stale(line.file),
            function,
            symbol: self.symbol(function),
            own,
            total,
        })
    }

    /// Makes anew only the steps whose inputs have grown.
    fn refresh(&mut self, experiment: &Experiment) {
        let Experiment { locations, resolved, processes, runs, files, .. } = experiment;
        let sizes = Some([locations.len(), resolved.len(), processes.len(), runs.len()]);
        let refold = std::mem::replace(&mut self.folded, sizes) != sizes;
        if refold {
            self.folding = Folding::new(experiment, &self.options, &mut self.symbols);
        }
        if refold || self.tree.leaves.len() != self.tally.stacks.keys.len() + self.tally.aggregates.keys.len()
        {
            self.tree = Tree::new(experiment, &self.tally, &self.folding, self.options.mode == Mode::User);
        }
        self.tree.sum(&self.tally);
        self.sum_functions_and_lines();
        self.changed = files.iter().map(|file| file.source == Source::Changed).collect();
    }

    fn sum_functions_and_lines(&mut self) {
        let (tree, width) = (&self.tree, self.tally.stacks.width);
        let mut functions = Costs::new(self.symbols.list.len(), width);
        let mut lines = Costs::new(self.symbols.lines.len(), width);
        let cell = |key: u32| key as usize * width..(key as usize + 1) * width;
        self.line_functions = vec![NONE; self.symbols.lines.len()];
        for node in tree.nodes.iter().filter(|node| !node.edge_only) {
            tree.add_once(
                &mut functions.total[cell(node.symbol)],
                &mut functions.covered[node.symbol as usize],
                node,
            );
            if let Some(covered) = lines.covered.get_mut(node.line as usize) {
                if !has_cost(&lines.total[cell(node.line)]) {
                    self.line_functions[node.line as usize] = node.symbol;
                }
                tree.add_once(&mut lines.total[cell(node.line)], covered, node);
            }
        }

        self.total = vec![0; width];
        self.lineless = Table::new(width);
        for (index, leaf) in (0..).zip(&tree.leaves).filter(|(_, leaf)| leaf.node != NONE) {
            let symbol = tree.nodes[leaf.node as usize].symbol;
            let line =
                if leaf.line == NONE { self.lineless.at(symbol) } else { &mut lines.own[cell(leaf.line)] };
            for sums in [&mut self.total, &mut functions.own[cell(symbol)], line] {
                tree.add_leaves(sums, index, index + 1);
            }
        }
        self.on_lines.clone_from(&self.total);
        for (_, own) in self.lineless.costly() {
            self.on_lines.iter_mut().zip(own).for_each(|(rest, own)| *rest = rest.wrapping_sub(*own));
        }
        if tree.stack_leaves < tree.leaves.len() {
            self.count_levels_once(&mut lines.total, &lines.own);
            self.cap(&mut functions.total);
            self.cap(&mut lines.total);
        }
        (self.functions, self.lines) = (functions, lines);
    }

    /// Aggregates cannot tell the turns of a mutual recursion apart, and would count each.
    pub(crate) fn cap(&self, rows: &mut [i64]) {
        for (value, (metric, total)) in rows.iter_mut().zip(self.metrics().iter().zip(&self.total).cycle()) {
            if metric.aggregate {
                *value = (*value).min(*total);
            }
        }
    }
}

impl Costs {
    fn new(keys: usize, width: usize) -> Self {
        Self { own: vec![0; keys * width], total: vec![0; keys * width], covered: vec![0; keys] }
    }

    fn get(&self, key: u32, width: usize) -> Option<(&[i64], &[i64])> {
        let cell = key as usize * width..(key as usize + 1) * width;
        let (own, total) = (self.own.get(cell.clone())?, &self.total[cell]);
        (has_cost(total) || has_cost(own)).then_some((own, total))
    }
}
