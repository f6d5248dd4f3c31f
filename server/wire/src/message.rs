//! What the agent tells the recorder. Both come from one build, so none of this is a stable format.
//!
//! A `time` is `CLOCK_MONOTONIC`, and a `cpu` a CPU clock, in nanoseconds. Text follows the fixed part
//! of a message, padded with NULs.

use bytemuck::{Pod, Zeroable};

use crate::ring::Key;

pub trait Message: Pod {
    const TAG: u8;
}

macro_rules! messages {
    ($($(#[$doc:meta])* $tag:literal $name:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
            #[repr(C, align(8))]
            pub struct $name { $($(#[$note])* pub $field: $type,)* }

            impl Message for $name {
                const TAG: u8 = $tag;
            }
        )*

        /// A message, with the words that follow it.
        #[derive(Clone, Copy, Debug)]
        pub enum Received<'a> { $($name(&'a $name, &'a [u64]),)* }

        impl<'a> Received<'a> {
            #[inline]
            pub fn parse(tag: u8, body: &'a [u64]) -> Option<Self> {
                match tag {
                    $($tag => {
                        let (fixed, rest) = body.split_at_checked(size_of::<$name>() / 8)?;
                        Some(Self::$name(bytemuck::from_bytes(bytemuck::cast_slice(fixed)), rest))
                    })*
                    _ => None,
                }
            }
        }
    };
}

messages! {
    /// The agent is in a new program or a forked child. Its modules follow, then its first thread.
    1 Process {
        time: u64,
        pid: u32,
        /// The process that forked it; 0 after an `exec`.
        forked_from: Key,
        /// Where the ring's token can be read in this process for as long as it runs this program.
        /// 0 in another pid namespace, whose pids mean nothing to the recorder.
        token_address: u64,
    }
    /// Followed by the build id, then the path.
    2 Module {
        /// What was added to the link-time addresses.
        bias: u64,
        start: u64,
        end: u64,
        role: u32,
        build_id_size: u32,
    }
    3 Unmapped { start: u64, }
    /// Followed by its name.
    4 Thread { time: u64, cpu: u64, process: Key, tid: u32, }
    /// Followed by its name.
    5 Renamed {}
    /// Followed by its name.
    6 ThreadEnd { time: u64, cpu: u64, /** How often it has blocked. */ switches: u64, }
    /// The process is about to replace its program. Followed by the path.
    7 Exec {
        time: u64,
        cpu: u64,
        /// Differs from the sender's in a child of `vfork`. 0 in another pid namespace.
        pid: u32,
        /// 0, or the [`Obstacle`](crate::launch::Obstacle) that keeps the agent out.
        obstacle: u32,
        tid: u64,
    }
    8 ExecFailed { pid: u64, }
    9 Exit { time: u64, cpu: u64, /** The CPU time of the children that it waited for. */ children: u64, }
    /// The process has waited for a child, whose `cpu` includes the children that it waited for. The
    /// `pid` is 0 in another pid namespace.
    10 Reaped { time: u64, cpu: u64, pid: u64, }
    /// Something that the user should know. Followed by the text.
    11 Notice {}
    /// Sets one of the thread's stacks to its `kept` outermost frames and the addresses that follow,
    /// outermost first. Each lies inside an instruction, or is [`TRUNCATED`].
    12 Frames { trail: u32, kept: u32, }
    /// Its stack is trail 0. With `user` and `system` both 0 it comes from the perf timer; otherwise
    /// they are the time that it stands for by the kernel's tick.
    13 Sample { time: u64, cpu: u64, user: u64, system: u64, /** As in `ThreadEnd`, or 0 beside a perf timer. */ switches: u64, }
    /// An `address` of 0 says that the allocation announced by a `Free` failed, and the block lives on.
    14 Allocation { time: u64, address: u64, size: u64, trail: u64, }
    /// With `resizing`, the thread's next `Allocation` takes its place.
    15 Free { time: u64, address: u64, resizing: u64, }
    /// What a descriptor is, until the next such message. Followed by its path or peer. With an `fd`
    /// of -1, it names instead what the thread's current call was aimed at.
    16 Descriptor { fd: i32, /** The descriptor of the folder that the path is in, or -1. */ folder: i32, }
    /// An I/O call starts.
    17 IoStart {
        time: u64,
        /// The call's stack pointer, which pairs it with its end.
        frame: u64,
        trail: u32,
        /// An index into [`OPERATIONS`](crate::calls::OPERATIONS).
        operation: u32,
        fd: i32,
        /// Where a copy writes to.
        second_fd: i32,
    }
    /// A thread starts to wait for a lock.
    18 LockStart {
        time: u64,
        frame: u64,
        lock: u64,
        trail: u32,
        /// An index into [`LOCK_TYPES`](crate::calls::LOCK_TYPES).
        lock_type: u32,
    }
    /// Ends the call that started in this frame. A negative `result` is an error number.
    19 CallEnd { time: u64, frame: u64, result: i64, offset: i64, second_offset: i64, }
    /// The thread has to keep SIGPROF blocked for the target's sake, so its perf timer must go.
    20 Deferred {}
    /// The agent was loaded, and can do nothing in this process. Followed by the reason.
    21 Refused { pid: u64, }
    /// The target steers the recording. For a mark, followed by its name.
    22 Control { time: u64, action: u64, }
    /// Asks what to patch in the modules since the last such message. The answer is a list of [`Plan`](crate::patch::Plan).
    30 Unplanned { cell: u64, }
    31 Unpatched { address: u64, recipe: u64, }
    /// Where in the annex the thread's counters are, or those that the process's threads share.
    32 Counters { offset: u64, is_shared: u64, }
    /// What the process's counters of this number count: calls of `callee` that return to `caller`.
    33 Edge { caller: u64, callee: u64, number: u64, }
    /// Without edges: the counters from `first` on are those of the patches of the module at `address`, in turn.
    38 Entries { address: u64, first: u64, }
    /// Followed by the probe's variables. The `frame` pairs it with the three below.
    34 ProbeStart { time: u64, frame: u64, probe: u32, trail: u32, }
    /// Followed by the text.
    35 ProbeText { frame: u64, variable: u64, }
    /// If the call has returned, followed by the variables again. `start` leaves out the probe's own time.
    36 ProbeEnd { start: u64, time: u64, frame: u64, }
    /// An exception has left the innermost call whose frame is above this address.
    37 ProbeUnwound { time: u64, above: u64, }
    /// A JVM is being created. Sent again once it runs, followed by its home, its working folder and its class
    /// path, with NULs between.
    40 JavaStarted {}
    /// Followed by its signature, a NUL, and the name of its source file.
    41 JavaClass { number: u64, }
    /// Followed by `name_size` words of name, then a word for each line: where in the bytecode it starts,
    /// shifted left by 32, and its number.
    42 JavaMethod { id: u64, class: u32, name_size: u32, }
    /// Followed by the thread's name in Java.
    43 JavaThread { /** Its name in the kernel. */ known_as: [u8; 16], }
    /// Followed by the signature of its class.
    44 JavaObject { time: u64, size: u64, trail: u64, }
    /// The thread's waits from here on are for a monitor, whose class's signature follows; or, with
    /// nothing after it, are so no longer.
    45 JavaMonitor { trail: u64, }
    /// A thread of a JVM starts a call that may block, and that lasts while `return_address` is at `frame`.
    46 Blocking { time: u64, frame: u64, return_address: u64, trail: u64, }
    /// The agent has found a thread of a JVM that was attached to. `token_address` is as in `Process`.
    47 JavaArrived { time: u64, token_address: u64, }
    /// Such a thread has been blocked since its clock read `cpu`. Its stack is trail 1, and the rest as in
    /// `Blocking`.
    48 JavaWaiting { cpu: u64, frame: u64, return_address: u64, }
    /// Asks how the names of probed methods start: a line for each, then a NUL and the class of the hooks.
    70 JavaHooks { cell: u64, }
    /// Asks for the class file at this place in the annex, rewritten. The JDK's core classes have no loader.
    71 JavaClassFile { cell: u64, offset: u64, size: u32, has_loader: u32, }
    /// This and the next set a variable of the thread's next `JavaCall` or `JavaReturn`.
    72 JavaValue { value: i64, variable: u64, }
    /// Followed by `length` units of UTF-16.
    73 JavaText { variable: u32, length: u32, }
    74 JavaCall { time: u64, call: u64, probe: u32, trail: u32, }
    75 JavaReturn { time: u64, call: u64, has_returned: u64, }
    /// A runtime starts a list of the code that it generates. `caller` is an address in the runtime.
    50 Listing { caller: u64, format: u64, }
    /// Followed by the next `size` bytes of that list. The `omitted` bytes after those are of no use.
    51 Listed { time: u64, format: u32, size: u32, omitted: u64, }
}

/// Stands for the frames that could not be found.
pub const TRUNCATED: u64 = 1;
/// The stacks that a thread keeps: one for samples, and the others for traced calls, which a signal
/// handler can nest. A message that names a higher one has no stack.
pub const TRAILS: usize = 3;

impl Received<'_> {
    /// For a message that changes what the kernel's later records mean.
    #[inline]
    pub fn time(&self) -> Option<u64> {
        match self {
            Self::Allocation(Allocation { time, .. }, _)
            | Self::Free(Free { time, .. }, _)
            | Self::Process(Process { time, .. }, _)
            | Self::Thread(Thread { time, .. }, _)
            | Self::Exec(Exec { time, .. }, _)
            | Self::Listed(Listed { time, .. }, _)
            | Self::Exit(Exit { time, .. }, _)
            | Self::Reaped(Reaped { time, .. }, _) => Some(*time),
            _ => None,
        }
    }
}

impl Control {
    /// The second argument of the `syscall(SYS_close, -1, ...)` by which a program asks for an action.
    pub const MAGIC: usize = 0x646c_6967_6874;
    pub const PAUSE: u64 = 1;
    pub const RESUME: u64 = 2;
    pub const MARK: u64 = 3;
    /// These two come from [`Settings::signals`](crate::ring::Settings::signals), in this order.
    pub const TOGGLE: u64 = 4;
    pub const SNAPSHOT: u64 = 5;
}

impl Listing {
    pub const PERF_MAP: u32 = 1;
    pub const JITDUMP: u32 = 2;
}

impl Module {
    pub const LIBRARY: u32 = 0;
    pub const PROGRAM: u32 = 1;
    pub const AGENT: u32 = 2;
    pub const VDSO: u32 = 3;
}

/// For a message with nothing after it.
pub fn alone() -> (usize, impl Iterator<Item = u64>) {
    (0, core::iter::empty())
}

/// For a message followed by these bytes, one part after the other.
pub fn with_text<'a>(parts: &'a [&'a [u8]]) -> (usize, impl Iterator<Item = u64> + 'a) {
    let count = parts.iter().map(|part| part.len()).sum::<usize>().div_ceil(8);
    let mut bytes = parts.iter().flat_map(|part| part.iter().copied());
    (
        count,
        core::iter::repeat_with(move || {
            u64::from_ne_bytes(core::array::from_fn(|_| bytes.next().unwrap_or(0)))
        }),
    )
}

/// The text that follows a message.
pub fn text(rest: &[u64]) -> &[u8] {
    crate::sys::until_nul(bytemuck::cast_slice(rest))
}
