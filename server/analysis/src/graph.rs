//! The call graph among a few functions, with the calls that pass through others bridged.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::table::NONE;
use crate::tree::Node;
use crate::{Profile, Subject, SymbolId};

/// How many functions a graph starts with, and how many callers and callees an expansion adds.
const TOP: usize = 20;
const NEIGHBOURS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallGraph {
    /// The costliest first.
    pub functions: Vec<SymbolId>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub caller: SymbolId,
    pub callee: SymbolId,
    pub total: i64,
    /// Whether all of it passes through functions that are not in the graph.
    pub bridged: bool,
    /// Whether it is on the path that takes the costliest call at every step from the costliest root,
    /// up to a function whose own cost is higher than that call's.
    pub critical: bool,
}

impl Profile {
    /// The costliest functions by total and the neighbours of those `expanded`, less those `hidden`.
    pub fn call_graph(&self, metric: usize, expanded: &[SymbolId], hidden: &[SymbolId]) -> CallGraph {
        let total = |id: SymbolId| self.function(id).map_or(0, |cost| cost.total[metric]);
        let mut functions: Vec<_> = self.functions().map(|cost| cost.id).collect();
        let rank = |&id: &SymbolId| (Reverse(total(id)), id);
        if functions.len() > TOP {
            functions.select_nth_unstable_by_key(TOP, rank);
            functions.truncate(TOP);
        }
        for &function in expanded {
            let subject = Subject::Function(function);
            for calls in [self.callers(subject, metric), self.callees(subject, metric)] {
                let costly = calls.iter().filter(|call| call.total[metric] > 0);
                functions.extend(costly.take(NEIGHBOURS).map(|call| call.function).chain([function]));
            }
        }
        functions.retain(|id| total(*id) > 0 && !hidden.contains(id));
        functions.sort_by_key(rank);
        functions.dedup();

        let mut edges = self.edges_among(&functions, metric);
        let is_root = |id: &&SymbolId| !edges.iter().any(|edge| edge.callee == **id && edge.caller != **id);
        let mut path: Vec<_> =
            functions.iter().find(is_root).or(functions.first()).copied().into_iter().collect();
        while let Some(edge) =
            edges.iter_mut().find(|edge| path.last() == Some(&edge.caller) && !path.contains(&edge.callee))
        {
            if self.function(edge.caller).is_some_and(|caller| caller.own[metric] > edge.total) {
                break;
            }
            edge.critical = true;
            path.push(edge.callee);
        }
        CallGraph { functions, edges }
    }

    /// The cost of the stacks that start with the function, by metric: what none of its callers accounts for.
    pub fn cost_as_root(&self, function: SymbolId) -> Vec<i64> {
        let mut total = vec![0; self.metrics().len()];
        let in_stacks = |node: &&Node| (node.first_leaf as usize) < self.tree.stack_leaves;
        for node in self.tree.nodes_of(function.0).filter(in_stacks).filter(|node| node.parent == NONE) {
            self.tree.add_leaves(&mut total, node.first_leaf, node.end_leaf);
        }
        total
    }

    /// The costliest first.
    fn edges_among(&self, functions: &[SymbolId], metric: usize) -> Vec<Edge> {
        let mut is_shown = vec![false; self.symbols.list.len()];
        functions.iter().for_each(|id| is_shown[id.0 as usize] = true);
        let mut sums: HashMap<(u32, u32), (u32, Vec<i64>, bool)> = HashMap::default();
        // For each node, the innermost shown function at it or outside it.
        let mut nearest = Vec::with_capacity(self.tree.nodes.len());
        for node in &self.tree.nodes {
            let caller = nearest.get(node.parent as usize).copied().unwrap_or(NONE);
            let shown = is_shown[node.symbol as usize];
            nearest.push(if shown { node.symbol } else { caller });
            if shown && caller != NONE {
                let fresh = || (0, vec![0; self.metrics().len()], true);
                let (covered, total, bridged) = sums.entry((caller, node.symbol)).or_insert_with(fresh);
                self.tree.add_once(total, covered, node);
                *bridged &= self.tree.parent(node).is_some_and(|parent| parent.symbol != caller);
            }
        }
        let edges = sums.into_iter().map(|((caller, callee), (_, mut total, bridged))| {
            self.cap(&mut total);
            Edge {
                caller: SymbolId(caller),
                callee: SymbolId(callee),
                total: total[metric],
                bridged,
                critical: false,
            }
        });
        let mut edges: Vec<_> = edges.filter(|edge| edge.total > 0).collect();
        edges.sort_by_key(|edge| (Reverse(edge.total), edge.caller, edge.callee));
        edges
    }
}
