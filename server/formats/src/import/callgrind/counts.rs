//! Reads a dump of a Callgrind that dlight started, address by address, so that each instruction counts once in
//! each function's total.

use std::path::Path;

use dlight_experiment::Run;
use dlight_ingest::{Counted, CountedFunction, Counts, Instruction};
use foldhash::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Draft, Name, Parser, known, value};
use crate::import::{ImportError, Known, decode, unreadable};

/// Callgrind must have run with `--dump-instr=yes --separate-recs=2 --skip-direct-rec=no`. `path` is for messages.
pub fn callgrind_counts(bytes: &[u8], path: &Path) -> Result<Counts, ImportError> {
    let (text, mut draft) = (decode(bytes), Draft::new(Run::default()));
    let parser = Parser { keeps_addresses: true, ..Parser::default() }
        .parse(&text, &mut draft)
        .map_err(|fault| unreadable(path, Known::Callgrind.name(), fault))?;
    let mut rows = rows(&parser);
    let names: Vec<_> = parser.functions.iter().map(|function| function.name).collect();
    count_recursion_once(&mut rows, &names);
    pass_through_stubs(&mut rows, &names);
    rows.retain(|row| row.count > 0);
    let function = |name: &Name| CountedFunction {
        module: known(name.object).to_owned(),
        file: known(name.file).to_owned(),
        symbol: outermost(*name).function.to_owned(),
    };
    let functions = names.iter().map(function).collect();
    Ok(Counts { pid: draft.pid, command: draft.run.command.join(" "), functions, rows })
}

/// Ends the name of a function that is called while it is running already.
const REENTERED: &str = "'2";

fn outermost(name: Name) -> Name {
    Name { function: name.function.strip_suffix(REENTERED).unwrap_or(name.function), ..name }
}

fn rows(parser: &Parser) -> Vec<Counted> {
    let instruction = |function: usize, address: i64, line: i64| Instruction {
        function,
        address: address as u64,
        line: line.try_into().unwrap_or(0),
    };
    let rows = parser.costs.iter().map(|(&((function, file, line, address), callee), costs)| {
        let is_in_own_file = file == parser.functions[function].name.file;
        let entry =
            |index: usize| instruction(index, parser.functions[index].address, parser.functions[index].entry);
        let at = instruction(function, address, if is_in_own_file { line } else { 0 });
        Counted { at, callee: callee.map(entry), count: value(costs, 0) }
    });
    rows.collect()
}

/// A function's total is taken to be its own count and that of its calls of others. Calls that lead back to it hold
/// its inner turns again, so they are cut to what its outermost turn, which holds everything once, leaves over.
fn count_recursion_once(rows: &mut [Counted], names: &[Name]) {
    let (mut graph, mut known) = (DiGraph::<(), ()>::new(), HashMap::default());
    let nodes: Vec<NodeIndex> = names
        .iter()
        .map(|name| *known.entry(outermost(*name)).or_insert_with(|| graph.add_node(())))
        .collect();
    graph.extend_with_edges(
        rows.iter().filter_map(|row| Some((nodes[row.at.function], nodes[row.callee?.function]))),
    );
    let mut cycle_of = vec![0; graph.node_count()];
    for (cycle, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| cycle_of[member.index()] = cycle);
    }
    let node = |at: Instruction| nodes[at.function].index();
    let is_of_itself = |row: &Counted| row.callee.is_some_and(|callee| node(callee) == node(row.at));
    let leads_back =
        |row: &Counted| row.callee.is_some_and(|callee| cycle_of[node(callee)] == cycle_of[node(row.at)]);
    let is_outermost = |row: &Counted| !names[row.at.function].function.ends_with(REENTERED);

    // For each function: what is left of its total for the calls that lead back, and what they claim.
    let mut sums = vec![[0_i128; 2]; cycle_of.len()];
    for row in rows.iter() {
        let ([left, claimed], count) = (&mut sums[node(row.at)], i128::from(row.count.max(0)));
        *left += if is_outermost(row) { count } else { 0 };
        *left -= if leads_back(row) { 0 } else { count };
        *claimed += if leads_back(row) && !is_of_itself(row) { count } else { 0 };
    }
    for row in rows.iter_mut().filter(|row| leads_back(row) && !is_of_itself(row) && row.count > 0) {
        let ([left, claimed], count) = (&mut sums[node(row.at)], i128::from(row.count));
        let share = (*left).clamp(0, i64::MAX.into()) * count / *claimed;
        (*left, *claimed, row.count) = (*left - share, *claimed - count, share as i64);
    }
}

/// Callgrind skips `.plt`, but takes the stubs of `.plt.got` and `.plt.sec` for functions outside every module.
fn pass_through_stubs(rows: &mut [Counted], names: &[Name]) {
    let mut onward: HashMap<usize, Vec<usize>> = HashMap::default();
    for (index, row) in rows.iter().enumerate() {
        if row.callee.is_some() && known(names[row.at.function].object).is_empty() {
            onward.entry(row.at.function).or_default().push(index);
        }
    }
    let stubs = onward.into_iter().filter(|(_, calls)| calls.len() == 1).map(|(stub, calls)| {
        rows[calls[0]].count = 0;
        (stub, rows[calls[0]].callee)
    });
    let stubs: HashMap<_, _> = stubs.collect();
    for row in rows {
        row.callee = row.callee.and_then(|callee| *stubs.get(&callee.function).unwrap_or(&row.callee));
    }
}
