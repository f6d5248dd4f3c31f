//! The lanes, their pictures and their events.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::*;
use dlight_analysis::{FieldValue, LaneId, Viewport, format};
use dlight_experiment::{KindId, NEVER, ThreadId, Unit};
use dlight_workbench::{View, Workbench};

use super::Refusal;
use crate::protocol::{
    EventDetails, EventQuery, Function, LaneRef, Lanes, Picked, Seek, Strip, StripQuery, ThreadLanes,
};

/// Pixels; more than any screen has.
const LARGEST: u16 = 16_000;
const MOST_CHOSEN: usize = 8;
const DEEPEST_STACK: usize = 1000;

pub fn lanes(view: &mut View) -> Lanes {
    let (experiment, profile) = (view.experiment, view.profile);
    let (mut shared, mut by_thread) = (vec![], BTreeMap::<_, Vec<_>>::new());
    let mut runtimes = BTreeSet::new();
    for lane @ LaneId { kind, thread } in view.timeline().lanes(experiment, profile) {
        runtimes.extend(thread.filter(|_| view.timeline().is_runtimes(experiment, lane)));
        thread.map_or(&mut shared, |thread| by_thread.entry(thread).or_default()).push(kind.0);
    }
    // A runtime's own threads start first, and would push the program's out of sight.
    let (last, first): (Vec<_>, Vec<_>) = by_thread.into_iter().partition(|(id, _)| runtimes.contains(id));
    let threads = first.into_iter().chain(last).map(|(id, instruments)| {
        let thread = &experiment.threads[id];
        let process = &experiment.processes[thread.process];
        ThreadLanes {
            id: id.0,
            tid: thread.tid,
            name: thread.name.clone(),
            pid: process.pid,
            process: process.name.clone(),
            run: (experiment.runs.len() > 1).then_some(process.run.0 + 1),
            instruments,
        }
    });
    Lanes { shared, threads: threads.collect() }
}

pub fn strip(view: &mut View, StripQuery { lane, from, to, width, height, chosen }: StripQuery) -> Strip {
    let (experiment, profile) = (view.experiment, view.profile);
    let viewport = Viewport { from, to, width: width.min(LARGEST), height: height.min(LARGEST) };
    let mut strip = view.timeline().strip(experiment, profile, lane.into(), viewport);
    let chosen = &chosen[chosen.len().saturating_sub(MOST_CHOSEN)..];
    view.timeline().mark((experiment, profile), (lane.into(), viewport), chosen, &mut strip);
    let mut bytes = Vec::with_capacity(strip.tiles.len() * 10);
    for tile in &strip.tiles {
        let label = tile.label.try_into().unwrap_or(u16::MAX);
        bytes.extend([tile.x, tile.width, tile.y, tile.height, label].map(u16::to_le_bytes).as_flattened());
    }
    Strip { tiles: BASE64_STANDARD.encode(bytes), labels: strip.labels, scale: strip.scale }
}

/// A replay follows the event, unless the page only asks again for the one that it has.
pub fn pick(workbench: &mut Workbench, query: EventQuery) -> Result<Option<EventDetails>, Refusal> {
    let is_move = !matches!(query.seek, Seek::From { steps: 0, .. });
    let details = event(&mut super::view(workbench)?, query);
    if let Some(details) = details.as_ref().filter(|_| is_move) {
        workbench.pick(KindId(details.lane.instrument), details.event);
    }
    Ok(details)
}

/// The event that a replay or another page picked last.
pub fn picked(workbench: &mut Workbench) -> Option<Picked> {
    let (turn, kind, event) = workbench.picked().map(|(turn, picked)| (turn, picked.kind, picked.index))?;
    let experiment = workbench.view()?.experiment;
    let thread = experiment.events.get(kind.index())?.threads.get(event as usize)?;
    let thread = experiment.kinds[kind].lane.per_thread.then_some(thread.0);
    Some(Picked { turn, lane: LaneRef { instrument: kind.0, thread }, event })
}

fn event(view: &mut View, EventQuery { lane, seek }: EventQuery) -> Option<EventDetails> {
    let (experiment, profile) = (view.experiment, view.profile);
    let seek = match seek {
        Seek::Near { time, slack, ref label } => {
            dlight_analysis::Seek::Near { time, slack, label: label.as_deref() }
        }
        Seek::From { event, steps } => dlight_analysis::Seek::From { event, steps },
    };
    let found = view.timeline().find(experiment, profile, lane.into(), seek)?;
    let (kind, index) = (found.event.kind, found.event.index as usize);
    let events = &experiment.events[kind.index()];
    let (time, thread) = (events.times[index], &experiment.threads[events.threads[index]]);

    let fields = experiment.kinds[kind].fields.iter().map(|field| {
        let text = match FieldValue::of(experiment, events, field, index) {
            FieldValue::Number(bytes @ 0.., Unit::Bytes) => format!("{} B", format::count(bytes as u64)),
            value => value.to_string(),
        };
        (field.name.clone(), text)
    });
    let lifetime = events.ends.get(index).map(|&end| match end {
        NEVER => "never ended".to_owned(),
        end => format::value(end.saturating_sub(time) as i64, Unit::Ns),
    });
    let fields = fields.chain(lifetime.map(|text| ("lifetime".to_owned(), text)));
    let frames = profile.frames(experiment, events.stacks[index]);
    let stack = frames.iter().rev().take(DEEPEST_STACK).map(|&(id, line)| Function::of(view, id, line));
    Some(EventDetails {
        lane,
        event: found.event.index,
        position: found.position,
        lane_length: found.lane_length,
        time,
        extent: found.extent,
        thread: format!("{} {}", thread.name, thread.tid),
        fields: fields.filter(|(_, text)| !text.is_empty()).collect(),
        stack: stack.collect(),
        omitted: frames.len().saturating_sub(DEEPEST_STACK),
    })
}

impl From<LaneRef> for LaneId {
    fn from(lane: LaneRef) -> Self {
        Self { kind: KindId(lane.instrument), thread: lane.thread.map(ThreadId) }
    }
}
