//! The frames that show, laid out so that no query walks a stack.
//!
//! Nodes are in depth-first order, and so are the leaves, which are the stacks that have cost. A node
//! therefore covers one range of leaves: its total is the difference of two running sums, and it is
//! inside an earlier node exactly if its range starts before that one's ends. That is how an event
//! counts once however deep the recursion.

use dlight_experiment::{Experiment, StackId};

use crate::folding::{Folding, Step, Walk};
use crate::table::{NONE, add};
use crate::tally::Tally;

#[derive(Default)]
pub(crate) struct Tree {
    pub nodes: Vec<Node>,
    pub leaves: Vec<Leaf>,
    /// The nodes and leaves from these on are aggregates' rows, each a short chain of its own.
    pub stack_nodes: usize,
    pub stack_leaves: usize,
    /// For each stack on the way to a leaf, its innermost node or `NONE`.
    innermost: Vec<u32>,
    /// For each symbol, its first node or `NONE`.
    first: Vec<u32>,
    /// For each node, the next of the same symbol or `NONE`.
    next: Vec<u32>,
    /// The sums of the leaves before each leaf, and of all.
    running: Vec<i64>,
    width: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    pub symbol: u32,
    /// Or `NONE`.
    pub line: u32,
    /// Or `NONE`.
    pub parent: u32,
    pub first_leaf: u32,
    pub end_leaf: u32,
    /// Whether it is only the end of an aggregate's edge, whose cost other rows already give it.
    pub edge_only: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Leaf {
    /// In the tally.
    pub row: u32,
    /// Takes the cost as its function's own; `NONE` for an aggregate's edge.
    pub node: u32,
    /// The line that takes the cost as its own, or `NONE`.
    pub line: u32,
}

/// A stack's share of the layout: first how much its subtree needs, then where its next child goes.
#[derive(Clone, Copy, Default)]
struct Extent {
    nodes: u32,
    leaves: u32,
}

impl Tree {
    /// `inherits_lines`: whether a frame without a line leaves its own cost to its callers' line.
    pub fn new(experiment: &Experiment, tally: &Tally, folding: &Folding, inherits_lines: bool) -> Self {
        let mut tree = Self::default();
        tree.lay_out_stacks(experiment, tally, folding, inherits_lines);
        (tree.stack_nodes, tree.stack_leaves) = (tree.nodes.len(), tree.leaves.len());
        for (row, &stack) in (0..).zip(&tally.aggregates.keys) {
            tree.push_aggregate(experiment, folding, row, StackId(stack), inherits_lines);
        }
        tree.link_symbols();
        tree
    }

    /// Reads the tally's values, for the rows that the tree was made from.
    pub fn sum(&mut self, tally: &Tally) {
        self.width = tally.stacks.width;
        let mut sums = vec![0; self.width];
        self.running.clear();
        self.running.extend(&sums);
        for (index, leaf) in self.leaves.iter().enumerate() {
            let table = if index < self.stack_leaves { &tally.stacks } else { &tally.aggregates };
            add(&mut sums, table.row(leaf.row as usize));
            self.running.extend(&sums);
        }
    }

    /// Adds the cost of a range of leaves to `sums`.
    #[inline]
    pub fn add_leaves(&self, sums: &mut [i64], first: u32, end: u32) {
        let before = &self.running[first as usize * self.width..];
        let after = &self.running[end as usize * self.width..];
        for ((sum, before), after) in sums.iter_mut().zip(before).zip(after) {
            *sum = sum.wrapping_add(after.wrapping_sub(*before));
        }
    }

    /// Adds the node's total unless an earlier node with the same `covered` holds it. Nodes must come in order.
    #[inline]
    pub fn add_once(&self, sums: &mut [i64], covered: &mut u32, node: &Node) {
        if node.first_leaf >= *covered {
            *covered = node.end_leaf;
            self.add_leaves(sums, node.first_leaf, node.end_leaf);
        }
    }

    pub fn parent(&self, node: &Node) -> Option<&Node> {
        self.nodes.get(node.parent as usize)
    }

    /// In order.
    pub fn nodes_of(&self, symbol: u32) -> impl Iterator<Item = &Node> {
        let some = |node: &u32| (*node != NONE).then_some(*node as usize);
        let first = self.first.get(symbol as usize).and_then(some);
        std::iter::successors(first, move |&node| some(&self.next[node])).map(|node| &self.nodes[node])
    }

    /// The shown frames of a stack that has cost, innermost first.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = &Node> {
        let innermost = self.innermost.get(stack.index()).and_then(|&node| self.nodes.get(node as usize));
        std::iter::successors(innermost, |node| self.parent(node))
    }

