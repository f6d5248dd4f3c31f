//! How the frames of a JVM travel among native addresses: as numbers that no code can be at.

/// One frame of a JVM's stack that is not native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// `method` is a `jmethodID`, and `index` the position in its bytecode.
    Code {
        method: u64,
        index: u16,
    },
    Row(Row),
}

/// What stands at the root of a stack in place of Java frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u16)]
pub enum Row {
    Collector,
    Compiler,
    StartUp,
    OtherThread,
    DuringCollection,
    Deoptimizing,
    InStub,
    InRuntime,
    Unreadable,
}

const TAG: u64 = 0b010;

impl Frame {
    #[inline]
    pub fn address(self) -> u64 {
        // A method's id is an aligned address of user space, so 45 bits hold it.
        TAG << 61
            | match self {
                Self::Code { method, index } => method << 16 >> 19 << 16 | u64::from(index),
                Self::Row(row) => row as u64,
            }
    }

    #[inline]
    pub fn at(address: u64) -> Option<Self> {
        match (address >> 61 == TAG).then_some((address << 3 >> 19 << 3, address as u16))? {
            (0, row) => bytemuck::checked::try_cast(row).ok().map(Self::Row),
            (method, index) => Some(Self::Code { method, index }),
        }
    }
}

impl Row {
    /// Whether it stands for a thread of the JVM's own, rather than for a stack that could not be had.
    pub fn is_service(self) -> bool {
        matches!(self, Self::Collector | Self::Compiler | Self::OtherThread)
    }
}
