//! The call tree as someone has unfolded it, from the roots down or from the costly functions up.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::table::NONE;
use crate::{Profile, SymbolId, key_of};

#[derive(Clone, Debug, Default)]
pub struct Unfolding<'a> {
    /// Ranks siblings; branches without any of it are left out.
    pub metric: usize,
    /// Keeps what leads to a function whose name holds it.
    pub search: &'a str,
    /// By [`Twig::key`]. Others are open if they lead to a match or, top-down, hold a tenth of the cost.
    pub opened: HashSet<u64>,
    pub closed: HashSet<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Twig {
    /// Stands for the path to it, whatever the filter.
    pub key: u64,
    /// 1 for a root.
    pub depth: usize,
    pub function: SymbolId,
    /// `None` if nothing is below it.
    pub open: Option<bool>,
    /// Its `self` cost, by metric.
    pub own: Vec<i64>,
    /// Bottom-up: the part of the root's own cost that comes along this path.
    pub total: Vec<i64>,
}

impl Profile {
    /// In depth-first order.
    pub fn top_down(&self, unfolding: &Unfolding) -> Vec<Twig> {
        let (nodes, metric) = (&self.tree.nodes[..self.tree.stack_nodes], unfolding.metric);
        let is_searching = !unfolding.search.is_empty();
        let matching = if is_searching { self.matching(unfolding.search) } else { vec![] };
        let mut leads_to_match = vec![false; if is_searching { nodes.len() } else { 0 }];
        for index in (0..leads_to_match.len()).rev() {
            let node = &nodes[index];
            if node.parent != NONE && (leads_to_match[index] || matching[node.symbol as usize]) {
                leads_to_match[node.parent as usize] = true;
            }
        }
        let large = self.tree_total()[metric] / 10;

        let below = |(parents, keeps_all): &(Vec<u32>, bool), depth| {
            let twigs = self.branches_below(parents, depth).into_iter().filter_map(|(branch, members)| {
                let is_match = !is_searching || matching[branch.function.0 as usize];
                let leads = is_searching && members.iter().any(|&node| leads_to_match[node as usize]);
                let total = branch.total[metric];
                let usual = if is_searching { leads && !keeps_all } else { total >= large };
                let open = (total != branch.own[metric]).then_some(usual && !(is_searching && is_match));
                let twig = Twig {
                    key: 0,
                    depth,
                    function: branch.function,
                    open,
                    own: branch.own,
                    total: branch.total,
                };
                (*keeps_all || is_match || leads).then_some((twig, (members, *keeps_all || is_match)))
            });
            twigs.collect()
        };
        self.unfold(unfolding, (vec![NONE], !is_searching), below)
    }

    /// In depth-first order. The roots are the functions that have own cost, and below each are its callers.
    pub fn bottom_up(&self, unfolding: &Unfolding) -> Vec<Twig> {
        let (tree, width) = (&self.tree, self.metrics().len());
        let matching = (!unfolding.search.is_empty()).then(|| self.matching(unfolding.search));
        let leaves = (0..).zip(&tree.leaves[..tree.stack_leaves]).map(|(index, leaf)| (index, leaf.node));
        let is_wanted = |&(_, node): &(u32, u32)| {
            matching.as_ref().is_none_or(|matching| matching[tree.nodes[node as usize].symbol as usize])
        };

        // Each stack is its leaf, and the frame that the walk towards its root has reached.
        let above = |stacks: &Vec<(u32, u32)>, depth| {
            let mut groups: HashMap<u32, (Vec<i64>, Vec<_>)> = HashMap::default();
            for &(leaf, node) in stacks {
                let node = &tree.nodes[node as usize];
                let (total, callers) = groups.entry(node.symbol).or_insert_with(|| (vec![0; width], vec![]));
                tree.add_leaves(total, leaf, leaf + 1);
                callers.extend((node.parent != NONE).then_some((leaf, node.parent)));
            }
            let twigs = groups.into_iter().map(|(symbol, (total, callers))| {
                let own = if depth == 1 { total.clone() } else { vec![0; width] };
                let open = (!callers.is_empty()).then_some(false);
                (Twig { key: 0, depth, function: SymbolId(symbol), open, own, total }, callers)
            });
            twigs.collect()
        };
        self.unfold(unfolding, leaves.filter(is_wanted).collect(), above)
    }

    /// `next` gives the twigs at a depth, each open or not as it usually is, with what lies beyond it.
    fn unfold<Rest>(
        &self,
        unfolding: &Unfolding,
        all: Rest,
        next: impl Fn(&Rest, usize) -> Vec<(Twig, Rest)>,
    ) -> Vec<Twig> {
        let open = |rest: &Rest, depth, path: u64, pending: &mut Vec<(Twig, Rest)>| {
            let mut twigs = next(rest, depth);
            twigs.retain(|(twig, _)| twig.total[unfolding.metric] != 0);
            twigs.sort_by_key(|(twig, _)| (twig.total[unfolding.metric], Reverse(twig.function)));
            twigs.iter_mut().for_each(|(twig, _)| twig.key = key_of((path, self.symbol(twig.function))));
            pending.append(&mut twigs);
        };
        let (mut twigs, mut pending) = (vec![], vec![]);
        open(&all, 1, 0, &mut pending);
        while let Some((mut twig, rest)) = pending.pop() {
            if let Some(is_open) = &mut twig.open {
                *is_open = (*is_open || unfolding.opened.contains(&twig.key))
                    && !unfolding.closed.contains(&twig.key);
            }
            if twig.open == Some(true) {
                open(&rest, twig.depth + 1, twig.key, &mut pending);
            }
            twigs.push(twig);
        }
        twigs
    }
}
