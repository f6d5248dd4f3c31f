//! Pairs the end of an allocation with its start, by address.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use dlight_experiment::Time;

use crate::{Ingest, Stamp, Stream};

/// One process's live blocks: for each probe, the event that started each address.
#[derive(Default)]
pub struct Lifetimes(Vec<HashMap<u64, u32, BuildHasherDefault<AddressHasher>>>);

impl Lifetimes {
    #[inline]
    pub fn start(&mut self, ingest: &mut Ingest, address: u64, stamp: Stamp, variables: &[i64]) {
        if !ingest.schedule.is_on(stamp.time) {
            return;
        }
        let time = ingest.next_change(stamp.time);
        let outlets = &mut ingest.outlets[Stream::Allocations.index()];
        self.0.resize_with(outlets.len(), HashMap::default);
        for (live, outlet) in self.0.iter_mut().zip(outlets) {
            let event = outlet.emit(&mut ingest.builder, Stamp { time, ..stamp }, variables);
            // An address can only be handed out again if its block was freed, seen or not.
            if let Some(earlier) = event.and_then(|event| live.insert(address, event)) {
                ingest.builder.end(outlet.kind, earlier, time);
            }
        }
    }

    /// Does nothing for a block from before the recording or the fork.
    #[inline]
    pub fn end(&mut self, ingest: &mut Ingest, address: u64, time: Time) {
        let time = ingest.next_change(time);
        for (live, outlet) in self.0.iter_mut().zip(&ingest.outlets[Stream::Allocations.index()]) {
            live.remove(&address).inspect(|&event| ingest.builder.end(outlet.kind, event, time));
        }
    }

    /// Keeps a block live under another address.
    #[inline]
    pub fn rename(&mut self, from: u64, to: u64) {
        for live in &mut self.0 {
            live.remove(&from).map(|event| live.insert(to, event));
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

/// Keeps neighbouring blocks in neighbouring buckets, so that a large heap misses the cache seldom.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    #[inline]
    fn write_u64(&mut self, address: u64) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let bucket = ((address >> 10).wrapping_mul(ODD) >> 32) + (address >> 3 & 127);
        // The table keeps the top seven bits to tell keys apart.
        self.0 = bucket | address.wrapping_mul(ODD) & !0 << 57;
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0.rotate_left(8) ^ u64::from(byte)));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
