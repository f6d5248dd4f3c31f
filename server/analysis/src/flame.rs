//! The flame graph: the call tree's branches that are wide enough to see.

use std::cell::Cell;

use crate::table::NONE;
use crate::{Branch, Profile, SymbolId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flame {
    /// What the whole width stands for.
    pub whole: i64,
    /// In depth-first order, with siblings in order of name.
    pub bars: Vec<FlameBar>,
    /// The cost of the stacks in view that hold a match for the search.
    pub matched: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlameBar {
    /// 1 for a root.
    pub depth: usize,
    pub function: SymbolId,
    /// The cost that lies to its left.
    pub start: i64,
    pub own: i64,
    pub total: i64,
}

impl Profile {
    /// `zoom` holds the [keys](Self::key) of the path to the branch that fills the width. Bars that would
    /// get less than one of `columns` are left out.
    pub fn flame(&self, metric: usize, zoom: &[u64], columns: u32, search: &str) -> Flame {
        let whole = Cell::new(self.tree_total()[metric]);
        let is_seen = |branch: &Branch| match zoom.get(branch.depth - 1) {
            Some(&key) => self.key(branch.function) == key,
            None => {
                branch.total[metric] > 0 && branch.total[metric] >= whole.get() / i64::from(columns.max(1))
            }
        };
        let (mut bars, mut cursors, mut zoomed) = (vec![], vec![0i64], vec![NONE]);
        let mut pending = vec![];
        let open = |nodes: &[u32], depth, pending: &mut Vec<_>| {
            let mut branches = self.branches_below(nodes, depth);
            branches.retain(|(branch, _)| is_seen(branch));
            branches.sort_by(|(a, _), (b, _)| b.symbol.name.cmp(&a.symbol.name));
            pending.append(&mut branches);
        };
        open(&zoomed, 1, &mut pending);
        while let Some((Branch { depth, function, own, total, .. }, nodes)) = pending.pop() {
            let (own, total) = (own[metric], total[metric]);
            if depth <= zoom.len() {
                whole.set(total);
                zoomed.clone_from(&nodes);
            }
            let start = cursors[depth - 1];
            cursors.truncate(depth - 1);
            cursors.extend([start.wrapping_add(total), start]);
            bars.push(FlameBar { depth, function, start, own, total });
            open(&nodes, depth + 1, &mut pending);
        }
        let matched = if search.is_empty() { 0 } else { self.matched_below(&zoomed, search)[metric] };
        Flame { whole: whole.get(), bars, matched }
    }

    fn matched_below(&self, roots: &[u32], search: &str) -> Vec<i64> {
        let (matching, nodes) = (self.matching(search), &self.tree.nodes[..self.tree.stack_nodes]);
        let (mut sums, mut roots, mut covered) = (vec![0; self.metrics().len()], roots.to_vec(), 0);
        roots.sort_unstable();
        for root in roots {
            let (first, end) =
                nodes.get(root as usize).map_or((0, NONE), |node| (root as usize, node.end_leaf));
            let below = nodes[first..].iter().take_while(|node| node.first_leaf < end);
            for node in below.filter(|node| matching[node.symbol as usize]) {
                self.tree.add_once(&mut sums, &mut covered, node);
            }
        }
        sums
    }
}
