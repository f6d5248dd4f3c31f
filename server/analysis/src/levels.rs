//! Keeps a line's total true where aggregates give the deeper levels of a recursion a function of their
//! own, as Callgrind does with `name'2`. Such a function has the same lines as the outermost level.

use foldhash::HashMap;

use crate::Profile;
use crate::table::NONE;

impl Profile {
    /// On a line that recurses, what the deeper levels cost is partly inside the outermost level's calls,
    /// and no aggregate says how much. So the line gets the larger of the two, and never their sum.
    pub(crate) fn count_levels_once(&self, totals: &mut [i64], own: &[i64]) {
        let (tree, width) = (&self.tree, self.metrics().len());
        let is_deeper = |symbol: u32| {
            let level = self.symbols.list[symbol as usize].name.rsplit_once('\'');
            level.is_some_and(|(_, level)| level.parse::<u32>().is_ok())
        };
        let sites = (tree.stack_nodes..tree.nodes.len()).filter(|&index| tree.nodes[index].line != NONE);
        let sites = sites.map(|index| {
            let callee = tree.nodes.get(index + 1).filter(|next| next.parent as usize == index);
            (&tree.nodes[index], callee.is_some_and(|callee| is_deeper(callee.symbol)))
        });
        let recursing = sites.clone().filter(|(_, goes_deeper)| *goes_deeper);
        let mut lines: HashMap<_, _> =
            recursing.map(|(node, _)| (node.line, [vec![0; width], vec![0; width]])).collect();
        for (node, goes_deeper) in sites.filter(|(node, _)| !node.edge_only) {
            let level = is_deeper(node.symbol);
            if let Some(sums) = lines.get_mut(&node.line).filter(|_| !(level && goes_deeper)) {
                tree.add_leaves(&mut sums[usize::from(level)], node.first_leaf, node.end_leaf);
            }
        }
        for (line, [outermost, deeper]) in lines {
            for metric in (0..width).filter(|&metric| self.metrics()[metric].aggregate) {
                let cell = line as usize * width + metric;
                totals[cell] = outermost[metric].max(deeper[metric]).max(own[cell]);
            }
        }
    }
}
