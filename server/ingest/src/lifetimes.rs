//! Pairs the end of an allocation with its start, by address.

use dlight_experiment::Time;
use foldhash::HashMap;

use crate::{Ingest, Stamp, Stream};

/// One process's live blocks, for each probe.
#[derive(Default)]
pub struct Lifetimes(Vec<Live>);

impl Lifetimes {
    #[inline]
    pub fn start(&mut self, ingest: &mut Ingest, address: u64, stamp: Stamp, variables: &[i64]) {
        if !ingest.schedule.is_on(stamp.time) {
            return;
        }
        let time = ingest.next_change(stamp.time);
        let outlets = &mut ingest.outlets[Stream::Allocations.index()];
        if self.0.is_empty() {
            self.0.resize_with(outlets.len(), Live::default);
        }
        for (live, outlet) in self.0.iter_mut().zip(outlets) {
            let event = outlet.emit(&mut ingest.builder, Stamp { time, ..stamp }, variables);
            // An address can only be handed out again if its block was freed, seen or not.
            if let Some(earlier) = live.replace(address, event) {
                ingest.builder.end(outlet.kind, earlier, time);
            }
        }
    }

    /// Does nothing for a block from before the recording or the fork.
    #[inline]
    pub fn end(&mut self, ingest: &mut Ingest, address: u64, time: Time) {
        let time = ingest.next_change(time);
        for (live, outlet) in self.0.iter_mut().zip(&ingest.outlets[Stream::Allocations.index()]) {
            live.replace(address, None).inspect(|&event| ingest.builder.end(outlet.kind, event, time));
        }
    }

    /// Keeps a block live under another address.
    pub fn rename(&mut self, from: u64, to: u64) {
        for live in &mut self.0 {
            let event = live.replace(from, None);
            live.replace(to, event);
        }
    }
}

impl Ingest {
    /// Threads read the clock before they queue, so their order in the queue decides.
    #[inline]
    fn next_change(&mut self, time: Time) -> Time {
        self.last_change = time.max(self.last_change + 1);
        self.last_change
    }
}

/// From address to event. Neighbouring blocks share a table, so a large heap seldom misses the cache.
#[derive(Default)]
struct Live {
    /// By the address's bits that do not choose a slot.
    positions: HashMap<u64, u32>,
    tables: Vec<Table>,
    /// The positions of the tables that are not in use.
    spare: Vec<u32>,
}

const SLOTS: usize = 64;
const SLOT_SHIFT: u32 = 4;

struct Table {
    /// A bit for each slot that holds an event.
    used: u64,
    events: [u32; SLOTS],
}

impl Live {
    #[inline]
    fn replace(&mut self, address: u64, event: Option<u32>) -> Option<u32> {
        let (key, slot) =
            (address & !((SLOTS as u64 - 1) << SLOT_SHIFT), (address >> SLOT_SHIFT) as usize % SLOTS);
        let position = match self.positions.get(&key) {
            Some(&position) => position,
            None => event.map(|_| self.add_table(key))?,
        };
        let table = &mut self.tables[position as usize];
        let old = (table.used >> slot & 1 == 1).then_some(table.events[slot]);
        table.used = table.used & !(1 << slot) | u64::from(event.is_some()) << slot;
        table.events[slot] = event.unwrap_or(0);
        old
    }

    /// Tables that have emptied are taken back only when more are needed, since most soon fill again.
    #[cold]
    fn add_table(&mut self, key: u64) -> u32 {
        if self.spare.is_empty() && self.tables.len() == self.tables.capacity() {
            let emptied = self.positions.extract_if(|_, position| self.tables[*position as usize].used == 0);
            self.spare.extend(emptied.map(|(_, position)| position));
            if self.spare.len() <= self.tables.len() / 2 {
                self.tables.reserve(self.tables.len());
            }
        }
        let position = self.spare.pop().unwrap_or_else(|| {
            self.tables.push(Table { used: 0, events: [0; SLOTS] });
            self.tables.len() as u32 - 1
        });
        self.positions.insert(key, position);
        position
    }
}

#[test]
fn live_blocks_agree_with_a_plain_map_and_take_room_only_while_they_live() {
    let (mut live, mut plain) = (Live::default(), HashMap::default());
    let address_of = |step: u64| step * 1000 + step * step % 997;
    for step in 0..100_000u64 {
        for (address, event) in [(address_of(step + 50), Some(step as u32)), (address_of(step), None)] {
            let old =
                if let Some(event) = event { plain.insert(address, event) } else { plain.remove(&address) };
            assert_eq!(live.replace(address, event), old);
        }
    }
    assert!(live.tables.len() <= 256, "{}", live.tables.len());
}
