//! One function with its callers and callees, the flame graph and the call graph.

use std::collections::HashMap;

use dlight_analysis::{Subject, format};
use dlight_workbench::View;

use super::TOTAL;
use crate::protocol::*;

/// Of callers, and of callees.
const MOST_CALLS: usize = 200;

pub fn function(view: &View, FunctionQuery { key, saving }: FunctionQuery) -> Option<FunctionDetails> {
    let (profile, metric) = (view.profile, view.metric);
    let found = profile.function(profile.function_with_key(key)?)?;
    let cost = |value| Cost::of(view, metric, value);
    let listed = |calls: Vec<dlight_analysis::Call>, at_site: bool| -> Vec<_> {
        let costly = calls.into_iter().filter(|call| call.total[metric] != 0).take(MOST_CALLS);
        let calls = costly.map(|call| Call {
            function: Function::of(view, call.function, call.site.filter(|_| at_site)),
            cost: cost(call.total[metric]),
        });
        calls.collect()
    };
    let mut callers = listed(profile.callers(Subject::Function(found.id), metric), true);
    let as_root = profile.cost_as_root(found.id)[metric];
    if as_root != 0 {
        let function = Function { key: 0, name: TOTAL.to_owned(), module: String::new(), place: None };
        callers.push(Call { function, cost: cost(as_root) });
        callers.sort_by(|a, b| b.cost.share.total_cmp(&a.cost.share));
    }
    let project = |value: i64| {
        let saved = (value as f64 * f64::from(saving.min(100)) / 100.0) as i64;
        (cost(saved), cost(profile.total()[metric].saturating_sub(saved)))
    };
    Some(FunctionDetails {
        function: Function::of(view, found.id, None),
        figures: Figures::all(view, Some(found.own), found.total),
        own: cost(found.own[metric]),
        total: cost(found.total[metric]),
        callers,
        callees: listed(profile.callees(Subject::Function(found.id), metric), false),
        projections: [project(found.total[metric]), project(found.own[metric])],
    })
}

pub fn flame(view: &View, flame: &dlight_analysis::Flame) -> Flame {
    let cost = |value| Cost::of(view, view.metric, value);
    let label = |value| {
        let Cost { percent, text, .. } = cost(value);
        format!("{percent} {text}")
    };
    let (mut functions, mut known) = (vec![], HashMap::new());
    let bars = flame.bars.iter().map(|bar| Bar {
        function: *known.entry(bar.function).or_insert_with(|| {
            functions.push(Function::of(view, bar.function, None));
            functions.len() - 1
        }),
        depth: bar.depth,
        left: format::fraction(bar.start, flame.whole) as f32,
        width: format::fraction(bar.total, flame.whole).min(1.0) as f32,
        total: label(bar.total),
        own: label(bar.own),
        change: None,
    });
    let bars = bars.collect();
    Flame {
        functions,
        bars,
        total: cost(view.profile.tree_total()[view.metric]),
        matched: cost(flame.matched),
    }
}

pub fn graph(view: &View, query: &GraphQuery) -> Graph {
    let (profile, metric) = (view.profile, view.metric);
    let ids =
        |keys: &[u64]| keys.iter().filter_map(|&key| profile.function_with_key(key)).collect::<Vec<_>>();
    let graph = profile.call_graph(metric, &ids(&query.expanded), &ids(&query.hidden));
    let nodes = graph.functions.iter().filter_map(|&id| profile.function(id)).map(|cost| Node {
        function: Function::of(view, cost.id, None),
        change: None,
        own: Cost::of(view, metric, cost.own[metric]),
        total: Cost::of(view, metric, cost.total[metric]),
    });
    let edges = graph.edges.iter().map(|edge| Edge {
        caller: profile.key(edge.caller),
        callee: profile.key(edge.callee),
        cost: Cost::of(view, metric, edge.total),
        bridged: edge.bridged,
        critical: edge.critical,
    });
    Graph { nodes: nodes.collect(), edges: edges.collect() }
}
