//! Traces I/O calls: a message as each starts, so that one that blocks shows, and one as it ends.

use dlight_wire::calls::{Action, OPERATIONS, Operation, Transfer};
use dlight_wire::message::{CallEnd, IoStart};
use dlight_wire::ring::{Key, Settings};

use crate::arch::{self, Call};
use crate::descriptors::{self, THIS_CALL};
use crate::elf::Object;
use crate::environment::bytes;
use crate::hooks::Batch;
use crate::{glibc, recorder, threads, trace};

pub fn hook(batch: &mut Batch, libc: &Object) {
    for (index, operation) in OPERATIONS.iter().enumerate() {
        operation.functions.iter().for_each(|name| batch.add(libc, name, wrapper, index));
    }
    // In an older glibc, this one of the fortified entries does not go through the plain one.
    if let Some(checked) = libc.function(b"__read_chk").filter(|function| arch::makes_system_call(*function))
        && let Some(read) = OPERATIONS.iter().position(|operation| operation.name == "read")
    {
        batch.add_function(checked, "__read_chk", wrapper, read);
    }
}

extern "C" fn wrapper(call: &Call) -> usize {
    trace(call, call.site.detail as usize, call.arguments)
}

/// Carries out the call, which is this one of [`OPERATIONS`] with these arguments.
pub fn trace(call: &Call, operation: usize, arguments: [usize; 6]) -> usize {
    let action = OPERATIONS[operation].action;
    let [fd, second_fd] = action.descriptors(&arguments);
    let proceed = || match action {
        Action::Close | Action::Connect => descriptors::replacing(call, fd as u32..=fd as u32),
        _ => call.proceed(),
    };
    let thread = threads::current();
    let key = trace::key_of(thread);
    if !(trace::is_on_for(Settings::IO)
        && descriptors::make_known(key, fd)
        && descriptors::make_known(key, second_fd))
    {
        return proceed();
    }
    trace::with_stack(thread, call, |trail| {
        crate::jvm::may_block(thread, call, trail);
        let operation = operation as u32;
        recorder::send(
            key,
            IoStart { time: glibc::now(), frame: call.frame(), trail, operation, fd, second_fd },
        );
    });
    let result = proceed();
    let mut end = trace::end_of(call);
    // Only a seek returns more than an `int`; the functions that return one leave the rest of the register undefined.
    end.result = match if action == Action::Seek { result as i64 } else { (result as i32).into() } {
        -1 => -i64::from(glibc::errno()),
        result => result,
    };
    if end.result != -i64::from(libc::EFAULT) {
        // SAFETY: the kernel has accepted the pointers that are read.
        unsafe { complete(&mut end, key, &OPERATIONS[operation], &arguments) };
    }
    recorder::send(key, end);
    result
}

/// Adds what is known only once the call has returned.
#[inline]
unsafe fn complete(
    end: &mut CallEnd,
    key: Key,
    &Operation { number, action, .. }: &Operation,
    arguments: &[usize; 6],
) {
    let (fd, result) = (arguments[0] as i32, end.result);
    let peer = |subject, address: usize, size: usize| {
        if address != 0 {
            // SAFETY: the kernel has read or written this much of the address.
            descriptors::describe_peer(key, subject, fd, unsafe {
                core::slice::from_raw_parts(address as *const u8, size.min(128))
            });
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        match action {
            Action::Open { path: 1 } if result >= 0 && number == libc::SYS_openat => {
                descriptors::describe_opened(
                    key,
                    result as i32,
                    fd,
                    bytes(arguments[1] as *const u8),
                    arguments[2] as i32,
                );
            }
            Action::Open { .. } | Action::Accept if result >= 0 => {
                _ = descriptors::describe(key, result as i32)
            }
            Action::Open { path } if arguments[path] != 0 => {
                descriptors::describe_path(
                    key,
                    if path == 0 { libc::AT_FDCWD } else { fd },
                    bytes(arguments[path] as *const u8),
                );
            }
            Action::Connect if result != -i64::from(libc::EBADF) => {
                peer(fd, arguments[1], arguments[2] as u32 as usize)
            }
            _ if result < 0 => {}
            Action::Seek => end.offset = result,
            Action::Read(Transfer::At) | Action::Write(Transfer::At) if arguments[3] as i64 >= 0 => {
                end.offset = arguments[3] as i64
            }
            Action::Read(Transfer::Next | Transfer::At) | Action::Write(Transfer::Next | Transfer::At) => {
                end.offset = descriptors::offset_before(fd, result);
            }
            Action::Write(Transfer::Addressed) => peer(THIS_CALL, arguments[4], arguments[5] as u32 as usize),
            Action::Read(Transfer::Addressed) if arguments[4] != 0 => {
                peer(
                    THIS_CALL,
                    arguments[4],
                    (arguments[5] as *const u32).as_ref().map_or(0, |size| *size as usize),
                );
            }
            Action::Read(Transfer::Message) | Action::Write(Transfer::Message) => {
                let header = &*(arguments[1] as *const libc::msghdr);
                peer(THIS_CALL, header.msg_name.addr(), header.msg_namelen as usize);
            }
            Action::Read(Transfer::Messages) | Action::Write(Transfer::Messages) => {
                let headers = arguments[1] as *const libc::mmsghdr;
                end.result = (0..result as usize).map(|index| i64::from((*headers.add(index)).msg_len)).sum();
            }
            Action::Copy { from, to, offsets } => {
                [end.offset, end.second_offset] =
                    [(from, offsets[0]), (to, offsets[1])].map(|(side, offset)| {
                        match offset.and_then(|offset| (arguments[offset] as *const i64).as_ref()) {
                            Some(after) => after - result,
                            None => descriptors::offset_before(arguments[side] as i32, result),
                        }
                    });
            }
            _ => {}
        }
    }
}
