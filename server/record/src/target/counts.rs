//! Reads the agents' counters of calls, and writes what they have gained.

use dlight_experiment::{ModuleId, StackId, ThreadId, Time};
use dlight_wire::message::{Counters, Edge, Entries};
use dlight_wire::patch::{COUNTERS_SIZE, EDGES};
use dlight_wire::ring::Key;
use foldhash::HashMap;

use super::{MS, Target};

/// One process's.
#[derive(Default)]
pub struct Counts {
    /// By number.
    meanings: Vec<Meaning>,
    /// By thread, and with 0 those that are shared.
    counters: HashMap<Key, Tally>,
}

#[derive(Clone, Copy, Default)]
enum Meaning {
    #[default]
    Unknown,
    /// A function's start, which is resolved only if it is ever called.
    Entry(ModuleId, u64),
    /// The callee's stack, and that of the edge if the caller is known.
    Stacks(StackId, Option<StackId>),
}

struct Tally {
    offset: u64,
    thread: ThreadId,
    /// The values that have been written.
    written: Vec<u64>,
}

impl Target<'_> {
    pub(super) fn counters(&mut self, key: Key, counters: &Counters) -> Option<()> {
        let thread = self.threads.get(&key)?;
        let tally = Tally { offset: counters.offset, thread: thread.id, written: vec![] };
        let owner = if counters.is_shared == 0 { key } else { 0 };
        self.images.get_mut(&thread.image)?.counts.counters.insert(owner, tally);
        Some(())
    }

    pub(super) fn edge(&mut self, key: Key, edge: &Edge) -> Option<()> {
        let image = self.images.get_mut(&self.threads.get(&key)?.image)?;
        let callee = image.space.entry(self.ingest, StackId::EMPTY, edge.callee);
        let caller = image.space.call_site(self.ingest, edge.caller);
        let stack = caller.map(|caller| image.space.entry(self.ingest, caller, edge.callee));
        image.counts.define(edge.number, Meaning::Stacks(callee, stack))
    }

    pub(super) fn entries(&mut self, key: Key, entries: &Entries) -> Option<()> {
        let image = self.images.get_mut(&key)?;
        let (module, _) = image.space.place_of(entries.address)?;
        let mut numbered = (entries.first.min(EDGES as u64)..).zip(self.patching.addresses(module));
        numbered.try_for_each(|(number, &start)| image.counts.define(number, Meaning::Entry(module, start)))
    }

    /// Writes all counts up to now as of `time`. A long run does so ever less often, unless it has to.
    pub(super) fn harvest(&mut self, time: Time) {
        self.next_harvest = time + (time / 20).max(300 * MS);
        for key in self.images.keys().copied().collect::<Vec<_>>() {
            self.harvest_some(key, time, |_| true, false);
        }
    }

    /// Writes the counts of a process's chosen threads, and with `is_last` lets go of their counters.
    pub(super) fn harvest_some(
        &mut self,
        image: Key,
        time: Time,
        is_chosen: impl Fn(Key) -> bool,
        is_last: bool,
    ) -> Option<()> {
        let annex = self.patching.annex.as_ref()?;
        let Counts { meanings, counters } = &mut self.images.get_mut(&image)?.counts;
        let (mut values, mut gains) = (vec![], HashMap::<StackId, i64>::default());
        for (_, tally) in counters.iter_mut().filter(|(key, _)| is_chosen(**key)) {
            values.resize(meanings.len(), 0u64);
            tally.written.resize(meanings.len(), 0);
            annex.read(tally.offset, &mut values).ok()?;
            let counts = values.iter().zip(&mut tally.written).zip(&mut *meanings);
            for ((value, written), meaning) in counts.filter(|((value, written), _)| *value != *written) {
                if let Meaning::Entry(module, start) = *meaning {
                    *meaning = Meaning::Stacks(self.ingest.entry(StackId::EMPTY, module, start), None);
                }
                if let Meaning::Stacks(callee, edge) = *meaning {
                    let gain = value.wrapping_sub(std::mem::replace(written, *value)) as i64;
                    for stack in [callee].into_iter().chain(edge) {
                        let sum = gains.entry(stack).or_default();
                        *sum = sum.wrapping_add(gain);
                    }
                }
            }
            let mut sorted: Vec<_> = gains.drain().collect();
            sorted.sort_unstable();
            sorted
                .into_iter()
                .for_each(|(stack, gain)| self.ingest.count_calls(time, tally.thread, stack, gain));
            if is_last {
                annex.free(tally.offset, COUNTERS_SIZE);
            }
        }
        counters.retain(|key, _| !(is_last && is_chosen(*key)));
        Some(())
    }
}

impl Counts {
    fn define(&mut self, number: u64, meaning: Meaning) -> Option<()> {
        let number = usize::try_from(number).ok().filter(|&number| number < EDGES)?;
        self.meanings.resize(self.meanings.len().max(number + 1), Meaning::Unknown);
        self.meanings[number] = meaning;
        Some(())
    }
}
