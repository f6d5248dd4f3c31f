//! Names what lies at a data address: a global, a block of the heap by where it was allocated, or a mapping.

use std::collections::BTreeMap;
use std::ops::Range;

use dlight_wire::ring::Key;

use crate::target::Target;

/// Stretches of addresses that do not overlap, each with a text.
#[derive(Clone, Default)]
pub struct Objects(BTreeMap<u64, (u64, i64)>);

impl Objects {
    /// What was there before keeps the parts that stick out.
    pub fn insert(&mut self, extent: Range<u64>, text: i64) {
        let overlapping = self.0.range(..extent.end).rev().take_while(|(_, (end, _))| *end > extent.start);
        for (start, (end, old)) in overlapping.map(|(start, rest)| (*start, *rest)).collect::<Vec<_>>() {
            self.0.remove(&start);
            self.0.extend((start < extent.start).then_some((start, (extent.start, old))));
            self.0.extend((extent.end < end).then_some((extent.end, (end, old))));
        }
        self.0.insert(extent.start, (extent.end, text));
    }

    pub fn remove(&mut self, start: u64) {
        self.0.remove(&start);
    }

    fn at(&self, address: u64) -> Option<i64> {
        self.0
            .range(..=address)
            .next_back()
            .filter(|(_, (end, _))| address < *end)
            .map(|(_, (_, text))| *text)
    }
}

impl Target<'_> {
    pub(super) fn object_at(&mut self, key: Key, address: u64) -> Option<i64> {
        let image = self.images.get(&self.threads.get(&key)?.image)?;
        let agents = image.pid.and_then(|pid| self.images.get(&self.accounts.image_of(pid)?));
        if let Some(block) = agents.and_then(|image| image.allocated.at(address)) {
            return Some(block);
        }
        let name = match image.space.symbol_at(self.ingest, address) {
            Some((global, _)) => global,
            None if (address as i64) < 0 => self.ingest.kernel_object(address),
            None => {
                return Some(image.mappings.at(address).unwrap_or_else(|| self.ingest.text("[unmapped]")));
            }
        };
        Some(self.ingest.text(&name))
    }
}

#[test]
fn a_new_object_cuts_a_hole_in_an_old_one() {
    let mut objects = Objects::default();
    objects.insert(10..50, 1);
    objects.insert(20..30, 2);
    assert_eq!(
        [9, 10, 20, 29, 30, 50].map(|address| objects.at(address)),
        [None, Some(1), Some(2), Some(2), Some(1), None]
    );
}
