//! The call tree from the roots down, with the calls of one function from one caller made one branch.

use std::cmp::Ordering;

use crate::table::{NONE, has_cost};
use crate::{Profile, Symbol, SymbolId};

#[derive(Clone, Debug, PartialEq)]
pub struct Branch<'a> {
    /// 1 for a root.
    pub depth: usize,
    pub function: SymbolId,
    pub symbol: &'a Symbol,
    /// Its `self` cost, by metric.
    pub own: Vec<i64>,
    pub total: Vec<i64>,
}

/// A branch that is yet to be given out, and the nodes that it stands for.
type Pending<'a> = (Branch<'a>, Vec<u32>);

impl Profile {
    /// The branches that `keep` accepts, with their parents, in depth-first order and with siblings in
    /// `order`. A branch is opened only when it is reached, so the work follows what is taken. Aggregates
    /// have no stacks, and are left out.
    pub fn tree<'a>(
        &'a self,
        order: impl Fn(&Branch, &Branch) -> Ordering + 'a,
        keep: impl Fn(&Branch) -> bool + 'a,
    ) -> impl Iterator<Item = Branch<'a>> + 'a {
        let open = move |depth, nodes: &[u32], pending: &mut Vec<Pending<'a>>| {
            let mut branches = self.branches_below(nodes, depth);
            branches.retain(|(branch, _)| has_cost(&branch.total) && keep(branch));
            branches.sort_by(|a, b| order(&b.0, &a.0).then_with(|| b.0.symbol.name.cmp(&a.0.symbol.name)));
            pending.append(&mut branches);
        };
        let mut pending = vec![];
        open(1, &[NONE], &mut pending);
        std::iter::from_fn(move || {
            let (branch, nodes) = pending.pop()?;
            open(branch.depth + 1, &nodes, &mut pending);
            Some(branch)
        })
    }

    /// The sum of the tree's roots, by metric.
    pub fn tree_total(&self) -> Vec<i64> {
        let mut total = vec![0; self.metrics().len()];
        self.tree.add_leaves(&mut total, 0, self.tree.stack_leaves as u32);
        total
    }

    pub(crate) fn branches_below(&self, parents: &[u32], depth: usize) -> Vec<Pending<'_>> {
        let tree = &self.tree;
        let mut children: Vec<_> = parents.iter().flat_map(|&parent| self.children(parent)).collect();
        children.sort_by_key(|&child| tree.nodes[child as usize].symbol);
        let namesakes =
            children.chunk_by(|&a, &b| tree.nodes[a as usize].symbol == tree.nodes[b as usize].symbol);
        let branch = |nodes: &[u32]| {
            let (mut own, mut total) = (vec![0; self.metrics().len()], vec![0; self.metrics().len()]);
            for &index in nodes {
                let node = &tree.nodes[index as usize];
                tree.add_leaves(&mut total, node.first_leaf, node.end_leaf);
                // Its own cost is in the leaves between its children's.
                let mut start = node.first_leaf;
                for child in self.children(index).map(|child| &tree.nodes[child as usize]) {
                    tree.add_leaves(&mut own, start, child.first_leaf);
                    start = child.end_leaf;
                }
                tree.add_leaves(&mut own, start, node.end_leaf);
            }
            let function = SymbolId(tree.nodes[nodes[0] as usize].symbol);
            (Branch { depth, function, symbol: self.symbol(function), own, total }, nodes.to_vec())
        };
        namesakes.map(branch).collect()
    }

    /// The roots, for `NONE`.
    fn children(&self, parent: u32) -> impl Iterator<Item = u32> {
        let nodes = &self.tree.nodes[..self.tree.stack_nodes];
        let child_at =
            move |index: usize| nodes.get(index).filter(|node| node.parent == parent).map(|_| index as u32);
        std::iter::successors(child_at(parent.wrapping_add(1) as usize), move |&child| {
            // A subtree is skipped by galloping, since most are small and a few are huge.
            let (after, end) = (&nodes[child as usize..], nodes[child as usize].end_leaf);
            let mut bound = 1;
            while after.get(bound).is_some_and(|node| node.first_leaf < end) {
                bound *= 2;
            }
            child_at(
                child as usize
                    + after[..bound.min(after.len())].partition_point(|node| node.first_leaf < end),
            )
        })
    }
}
