//! The layout of a sample, and of the ids at the end of other records, as `perf_event_open(2)` gives it.

use dlight_unwind::{Cursor, Registers};

use super::header::Attributes;
use crate::import::bytes::Bytes;

pub const SAMPLE: u32 = 9;

#[derive(Default)]
pub struct Sample<'a> {
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub period: u64,
    /// The id and the running count of each event that was read with it.
    pub counts: Vec<(u64, u64)>,
    /// Innermost first, with marks between the kernel's part and the program's.
    pub chain: &'a [[u8; 8]],
    /// Those of a 64-bit program, or none.
    registers: &'a [[u8; 8]],
    /// From the stack pointer up.
    pub stack: &'a [u8],
}

const IP: u64 = 1;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const REGS_USER: u64 = 1 << 12;
const STACK_USER: u64 = 1 << 13;
const IDENTIFIER: u64 = 1 << 16;

const FORMAT_TIMES: u64 = 0b11;
const FORMAT_ID: u64 = 1 << 2;
const FORMAT_GROUP: u64 = 1 << 3;
const FORMAT_LOST: u64 = 1 << 4;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;
const ABI_64: u64 = 2;

impl Attributes {
    pub fn id_of(&self, type_: u32, body: &[u8]) -> Option<u64> {
        self.field(type_, body, IDENTIFIER, 0, 0)
            .or_else(|| self.field(type_, body, ID, IP | TID | TIME | ADDR, STREAM_ID | CPU))
    }

    pub fn time_of(&self, type_: u32, body: &[u8]) -> Option<u64> {
        self.field(type_, body, TIME, IDENTIFIER | IP | TID, ID | STREAM_ID | CPU | IDENTIFIER)
    }

    pub fn sample<'a>(&self, body: &'a [u8]) -> Option<Sample<'a>> {
        let mut bytes = Bytes(body);
        let mut word = |field: u64| if self.has(field) { bytes.u64().map(Some) } else { Some(None) };
        let (_, ip, ids) = (word(IDENTIFIER)?, word(IP)?.unwrap_or(0), word(TID)?.unwrap_or(0));
        [TIME, ADDR, ID, STREAM_ID, CPU].into_iter().try_for_each(|field| word(field).map(drop))?;
        let period = word(PERIOD)?.unwrap_or(self.period);
        let mut sample = Sample { ip, pid: ids as u32, tid: (ids >> 32) as u32, period, ..Sample::default() };
        if self.has(READ) {
            sample.counts = self.counts(&mut bytes)?;
        }
        if self.has(CALLCHAIN) {
            sample.chain = bytes.u64().and_then(|count| words(&mut bytes, count))?;
        }
        if self.has(RAW) {
            bytes.u32().and_then(|size| bytes.take(size.into()))?;
        }
        if self.has(BRANCH_STACK) {
            let flag = |flag: u64| u64::from(self.branch_sample_type & flag != 0);
            let entries = bytes.u64()?.checked_mul(3 + flag(BRANCH_COUNTERS))?;
            words(&mut bytes, entries.checked_add(flag(BRANCH_HW_INDEX))?)?;
        }
        if self.has(REGS_USER)
            && let abi @ 1.. = bytes.u64()?
        {
            let registers = words(&mut bytes, self.user_registers.count_ones().into())?;
            sample.registers = if abi == ABI_64 { registers } else { &[] };
        }
        if self.has(STACK_USER)
            && let size @ 1.. = bytes.u64()?
        {
            let (copy, used) = (bytes.take(size)?, bytes.u64()?);
            sample.stack = &copy[..used.min(size) as usize];
        }
        Some(sample)
    }

    /// Where to start walking the copy of the stack, for a sample from x86-64.
    pub fn cursor(&self, sample: &Sample) -> Option<Cursor> {
        /// perf's number for each register, in DWARF's order.
        const NUMBERS: [u32; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
        let register = |number: u32| {
            let index = (self.user_registers & ((1 << number) - 1)).count_ones() as usize;
            sample
                .registers
                .get(index)
                .filter(|_| self.user_registers >> number & 1 == 1)
                .copied()
                .map(u64::from_le_bytes)
        };
        let all = NUMBERS.map(register);
        Some(match all.contains(&None) {
            true => Cursor::new(register(8)?, register(7)?, register(6)),
            false => Cursor::from_registers(Registers::all(all.map(Option::unwrap_or_default))),
        })
    }

    fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    /// `before` are the fields that may precede it in a sample, `after` those that may follow it in other records.
    fn field(&self, type_: u32, body: &[u8], field: u64, before: u64, after: u64) -> Option<u64> {
        let size = |fields: u64| 8 * (self.sample_type & fields).count_ones() as usize;
        let offset = match type_ {
            _ if !self.has(field) => None,
            SAMPLE => Some(size(before)),
            _ => body.len().checked_sub(8 + size(after)).filter(|_| self.has_sample_id_all),
        };
        Bytes(body.get(offset?..)?).u64()
    }

    fn counts(&self, bytes: &mut Bytes) -> Option<Vec<(u64, u64)>> {
        let has = |flag: u64| self.read_format & flag != 0;
        let first = bytes.u64()?;
        words(bytes, (self.read_format & FORMAT_TIMES).count_ones().into())?;
        let mut counts = vec![];
        for _ in 0..if has(FORMAT_GROUP) { first } else { 1 } {
            let count = if has(FORMAT_GROUP) { bytes.u64()? } else { first };
            if has(FORMAT_ID) {
                counts.push((bytes.u64()?, count));
            }
            words(bytes, has(FORMAT_LOST).into())?;
        }
        Some(counts)
    }
}

fn words<'a>(bytes: &mut Bytes<'a>, count: u64) -> Option<&'a [[u8; 8]]> {
    Some(bytes.take(count.checked_mul(8)?)?.as_chunks().0)
}
