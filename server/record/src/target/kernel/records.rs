//! The records in perf buffers, in the one layout that [`attributes`](crate::system::events::attributes) gives.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dlight_ingest::Proof;
use dlight_wire::message::text;
use perf_event_open_sys::bindings::*;

use crate::system::arch::UserRegisters;
use crate::system::proc::Mapping;

pub enum Record<'a> {
    Sample(Sample<'a>),
    Mapped(Mapping<'a>),
    Named {
        name: &'a [u8],
        is_exec: bool,
    },
    /// The record's ids are the new thread's.
    Born {
        parent_pid: u32,
        parent_tid: u32,
    },
    Ended,
    Lost(u64),
}

/// Whose record it is, and its time by `CLOCK_MONOTONIC`.
#[derive(Clone, Copy)]
pub struct About {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
}

pub struct Sample<'a> {
    pub event: u64,
    pub is_in_kernel: bool,
    pub address: u64,
    pub period: u64,
    /// Both innermost first.
    pub kernel_chain: &'a [u64],
    pub user_chain: &'a [u64],
    /// A tracepoint's first two fields.
    pub fields: [i64; 2],
    /// Its whole record.
    pub raw: &'a [u8],
    /// `None` for a thread of the kernel's, and for a 32-bit program.
    pub registers: Option<UserRegisters>,
    /// From the stack pointer up.
    pub stack: &'a [u8],
}

pub fn parse(words: &[u64]) -> Option<(About, Record<'_>)> {
    let (&header, body) = words.split_first()?;
    let (kind, misc) = (header as u32, (header >> 32) as u32 & 0xffff);
    let about = |ids: u64, time| About { pid: ids as u32, tid: (ids >> 32) as u32, time };
    if kind == PERF_RECORD_SAMPLE {
        return Some((about(*body.get(1)?, *body.get(2)?), Record::Sample(sample(misc, body)?)));
    }
    let (body, &[ids, time, _]) = body.split_last_chunk()?;
    let has = |flag| misc & flag != 0;
    Some(match (kind, body) {
        (PERF_RECORD_MMAP2, [ids, start, size, offset, rest @ ..]) => {
            let (file, [access, path @ ..]) = rest.split_first_chunk::<3>()? else { return None };
            let bytes: &[u8] = bytemuck::cast_slice(file);
            let proof = if has(PERF_RECORD_MISC_MMAP_BUILD_ID) {
                Proof::BuildId(bytes.get(4..4 + usize::from(bytes[0]))?)
            } else {
                Proof::Inode(file[1])
            };
            let is_code = *access as i32 & libc::PROT_EXEC != 0;
            let (extent, path) =
                (*start..start.saturating_add(*size), Path::new(OsStr::from_bytes(text(path))));
            (about(*ids, time), Record::Mapped(Mapping { extent, offset: *offset, is_code, path, proof }))
        }
        (PERF_RECORD_COMM, [ids, name @ ..]) => {
            (about(*ids, time), Record::Named { name: text(name), is_exec: has(PERF_RECORD_MISC_COMM_EXEC) })
        }
        (PERF_RECORD_FORK | PERF_RECORD_EXIT, &[pids, tids, _]) => {
            let born = Record::Born { parent_pid: (pids >> 32) as u32, parent_tid: (tids >> 32) as u32 };
            (
                About { pid: pids as u32, tid: tids as u32, time },
                if kind == PERF_RECORD_FORK { born } else { Record::Ended },
            )
        }
        (PERF_RECORD_LOST, &[_, count]) => (about(ids, time), Record::Lost(count)),
        _ => return None,
    })
}

fn sample(misc: u32, body: &[u64]) -> Option<Sample<'_>> {
    let (&[event, _, _, address, period, depth], rest) = body.split_first_chunk()?;
    let (chain, rest) = rest.split_at_checked(depth as usize)?;
    let after =
        |context| chain.iter().position(|&entry| entry == context).map_or(&[][..], |at| &chain[at + 1..]);
    let kernel_chain = after(PERF_CONTEXT_KERNEL).split(|&entry| entry == PERF_CONTEXT_USER).next()?;

    // The raw data follows its size of four bytes, and starts with eight that all tracepoints have.
    let (raw, rest) = rest.split_at_checked((*rest.first()? as u32 as usize + 4).div_ceil(8))?;
    let raw: &[u8] = bytemuck::cast_slice(raw);
    let fields = [12, 20]
        .map(|at| raw.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| i64::from_ne_bytes(*bytes)));

    let (&abi, rest) = rest.split_first()?;
    let (registers, rest) = if abi == 0 {
        (None, rest)
    } else {
        rest.split_first_chunk().map(|(all, rest)| (Some(*all), rest))?
    };
    Some(Sample {
        event,
        is_in_kernel: misc & PERF_RECORD_MISC_CPUMODE_MASK == PERF_RECORD_MISC_KERNEL,
        address,
        period,
        kernel_chain,
        user_chain: after(PERF_CONTEXT_USER),
        fields,
        raw: raw.get(4..)?,
        registers: registers.filter(|_| abi == u64::from(PERF_SAMPLE_REGS_ABI_64)).map(UserRegisters),
        stack: bytemuck::cast_slice(rest.get(1..)?),
    })
}
