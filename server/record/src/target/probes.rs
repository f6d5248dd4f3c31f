//! Gathers what the agent sends of a probe's call, and writes it whole when the call is over.

use std::collections::BTreeMap;

use dlight_dlet::{Point, Read, slot};
use dlight_experiment::{StackId, Time};
use dlight_ingest::{Stamp, Stream};
use dlight_wire::message::{ProbeEnd, ProbeStart, ProbeText, ProbeUnwound};
use dlight_wire::patch::VARIABLES;
use dlight_wire::ring::Key;

use super::Target;

/// One thread's calls in progress.
#[derive(Default)]
pub struct Probes {
    /// By frame.
    open: BTreeMap<u64, Call>,
    /// The frame that was last heard of. Calls below it have been left, by `longjmp` or for a coroutine.
    latest: u64,
}

struct Call {
    found: usize,
    start: Time,
    stack: StackId,
    variables: [i64; VARIABLES],
}

/// More than a stack has room for.
const OPEN_LIMIT: usize = 1 << 21;

impl Target<'_> {
    pub(super) fn probe_start(&mut self, key: Key, start: &ProbeStart, values: &[u64]) -> Option<()> {
        // A call that had this frame before was never seen to end.
        self.end_probe(key, start.frame, None, None);
        let (time, thread) = (self.time(start.time), self.threads.get_mut(&key)?);
        let found = self.patching.matches.get(start.probe as usize)?;
        let (_, point, _) = self.patching.points[found.point];
        let stack = match thread.innermost(start.trail as usize) {
            Some((caller, function)) if point.place == dlight_dlet::Place::Function => {
                self.images.get_mut(&thread.image)?.space.entry(self.ingest, caller, function)
            }
            _ => thread.stack(start.trail as usize, self.ingest),
        };
        let mut call = Call { found: start.probe as usize, start: time, stack, variables: [0; _] };
        call.take_numbers(point, values);
        if point.uses(slot::NAME) {
            call.variables[slot::NAME] = self.ingest.text(&found.name);
        }
        thread.probes.latest = start.frame;
        (thread.probes.open.len() < OPEN_LIMIT).then(|| _ = thread.probes.open.insert(start.frame, call))
    }

    pub(super) fn probe_text(&mut self, key: Key, about: &ProbeText, text: &str) -> Option<()> {
        let call = self.threads.get_mut(&key)?.probes.open.get_mut(&about.frame)?;
        let (_, point, _) = self.patching.points[self.patching.matches[call.found].point];
        let variable = about.variable as usize;
        call.variables[variable] = match point.reads.get(variable.checked_sub(slot::FIRST_READ)?)? {
            Read::Text { .. } => self.ingest.text(text),
            Read::TypeName(_) => self.ingest.text(&dlight_symbols::type_name(text)),
            _ => return None,
        };
        Some(())
    }

    /// Only a call that has returned comes with values.
    pub(super) fn probe_end(&mut self, key: Key, end: &ProbeEnd, values: &[u64]) -> Option<()> {
        let (start, time, probes) =
            (self.time(end.start), self.time(end.time), &mut self.threads.get_mut(&key)?.probes);
        probes.open.get_mut(&end.frame)?.start = start;
        probes.latest = end.frame;
        self.end_probe(key, end.frame, Some(time), Some(values).filter(|values| !values.is_empty()))
    }

    pub(super) fn probe_unwound(&mut self, key: Key, unwound: &ProbeUnwound) -> Option<()> {
        let probes = &mut self.threads.get_mut(&key)?.probes;
        probes.latest = *probes.open.range(unwound.above.max(probes.latest)..).next()?.0;
        let frame = probes.latest;
        self.end_probe(key, frame, Some(self.time(unwound.time)), None)
    }

    pub(super) fn close_probes(&mut self, key: Key, time: Time) -> Option<()> {
        loop {
            let probes = &self.threads.get(&key)?.probes;
            let frame = *probes.open.keys().next()?;
            self.end_probe(key, frame, (frame >= probes.latest).then_some(time), None);
        }
    }

    /// A call whose end is not known takes no time.
    fn end_probe(&mut self, key: Key, frame: u64, end: Option<Time>, values: Option<&[u64]>) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        let mut call = thread.probes.open.remove(&frame)?;
        let (stream, point, _): (Stream, _, _) =
            self.patching.points[self.patching.matches[call.found].point];
        values.inspect(|values| call.take_numbers(point, values));
        let duration = end.map_or(0, |end| end.saturating_sub(call.start));
        call.variables[slot::DURATION] = duration as i64;
        call.variables[slot::RETURNED] = values.is_some().into();
        let stamp = Stamp { time: call.start, duration, thread: thread.id, stack: call.stack };
        self.ingest.emit(stream, stamp, &call.variables);
        Some(())
    }
}

impl Call {
    /// A text's variable holds an id, which must never come from the target.
    fn take_numbers(&mut self, point: &Point, values: &[u64]) {
        let words = (slot::FIRST_READ..).zip(&point.reads).filter(|(_, read)| matches!(read, Read::Word(_)));
        for variable in slot::ARGUMENTS.chain([slot::RETVAL]).chain(words.map(|(variable, _)| variable)) {
            self.variables[variable] = values.get(variable).copied().unwrap_or(0) as i64;
        }
    }
}
