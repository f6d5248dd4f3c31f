//! Callers and callees, of a function or of a line.

use std::cmp::Reverse;

use dlight_experiment::Line;
use foldhash::HashMap;

use crate::table::has_cost;
use crate::tree::Node;
use crate::{Profile, Symbol, SymbolId};

/// Whose callers or callees are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Function(SymbolId),
    /// Taken as one.
    Functions(&'a [SymbolId]),
    Line(Line),
}

/// An edge between the subject and one other function.
#[derive(Clone, Debug, PartialEq)]
pub struct Call<'a> {
    /// The function at the other end.
    pub function: SymbolId,
    pub symbol: &'a Symbol,
    /// The costliest of the lines that make the call; it lies in the caller. Never in a stale file.
    pub site: Option<Line>,
    /// What passes along the edge, by metric.
    pub total: Vec<i64>,
}

impl Profile {
    /// The costliest by `metric` first. For a line, these are its function's callers, each with the part
    /// of the line's cost that it brings about.
    pub fn callers(&self, subject: Subject, metric: usize) -> Vec<Call<'_>> {
        let edge = |node| self.tree.parent(node).map(|caller| (caller.symbol, caller.line, node));
        match subject {
            Subject::Function(id) => self.sum_edges(self.tree.nodes_of(id.0).filter_map(edge), metric),
            _ => {
                let is_subject = self.matcher(subject);
                self.sum_edges(
                    self.tree.nodes.iter().filter(|node| is_subject(node)).filter_map(edge),
                    metric,
                )
            }
        }
    }

    /// The costliest by `metric` first.
    pub fn callees(&self, subject: Subject, metric: usize) -> Vec<Call<'_>> {
        let is_subject = self.matcher(subject);
        let edges = self.tree.nodes.iter().filter_map(|node| {
            self.tree
                .parent(node)
                .filter(|caller| is_subject(caller))
                .map(|caller| (node.symbol, caller.line, node))
        });
        self.sum_edges(edges, metric)
    }

    fn matcher(&self, subject: Subject) -> impl Fn(&Node) -> bool + use<> {
        let mut symbols = vec![false; self.symbols.list.len()];
        let mut line = None;
        match subject {
            Subject::Function(id) => symbols[id.0 as usize] = true,
            Subject::Functions(ids) => ids.iter().for_each(|id| symbols[id.0 as usize] = true),
            Subject::Line(wanted) => line = self.symbols.line_ids.get(&wanted).copied(),
        }
        move |node| symbols[node.symbol as usize] || line == Some(node.line)
    }

    /// Each edge is the other function, the calling line and the callee's node, in the nodes' order.
    fn sum_edges<'a>(
        &self,
        edges: impl Iterator<Item = (u32, u32, &'a Node)>,
        metric: usize,
    ) -> Vec<Call<'_>> {
        let nothing = || (0, vec![0; self.metrics().len()]);
        let (mut functions, mut sites) = (HashMap::default(), HashMap::default());
        for (other, line, callee) in edges {
            let by_function = functions.entry(other).or_insert_with(nothing);
            for (covered, sums) in [by_function, sites.entry((other, line)).or_insert_with(nothing)] {
                self.tree.add_once(sums, covered, callee);
            }
        }

        let mut best_sites = HashMap::default();
        for ((other, line), (_, sums)) in sites {
            if let Some(&line) =
                self.symbols.lines.get(line as usize).filter(|line| !self.is_stale(line.file))
            {
                let site = (sums.get(metric).copied(), Reverse(line));
                let best = best_sites.entry(other).or_insert(site);
                *best = site.max(*best);
            }
        }
        let costly = functions.into_iter().filter(|(_, (_, total))| has_cost(total));
        let mut calls: Vec<_> = costly
            .map(|(other, (_, mut total))| {
                self.cap(&mut total);
                let (function, site) = (SymbolId(other), best_sites.get(&other).map(|(_, line)| line.0));
                Call { function, symbol: self.symbol(function), site, total }
            })
            .collect();
        calls
            .sort_by_key(|call| (Reverse(call.total.get(metric).copied()), &call.symbol.name, call.function));
        calls
    }
}
