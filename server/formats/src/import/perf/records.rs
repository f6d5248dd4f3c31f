//! Reads a perf.data's records, unpacks those that are compressed, and puts the kernel's in order of time.
//!
//! perf drains one processor's buffer after another, so what it writes in one round may be older than
//! some of the round before, but never than the one before that.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, Read};

use zstd::stream::raw::{Decoder, Operation};

use super::header::{Header, record_header};
use super::sample::SAMPLE;
use crate::import::Fault;
use crate::import::bytes::Bytes;

/// One of the kernel's. They compare by time, and then by their place in the file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    /// 0 if it has none.
    pub time: u64,
    serial: u64,
    pub type_: u32,
    pub misc: u16,
    /// An index into the header's attributes.
    pub event: usize,
    pub body: Vec<u8>,
}

const ATTR: u32 = 64;
const TRACING_DATA: u32 = 66;
const BUILD_ID: u32 = 67;
const FINISHED_ROUND: u32 = 68;
const AUXTRACE: u32 = 71;
const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED_ALIGNED: u32 = 83;
/// Far above any type in use, and far below what random bytes give.
const TYPE_LIMIT: u32 = 256;
/// The most bytes that wait to be put in order. Old files have no rounds.
const WAITING_LIMIT: usize = 256 << 20;

pub fn for_each(
    mut file: io::Take<impl BufRead>,
    header: &mut Header,
    take: impl FnMut(&Header, &Record) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut queue = Queue {
        header,
        take,
        waiting: BinaryHeap::new(),
        spare: vec![],
        size: 0,
        serial: 0,
        latest: 0,
        settled: 0,
    };
    let (mut decoder, mut unpacked) = (Decoder::new()?, vec![]);
    while file.limit() > 0 {
        let (type_, misc, body) = queue.read(&mut file)?;
        let mut fields = Bytes(&body);
        let attached = match type_ {
            TRACING_DATA => fields.u32().map(|size| u64::from(size).next_multiple_of(8)),
            AUXTRACE => fields.u64(),
            COMPRESSED | COMPRESSED_ALIGNED => {
                let packed = if type_ == COMPRESSED {
                    Some(fields.0)
                } else {
                    fields.u64().and_then(|size| fields.take(size))
                };
                queue.unpack(&mut decoder, packed.ok_or_else(short)?, &mut unpacked)?;
                Some(0)
            }
            _ => {
                queue.add(type_, misc, body)?;
                continue;
            }
        };
        let attached = attached.ok_or_else(short)?;
        if io::copy(&mut (&mut file).take(attached), &mut io::sink())? < attached {
            return Err(Fault::Cut("a record"));
        }
    }
    if unpacked.is_empty() { queue.release(u64::MAX) } else { Err(Fault::Cut("a compressed record")) }
}

pub fn short() -> Fault {
    Fault::damaged("a record is shorter than its fields")
}

struct Queue<'a, Take> {
    header: &'a mut Header,
    take: Take,
    waiting: BinaryHeap<Reverse<Record>>,
    /// The bodies of records that are done with.
    spare: Vec<Vec<u8>>,
    /// Of all that wait.
    size: usize,
    serial: u64,
    latest: u64,
    /// The latest time before this round.
    settled: u64,
}

impl<Take: FnMut(&Header, &Record) -> Result<(), Fault>> Queue<'_, Take> {
    fn read(&mut self, file: &mut impl Read) -> Result<(u32, u16, Vec<u8>), Fault> {
        let mut fill = |bytes: &mut [u8]| match file.read_exact(bytes) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Err(Fault::Cut("a record")),
            result => Ok(result?),
        };
        let (mut head, mut body) = ([0; 8], self.spare.pop().unwrap_or_default());
        fill(&mut head)?;
        let (type_ @ 1..TYPE_LIMIT, misc, size @ 8..) = record_header(head) else {
            return Err(Fault::damaged("a record has an impossible type or size"));
        };
        body.resize(usize::from(size) - 8, 0);
        fill(&mut body)?;
        Ok((type_, misc, body))
    }

    /// All compressed records are one stream, and a record in it may straddle two. `unpacked` keeps its start.
    fn unpack(
        &mut self,
        decoder: &mut Decoder,
        mut packed: &[u8],
        unpacked: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        const STEP: usize = 128 << 10;
        loop {
            let kept = unpacked.len();
            unpacked.resize(kept + STEP, 0);
            let status = decoder.run_on_buffers(packed, &mut unpacked[kept..]).map_err(Fault::damaged)?;
            unpacked.truncate(kept + status.bytes_written);
            packed = &packed[status.bytes_read..];
            let mut rest = &unpacked[..];
            while rest.first_chunk().is_some_and(|head| usize::from(record_header(*head).2) <= rest.len()) {
                let (type_, misc, body) = self.read(&mut rest)?;
                self.add(type_, misc, body)?;
            }
            unpacked.drain(..unpacked.len() - rest.len());
            if packed.is_empty() && status.bytes_written < STEP {
                return Ok(());
            }
        }
    }

    fn add(&mut self, type_: u32, misc: u16, body: Vec<u8>) -> Result<(), Fault> {
        let mut fields = Bytes(&body);
        match type_ {
            ..ATTR => return self.enqueue(type_, misc, body),
            ATTR => {
                let size = fields.u64().ok_or_else(short)? >> 32;
                let (attributes, ids) = body.split_at_checked(size as usize).ok_or_else(short)?;
                self.header.add_event(attributes, ids)?;
            }
            FEATURE => {
                fields.u64().and_then(|feature| self.header.add_feature(feature, fields)).ok_or_else(short)?
            }
            BUILD_ID => self.header.add_build_id(misc, fields).ok_or_else(short)?,
            FINISHED_ROUND => {
                let settled = std::mem::replace(&mut self.settled, self.latest);
                self.release(settled)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn enqueue(&mut self, type_: u32, misc: u16, body: Vec<u8>) -> Result<(), Fault> {
        let events = &self.header.attributes;
        let first = events.first().ok_or_else(|| Fault::damaged("it declares no event"))?;
        // perf keeps the id in one place for all events. Records that it makes up itself have none.
        let event = match first.id_of(type_, &body).filter(|&id| id != 0 && events.len() > 1) {
            Some(id) if let Some(&event) = self.header.ids.get(&id) => event,
            Some(_) if type_ == SAMPLE => {
                return Err(Fault::damaged("a sample is of an event that is not declared"));
            }
            _ => 0,
        };
        let time = events[event].time_of(type_, &body).filter(|&time| time != u64::MAX).unwrap_or(0);
        (self.serial, self.latest) = (self.serial + 1, self.latest.max(time));
        self.size += size_of::<Record>() + body.capacity();
        self.waiting.push(Reverse(Record { time, serial: self.serial, type_, misc, event, body }));
        while self.size > WAITING_LIMIT {
            self.release_one()?;
        }
        Ok(())
    }

    fn release(&mut self, until: u64) -> Result<(), Fault> {
        while self.waiting.peek().is_some_and(|Reverse(record)| record.time <= until) {
            self.release_one()?;
        }
        Ok(())
    }

    fn release_one(&mut self) -> Result<(), Fault> {
        let Some(Reverse(record)) = self.waiting.pop() else { return Ok(()) };
        (self.take)(self.header, &record)?;
        self.size -= size_of::<Record>() + record.body.capacity();
        self.spare.push(record.body);
        Ok(())
    }
}
