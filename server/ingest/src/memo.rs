//! Remembers recent steps from a stack to a deeper one, which saves two hash look-ups for most frames.

use dlight_experiment::StackId;

#[derive(Default)]
pub(crate) struct Memo {
    /// Empty until a process has sent enough frames to be worth the room.
    entries: Vec<(Step, StackId)>,
    misses: u32,
    last_version: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Step {
    pub address: u64,
    pub caller: StackId,
    /// Names one process's mappings between two changes; never 0.
    pub version: u32,
}

const BITS: u32 = 15;

impl Memo {
    pub fn new_version(&mut self) -> u32 {
        self.last_version += 1;
        self.last_version
    }

    #[inline]
    pub fn get(&self, step: Step) -> Option<StackId> {
        self.entries.get(step.slot()).filter(|(known, _)| *known == step).map(|(_, stack)| *stack)
    }

    pub fn insert(&mut self, step: Step, stack: StackId) {
        self.misses = self.misses.saturating_add(1);
        if self.misses >> BITS > 0 {
            self.entries.resize(1 << BITS, Default::default());
            self.entries[step.slot()] = (step, stack);
        }
    }
}

impl Step {
    #[inline]
    fn slot(self) -> usize {
        ((self.address ^ u64::from(self.caller.0) << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS))
            as usize
    }
}
