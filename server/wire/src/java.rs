//! How the frames of a JVM travel among native addresses: as numbers that no code can be at.

/// The class whose methods rewritten code calls, and each one's name and descriptor.
pub mod hooks {
    /// Every class loader and every module can see this package.
    pub const CLASS: &str = "java/lang/DlightHooks";
    /// Gives the thread's cell, which holds the call site that counted code was last left by.
    pub const CELL: [&str; 2] = ["cell", "()[I"];
    /// Takes that site, or 0, and the callee's entry.
    pub const COUNT: [&str; 2] = ["count", "(II)V"];
    /// These three take a value and its variable, for the next `BEGIN` or `END`.
    pub const NUMBER: [&str; 2] = ["number", "(JI)V"];
    pub const REFERENCE: [&str; 2] = ["reference", "(Ljava/lang/Object;I)V"];
    pub const TEXT: [&str; 2] = ["text", "(Ljava/lang/Object;I)V"];
    /// Takes a probe's number, and gives what names the call.
    pub const BEGIN: [&str; 2] = ["begin", "(I)J"];
    /// Takes that, and whether the call has returned.
    pub const END: [&str; 2] = ["end", "(JZ)V"];
    pub const NATIVES: [[&str; 2]; 6] = [COUNT, NUMBER, REFERENCE, TEXT, BEGIN, END];

    /// How many sites a counted method has room for. The first is its entry.
    pub const SITES: u32 = 1 << 10;

    /// Stands for the id of the counted method of this number, and is beyond user space.
    pub fn method(number: u32) -> u64 {
        1 << 47 | u64::from(number) << 3
    }

    /// The frame at a site; 0 for none.
    #[inline]
    pub fn address(site: u32) -> u64 {
        let (method, index) = (method(site / SITES), (site % SITES) as u16);
        if site == 0 { 0 } else { super::Frame::Code { method, index, is_inlined: false }.address() }
    }
}

/// One frame of a JVM's stack that is not native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// `method` is a `jmethodID`, and `index` the position in its bytecode.
    Code {
        method: u64,
        index: u16,
        /// Whether it runs in the frame of the method before it.
        is_inlined: bool,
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

/// Why the agent does not enter a running JVM.
#[derive(Clone, Copy, bytemuck::CheckedBitPattern)]
#[repr(i32)]
pub enum Refusal {
    Unsupported = 1,
    Busy,
    OutOfReach,
}

const TAG: u64 = 0b01;

impl Frame {
    #[inline]
    pub fn address(self) -> u64 {
        // A method's id is an aligned address of user space, so 45 bits hold it.
        TAG << 62
            | match self {
                Self::Code { method, index, is_inlined } => {
                    u64::from(is_inlined) << 61 | method << 16 >> 19 << 16 | u64::from(index)
                }
                Self::Row(row) => row as u64,
            }
    }

    #[inline]
    pub fn at(address: u64) -> Option<Self> {
        match (address >> 62 == TAG).then_some((address << 3 >> 19 << 3, address as u16))? {
            (0, row) => bytemuck::checked::try_cast(row).ok().map(Self::Row),
            (method, index) => Some(Self::Code { method, index, is_inlined: address >> 61 & 1 == 1 }),
        }
    }
}

impl Row {
    /// What one of the JVM's own threads is for, by its name.
    pub fn of_thread(name: &[u8]) -> Option<Self> {
        const COLLECTORS: &str = "GC Thread,G1 ,ZWorker,ZDri,ZDirector,ZStat,ZUn,XWorker,XDri,XDirector,XStat,XUn,\
                                  Shenandoah,StringDedup";
        const COMPILERS: &str = "C1 Compiler,C2 Compiler,JVMCI,Sweeper";
        const OTHERS: &str = "VM Thread,VM Periodic,Service Thread,Monitor Deflati,Signal Dispatch,Attach Listener,\
                              Notification Th,RuntimeWorker,dlight";
        let rows = [(COLLECTORS, Self::Collector), (COMPILERS, Self::Compiler), (OTHERS, Self::OtherThread)];
        let is_among = |starts: &str| starts.split(',').any(|start| name.starts_with(start.as_bytes()));
        rows.into_iter().find(|(starts, _)| is_among(starts)).map(|(_, row)| row)
    }

    /// Whether it stands for a thread of the JVM's own, rather than for a stack that could not be had.
    pub fn is_service(self) -> bool {
        matches!(self, Self::Collector | Self::Compiler | Self::OtherThread)
    }
}
