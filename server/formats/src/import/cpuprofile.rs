//! Reads V8's `.cpuprofile`: a call tree, and the node that each sample fell in.

use std::borrow::Cow;

use dlight_experiment::{Event, StackId, Time, Unit};
use foldhash::HashMap;
use serde::Deserialize;

use super::draft::{self, Draft, SAMPLES};
use super::{Fault, TIME_LIMIT};

/// Times are in microseconds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    nodes: Vec<Node>,
    start_time: f64,
    end_time: f64,
    samples: Vec<i64>,
    time_deltas: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: i64,
    call_frame: CallFrame,
    #[serde(default)]
    children: Vec<i64>,
    parent: Option<i64>,
    #[serde(default)]
    position_ticks: Vec<Ticks>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    #[serde(default)]
    url: String,
    /// Counts from 0.
    line_number: Option<i32>,
}

#[derive(Deserialize)]
struct Ticks {
    /// Counts from 1.
    line: i64,
    ticks: u32,
}

/// Where a node's samples go: so many to each line, and any others to the function as a whole.
struct Stacks {
    lines: Vec<(StackId, u32)>,
    whole: StackId,
}

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('{')
        && ["\"callFrame\"", "\"timeDeltas\""].iter().any(|key| head.contains(key))
}

pub fn read(text: &str, draft: &mut Draft) -> Result<(), Fault> {
    let profile: Profile = serde_json::from_str(text)
        .map_err(|cause| if cause.is_eof() { Fault::Cut("its JSON") } else { Fault::damaged(cause) })?;
    if profile.samples.len() != profile.time_deltas.len() {
        return Err(Fault::damaged("`samples` and `timeDeltas` differ in length"));
    }
    let mut stacks = stacks(&profile.nodes, draft)?;
    let kind = draft.builder.kind(draft::kind("samples", &[("time", Unit::Ns), SAMPLES], &[]));
    let thread = draft.thread(0, "main");

    let nanoseconds = |microseconds: f64| ((microseconds * 1e3).round() as Time).min(TIME_LIMIT);
    let times = profile.time_deltas.iter().scan(0.0, |sum, delta| {
        *sum += delta;
        Some(nanoseconds(*sum))
    });
    // V8 writes some samples out of order.
    let mut samples: Vec<_> = times.zip(profile.samples).collect();
    samples.sort_by_key(|&(time, _)| time);
    let last = samples.last().map_or(0, |&(time, _)| time);
    draft.duration = nanoseconds(profile.end_time - profile.start_time).max(last);
    for (index, &(time, id)) in samples.iter().enumerate() {
        let stack = stacks.get_mut(&id).ok_or_else(|| missing(id))?.take();
        let next = samples.get(index + 1).map_or(draft.duration, |&(time, _)| time);
        let values = &[(next - time) as i64, 1];
        draft.builder.event(kind, Event { time, duration: 0, thread, stack, values });
    }
    Ok(())
}

impl Stacks {
    fn take(&mut self) -> StackId {
        let Some((stack, left)) = self.lines.pop() else { return self.whole };
        self.lines.extend((left > 1).then_some((stack, left - 1)));
        stack
    }
}

fn stacks(nodes: &[Node], draft: &mut Draft) -> Result<HashMap<i64, Stacks>, Fault> {
    let by_id: HashMap<_, _> = nodes.iter().map(|node| (node.id, node)).collect();
    let stated = nodes.iter().filter_map(|node| Some((node.id, node.parent?)));
    let listed = nodes.iter().flat_map(|node| node.children.iter().map(|&child| (child, node.id)));
    let parents: HashMap<_, _> = stated.chain(listed).collect();
    let mut stacks = HashMap::<_, Stacks>::default();
    for node in nodes {
        let ancestry = std::iter::successors(Some(node.id), |id| parents.get(id).copied());
        let new: Vec<_> = ancestry.take_while(|id| !stacks.contains_key(id)).take(nodes.len() + 1).collect();
        if new.len() > nodes.len() && new.iter().all(|id| by_id.contains_key(id)) {
            return Err(Fault::Damaged(format!("the callers of node {} go round in a circle", node.id)));
        }
        for id in new.into_iter().rev() {
            let caller = parents.get(&id).and_then(|parent| stacks.get(parent)).map(|caller| caller.whole);
            stacks.insert(id, by_id.get(&id).ok_or_else(|| missing(id))?.stacks(caller, draft));
        }
    }
    Ok(stacks)
}

impl Node {
    fn stacks(&self, caller: Option<StackId>, draft: &mut Draft) -> Stacks {
        let CallFrame { function_name, url, line_number } = &self.call_frame;
        let name = match function_name.as_str() {
            "(root)" if caller.is_none() => return Stacks { lines: vec![], whole: StackId::EMPTY },
            "" => "(anonymous)",
            name => name,
        };
        let path = match url.strip_prefix("file://") {
            Some(path) => percent_encoding::percent_decode_str(path).decode_utf8_lossy(),
            None => Cow::from(url),
        };
        let declared = (&*path, line_number.map_or(0, |line| i64::from(line) + 1));
        let mut at = |line| {
            let location = draft.plain_location(name, declared, (&path, line));
            draft.builder.stack(caller.unwrap_or_default(), location)
        };
        let counted = self.position_ticks.iter().filter(|ticks| ticks.ticks > 0);
        Stacks { lines: counted.map(|ticks| (at(ticks.line), ticks.ticks)).collect(), whole: at(0) }
    }
}

fn missing(id: i64) -> Fault {
    Fault::Damaged(format!("node {id} is used and not defined"))
}
