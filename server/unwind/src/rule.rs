//! How to get from a frame to its caller, in 32 bits, and a table of such rules that threads can share.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

/// Bits 0 to 2 give the kind. For the two simple kinds, bits 3 to 11 give how many words below the
/// caller's stack pointer its frame pointer is saved (0: not at all), and the rest the frame's size in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule(u32);

impl Rule {
    /// The outermost frame.
    pub const ROOT: Self = Self(3);
    /// Too intricate for 32 bits: the tables must be read each time.
    pub(crate) const GENERAL: Self = Self(4);
    /// The tables say nothing of this address.
    pub const ABSENT: Self = Self(5);

    const FROM_SP: u32 = 1;
    const FROM_BP: u32 = 2;

    /// The caller's stack pointer is `size` bytes above this frame's stack or frame pointer, the return
    /// address is just below that, and the caller's frame pointer is `bp_below` bytes below it.
    pub fn simple(from_bp: bool, size: i64, bp_below: i64) -> Self {
        let fits = |bytes: i64, bits: u32| bytes % 8 == 0 && (0..8 << bits).contains(&bytes);
        if size == 0 || !fits(size, 20) || !fits(bp_below, 9) {
            return Self::GENERAL;
        }
        let kind = if from_bp { Self::FROM_BP } else { Self::FROM_SP };
        Self(kind | (bp_below as u32 / 8) << 3 | (size as u32 / 8) << 12)
    }

    pub(crate) fn is_from_sp(self) -> bool {
        self.0 & 7 == Self::FROM_SP
    }

    pub(crate) fn is_from_bp(self) -> bool {
        self.0 & 7 == Self::FROM_BP
    }

    pub(crate) fn size(self) -> u64 {
        u64::from(self.0 >> 12) * 8
    }

    pub(crate) fn bp_below(self) -> u64 {
        u64::from(self.0 >> 3 & 511) * 8
    }
}

const SLOTS: usize = 1 << 16;

/// A cache from address to rule. An entry is one word, so readers and writers need no lock. All zeros
/// is an empty table.
#[repr(C, align(4096))]
pub struct RuleTable([AtomicU64; SLOTS]);

impl RuleTable {
    #[expect(clippy::new_without_default, reason = "too large for anything but a static")]
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; SLOTS])
    }

    #[inline]
    pub fn get(&self, address: u64) -> Option<Rule> {
        let (slot, tag) = place(address);
        let found = |slot: usize, tag| {
            Some(self.0[slot].load(Relaxed)).filter(|entry| entry >> 32 == tag && *entry != 0)
        };
        found(slot, tag).or_else(|| found(slot ^ 1, tag | 1)).map(|entry| Rule(entry as u32))
    }

    pub fn insert(&self, address: u64, rule: Rule) {
        let (slot, tag) = place(address);
        let way = usize::from(self.0[slot].load(Relaxed) != 0);
        self.0[slot ^ way].store((tag | way as u64) << 32 | u64::from(rule.0), Relaxed);
    }

    pub fn clear(&self) {
        self.0.iter().filter(|entry| entry.load(Relaxed) != 0).for_each(|entry| entry.store(0, Relaxed));
    }
}

/// The slot and the tag together hold every bit of the address, so that no other can match. An address
/// of more than 47 bits gets a tag that no entry has.
#[inline]
fn place(address: u64) -> (usize, u64) {
    ((address ^ address >> 16) as usize % SLOTS, address >> 16 << 1)
}