    /// A parent's id is below its children's, so sizes come from one pass down the ids and places from
    /// one pass up.
    fn lay_out_stacks(
        &mut self,
        experiment: &Experiment,
        tally: &Tally,
        folding: &Folding,
        inherits_lines: bool,
    ) {
        let stacks = &experiment.stacks;
        let mut walks = vec![Walk::START];
        for node in &stacks[1..] {
            walks.push(folding.advance(walks[node.parent.index()], node.location));
        }
        let steps = |stack: usize| match stack {
            0 => &[][..],
            _ => folding.steps(walks[stacks[stack].parent.index()], stacks[stack].location),
        };

        let mut extents = vec![Extent::default(); stacks.len()];
        for stack in tally.stacks.keys.iter().map(|&stack| stack as usize) {
            let closing = folding.closing_step(walks[stack], stack == 0);
            extents[stack] = Extent { nodes: closing.is_some().into(), leaves: 1 };
        }
        for stack in (1..stacks.len()).rev() {
            if extents[stack].leaves > 0 {
                extents[stack].nodes += steps(stack).len() as u32;
                let Extent { nodes, leaves } = extents[stack];
                let parent = &mut extents[stacks[stack].parent.index()];
                *parent = Extent { nodes: parent.nodes + nodes, leaves: parent.leaves + leaves };
            }
        }

        self.nodes = vec![Node::default(); extents[0].nodes as usize];
        self.leaves = vec![Leaf::default(); extents[0].leaves as usize];
        // For each stack: the node that its children hang from, and the line that would take its own cost.
        let mut tips = vec![(NONE, NONE); stacks.len()];
        self.innermost = vec![NONE; stacks.len()];
        for stack in 0..stacks.len() {
            let size = extents[stack];
            if size.leaves == 0 {
                continue;
            }
            let outer = stacks[stack].parent.index();
            let mut at = Extent::default();
            if stack != 0 {
                at = extents[outer];
                extents[outer] = Extent { nodes: at.nodes + size.nodes, leaves: at.leaves + size.leaves };
            }
            let mut tip = tips[outer];
            let mut place = |tip: (u32, u32), step: Step, leaves: u32| {
                self.nodes[at.nodes as usize] = Node::new(step, tip.0, at.leaves, leaves);
                at.nodes += 1;
                (at.nodes - 1, own_line(tip.1, step, inherits_lines))
            };
            for &step in steps(stack) {
                tip = place(tip, step, size.leaves);
            }
            tips[stack] = tip;
            if let Some(row) = tally.stacks.find(stack as u32) {
                let (node, line) =
                    folding.closing_step(walks[stack], stack == 0).map_or(tip, |step| place(tip, step, 1));
                self.leaves[at.leaves as usize] = Leaf { row: row as u32, node, line };
                self.innermost[stack] = node;
                at.leaves += 1;
            }
            extents[stack] = at;
        }
    }

    fn push_aggregate(
        &mut self,
        experiment: &Experiment,
        folding: &Folding,
        row: u32,
        stack: StackId,
        inherits_lines: bool,
    ) {
        let mut locations = experiment.walk(stack);
        let (inner, outer) = (locations.next(), locations.next());
        let (own, callee) = if outer.is_some() { (outer, inner) } else { (inner, None) };
        let walk = own.map_or(Walk::START, |own| folding.advance(Walk::START, own));
        let steps = own.map_or(&[][..], |own| folding.steps(Walk::START, own));
        // What a function's calls of itself cost is already in its other rows.
        let edge_only =
            callee.is_some() && callee.map(|at| folding.physical(at)) == own.map(|at| folding.physical(at));

        let leaf = self.leaves.len() as u32;
        let (mut node, mut line) = (NONE, NONE);
        for step in steps.iter().copied().chain(folding.closing_step(walk, own.is_none())) {
            self.nodes.push(Node { edge_only, ..Node::new(step, node, leaf, 1) });
            (node, line) = (self.nodes.len() as u32 - 1, own_line(line, step, inherits_lines));
        }
        if let Some(symbol) = callee.and_then(|callee| folding.physical(callee)) {
            self.nodes
                .push(Node { edge_only: true, ..Node::new(Step { symbol, line: NONE }, node, leaf, 1) });
        }
        self.leaves.push(Leaf { row, node: if callee.is_some() { NONE } else { node }, line });
    }

    fn link_symbols(&mut self) {
        self.first = vec![NONE; self.nodes.iter().map(|node| node.symbol as usize + 1).max().unwrap_or(0)];
        self.next = vec![NONE; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            self.next[index] = std::mem::replace(&mut self.first[node.symbol as usize], index as u32);
        }
    }
}

impl Node {
    fn new(step: Step, parent: u32, first_leaf: u32, leaves: u32) -> Self {
        Self {
            symbol: step.symbol,
            line: step.line,
            parent,
            first_leaf,
            end_leaf: first_leaf + leaves,
            edge_only: false,
        }
    }
}

fn own_line(outer: u32, step: Step, inherits_lines: bool) -> u32 {
    if step.line == NONE && inherits_lines { outer } else { step.line }
}
