//! What the recorder tells the agent to patch. The recorder has the symbols and has read all of a module's
//! code, so it decides; the agent only carries out. Addresses are those at link time.

use bytemuck::{Pod, Zeroable};

/// The most pairs of call site and callee that a process can count.
pub const EDGES: usize = 1 << 20;
/// The size of a thread's counters in the annex: a word for each pair.
pub const COUNTERS_SIZE: usize = EDGES * 8;
/// The annex is sparse. The recorder writes in its lower half, and agents take room in the upper.
pub const ANNEX_SIZE: u64 = 1 << 56;
/// The most variables of a probe.
pub const VARIABLES: usize = 18;
/// The longest text that a probe reads.
pub const TEXT_LIMIT: usize = 2048;

/// A part of the annex.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    pub offset: u64,
    pub size: u64,
}

/// The answer to [`Unplanned`](crate::message::Unplanned) has one for each module that is to be patched.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Plan {
    pub bias: u64,
    pub patches: Extent,
    /// Those of each patch in turn.
    pub redirects: Extent,
    pub recipes: Extent,
}

/// Of several at one address, the last runs first.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Patch {
    pub address: u64,
    /// 0, or unused bytes nearby that take the jump, where there is room only for a short one to them.
    pub island: u64,
    /// A position among the plan's recipes, or [`Patch::COUNT`].
    pub recipe: u32,
    pub redirects: u16,
    /// How many bytes of instructions move.
    pub moved: u8,
    /// Nonzero in the middle of a function, where the flags and the red zone are in use.
    pub is_amid: u8,
}

/// A jump to moved instructions, which has to follow them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Redirect {
    /// The end of the jump, and so of its displacement.
    pub end: u64,
    pub target: u64,
    /// For a short jump, unused bytes within its reach; else 0.
    pub island: u64,
}

/// What a probe reads at one place.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Recipe {
    /// The recorder's own.
    pub probe: u32,
    pub awaits_return: u32,
    /// 0, or a counter of 16 bits that tells the program that the probe is on.
    pub semaphore: u64,
    /// For each of the probe's variables.
    pub fetches: [Fetch; VARIABLES],
}

/// Works on the sum of `base` and `offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Fetch {
    pub offset: i64,
    /// [`Fetch::VALUE`] or its like; 0 for a variable that is not used.
    pub kind: u8,
    /// A register by DWARF's number, or [`Fetch::ZERO`] or its like.
    pub base: u8,
    /// For a text, the variable that holds its length; 0 if it ends in a NUL.
    pub length: u8,
    /// The value's bytes, negative if it is signed.
    pub size: i8,
    /// Nonzero if it is read when the call returns.
    pub is_late: u32,
}

impl Patch {
    pub const COUNT: u32 = u32::MAX;
}

impl Fetch {
    pub const VALUE: u8 = 1;
    pub const MEMORY: u8 = 2;
    pub const TEXT: u8 = 3;

    pub const ZERO: u8 = 32;
    /// What was added to the module's link-time addresses. The agent turns this into `ZERO`.
    pub const BIAS: u8 = 33;
    /// This and the bases after it are the probe's variables.
    pub const VARIABLE: u8 = 64;

    /// Cuts a word down to the value's size.
    pub fn narrow(&self, word: u64) -> u64 {
        let unused = 64 - 8 * u32::from(self.size.unsigned_abs().clamp(1, 8));
        if self.size < 0 { ((word << unused) as i64 >> unused) as u64 } else { word << unused >> unused }
    }
}
