//! The calls that the agent traces: what to hook, and how to read the arguments.

use libc::*;

pub const LOCK_TYPES: [&str; 9] =
    ["mutex", "rwlock", "condvar", "semaphore", "futex", "barrier", "monitor", "monitor-wait", "park"];

pub struct Operation {
    pub name: &'static str,
    /// For calls made through `syscall()`; -1 where the wrapper's arguments are not the kernel's.
    pub number: i64,
    /// The functions of libc that make the system call themselves. Others, such as the fortified
    /// entries and stdio, go through these.
    pub functions: &'static [&'static str],
    pub action: Action,
}

/// Numbers are positions among the arguments. The descriptor is the first unless one is named.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Returns a descriptor.
    Open {
        path: usize,
    },
    /// Returns a descriptor for a peer.
    Accept,
    /// Gives the descriptor a peer.
    Connect,
    Close,
    Read(Transfer),
    Write(Transfer),
    /// `offsets` are pointers that replace the descriptors' own positions unless null.
    Copy {
        from: usize,
        to: usize,
        offsets: [Option<usize>; 2],
    },
    Seek,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    /// At the descriptor's position.
    Next,
    /// At the offset in the fourth argument, or the descriptor's position if that is -1.
    At,
    /// To or from the peer in the fifth argument, if there is one.
    Addressed,
    /// To or from the peer in the `msghdr` of the second argument, if there is one.
    Message,
    /// Returns a number of messages, whose sizes are in the `mmsghdr`s of the second argument.
    Messages,
}

impl Action {
    /// The descriptor that it acts on and, for a copy, the one that it writes to; -1 for none.
    #[inline]
    pub fn descriptors(self, arguments: &[usize; 6]) -> [i32; 2] {
        match self {
            Open { .. } => [-1, -1],
            Copy { from, to, .. } => [arguments[from] as i32, arguments[to] as i32],
            _ => [arguments[0] as i32, -1],
        }
    }
}

const fn operation(
    name: &'static str,
    number: i64,
    functions: &'static [&'static str],
    action: Action,
) -> Operation {
    Operation { name, number, functions, action }
}

use Action::*;
use Transfer::*;

pub const OPERATIONS: [Operation; 36] = [
    operation("read", SYS_read, &["read", "__read_nocancel"], Read(Next)),
    operation("write", SYS_write, &["write", "__write_nocancel"], Write(Next)),
    operation("readv", SYS_readv, &["readv"], Read(Next)),
    operation("writev", SYS_writev, &["writev"], Write(Next)),
    operation("pread", SYS_pread64, &["pread64", "__pread64_nocancel"], Read(At)),
    operation("pwrite", SYS_pwrite64, &["pwrite64"], Write(At)),
    operation("preadv", SYS_preadv, &["preadv64"], Read(At)),
    operation("pwritev", SYS_pwritev, &["pwritev64"], Write(At)),
    operation("preadv2", SYS_preadv2, &["preadv64v2"], Read(At)),
    operation("pwritev2", SYS_pwritev2, &["pwritev64v2"], Write(At)),
    operation("recv", -1, &["recv"], Read(Next)),
    operation("send", -1, &["send"], Write(Next)),
    operation("recvfrom", SYS_recvfrom, &["recvfrom"], Read(Addressed)),
    operation("sendto", SYS_sendto, &["sendto"], Write(Addressed)),
    operation("recvmsg", SYS_recvmsg, &["recvmsg"], Read(Message)),
    operation("sendmsg", SYS_sendmsg, &["sendmsg"], Write(Message)),
    operation("recvmmsg", SYS_recvmmsg, &["recvmmsg"], Read(Messages)),
    operation("sendmmsg", SYS_sendmmsg, &["sendmmsg"], Write(Messages)),
    operation("open", SYS_open, &["open64", "__open64_nocancel"], Open { path: 0 }),
    operation("open", SYS_openat, &["openat64"], Open { path: 1 }),
    operation("open", SYS_openat2, &[], Open { path: 1 }),
    operation("open", SYS_creat, &["creat64"], Open { path: 0 }),
    operation("accept", SYS_accept, &["accept"], Accept),
    operation("accept", SYS_accept4, &["accept4"], Accept),
    operation("connect", SYS_connect, &["connect"], Connect),
    operation("close", SYS_close, &["close", "__close_nocancel"], Close),
    operation("seek", SYS_lseek, &["lseek64"], Seek),
    operation("fsync", SYS_fsync, &["fsync"], Other),
    operation("fdatasync", SYS_fdatasync, &["fdatasync"], Other),
    operation("syncfs", SYS_syncfs, &["syncfs"], Other),
    operation("sync_file_range", SYS_sync_file_range, &["sync_file_range"], Other),
    operation("truncate", SYS_ftruncate, &["ftruncate64"], Other),
    operation("readdir", SYS_getdents64, &["getdents64"], Other),
    operation("sendfile", SYS_sendfile, &["sendfile64"], Copy { from: 1, to: 0, offsets: [Some(2), None] }),
    operation("splice", SYS_splice, &["splice"], Copy { from: 0, to: 2, offsets: [Some(1), Some(3)] }),
    operation(
        "copy_file_range",
        SYS_copy_file_range,
        &["copy_file_range"],
        Copy { from: 0, to: 2, offsets: [Some(1), Some(3)] },
    ),
];
