//! Reads perf.data, from a file or a pipe, and unwinds and resolves its samples as a recording's are.

mod header;
mod records;
mod sample;
mod tasks;

use std::io::{BufReader, Read, Seek};

use dlight_experiment::{Event, KindId, Run, StackId, ThreadId, Time, Unit};
use dlight_ingest::{Ingest, Sources, Top};
use foldhash::HashMap;

use super::bytes::Bytes;
use super::draft::{self, SAMPLES};
use super::{Fault, Origin, TIME_LIMIT};
use header::Header;
use records::{Record, short};
use sample::{SAMPLE, Sample};
use tasks::{Mapping, Tasks};

const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const MMAP2: u32 = 10;
const LOST_SAMPLES: u32 = 13;

const MISC_MODE: u16 = 7;
const MISC_KERNEL: u16 = 1;
const MISC_USER: u16 = 2;
/// In a mapping it says that there is no code, and in a name that a program has started.
const MISC_DATA_OR_EXEC: u16 = 1 << 13;
const MISC_BUILD_ID: u16 = 1 << 14;

/// The entries of a call chain from this up say whose frames follow.
const CONTEXTS: u64 = -4095_i64 as u64;
const CONTEXT_USER: u64 = -512_i64 as u64;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"PERFILE2") || head.starts_with(b"2ELIFREP")
}

pub fn read(mut file: impl Read + Seek, origin: &Origin) -> Result<Vec<dlight_experiment::Record>, Fault> {
    let (mut header, size) = Header::read(&mut file)?;
    let sources = Sources {
        roots: origin.search.roots.clone(),
        maps: origin.search.maps.clone(),
        archive: true,
        ..Sources::default()
    };
    let mut session = Session {
        ingest: Ingest::new(&[], sources),
        origin,
        tasks: Tasks::default(),
        kinds: HashMap::default(),
        counts: HashMap::default(),
        kernel: Kernel::Unknown,
        start: None,
        latest: 0,
        lost: [0; 2],
        chains: Default::default(),
    };
    let data = BufReader::with_capacity(128 << 10, file).take(size);
    records::for_each(data, &mut header, |header, record| session.take(header, record).ok_or_else(short))?;
    if header.attributes.is_empty() {
        return Err(Fault::Cut("its header, before any event is declared"));
    }
    Ok(session.finish(&header))
}

struct Session<'a> {
    ingest: Ingest,
    origin: &'a Origin<'a>,
    tasks: Tasks,
    /// By event.
    kinds: HashMap<usize, KindId>,
    /// The last count that was read of each id.
    counts: HashMap<u64, u64>,
    kernel: Kernel,
    /// The first time in the file.
    start: Option<u64>,
    latest: Time,
    /// Records, and samples. New versions of perf count one loss as both.
    lost: [u64; 2],
    /// The sample's frames in the kernel and in the program, innermost first.
    chains: [Vec<u64>; 2],
}

/// Whether the running kernel's symbols fit the file's addresses.
#[derive(Clone, Copy)]
enum Kernel {
    Unknown,
    /// Its code began at this address, which is yet to be compared.
    At(u64),
    Same,
}

impl Session<'_> {
    fn take(&mut self, header: &Header, record: &Record) -> Option<()> {
        let start = if record.time == 0 { 0 } else { *self.start.get_or_insert(record.time) };
        let time = record.time.saturating_sub(start).min(TIME_LIMIT);
        self.latest = self.latest.max(time);
        let (mut body, ingest) = (Bytes(&record.body), &mut self.ingest);
        match record.type_ {
            SAMPLE => self.sample(header, record, time)?,
            MMAP | MMAP2 => self.map(header, record)?,
            COMM => {
                let ids = [body.u32()?, body.u32()?];
                self.tasks.name(ingest, ids, body.text(), record.misc & MISC_DATA_OR_EXEC != 0, time);
            }
            FORK => self.tasks.fork([body.u32()?, body.u32()?, body.u32()?, body.u32()?], time),
            EXIT => self.tasks.end(ingest, body.u64().and_then(|_| body.u32())?, time),
            LOST => self.lost[0] = self.lost[0].saturating_add(body.u64().and_then(|_| body.u64())?),
            LOST_SAMPLES => self.lost[1] = self.lost[1].saturating_add(body.u64()?),
            _ => {}
        }
        Some(())
    }

    fn map(&mut self, header: &Header, record: &Record) -> Option<()> {
        let mut body = Bytes(&record.body);
        let (pid, start, size, offset) = (body.u64()? as u32, body.u64()?, body.u64()?, body.u64()?);
        let (mut build_id, mut inode) = (vec![], 0);
        if record.type_ == MMAP2 {
            let identity = body.array::<32>()?;
            match record.misc & MISC_BUILD_ID {
                0 => inode = Bytes(&identity[8..]).u64()?,
                _ => build_id = identity[4..24].get(..identity[0].into())?.to_vec(),
            }
        }
        let path = body.text();
        if path.starts_with("[kernel.kallsyms]") && tasks::is_this_kernel(header) {
            self.kernel = Kernel::At(offset);
        } else if record.misc & MISC_MODE == MISC_USER && record.misc & MISC_DATA_OR_EXEC == 0 {
            let (extent, offset) = (start..start.saturating_add(size), offset.min(u64::MAX - size));
            let mapping = Mapping { pid, extent, offset, path, build_id, inode };
            self.tasks.map(&mut self.ingest, header, mapping, self.origin.written);
        }
        Some(())
    }

    fn sample(&mut self, header: &Header, record: &Record, time: Time) -> Option<()> {
        let sample = header.attributes[record.event].sample(&record.body)?;
        let (thread, stack) = self.stack(header, record, &sample);
        let event = Event { time, thread, stack, ..Event::default() };
        if sample.counts.is_empty() {
            self.emit(header, record.event, sample.period, event);
        }
        // A group's leader samples for all its members.
        for &(id, count) in &sample.counts {
            let period = count.saturating_sub(self.counts.insert(id, count).unwrap_or(0));
            if let Some(&member) = header.ids.get(&id).filter(|_| period > 0) {
                self.emit(header, member, period, event);
            }
        }
        self.ingest.keep_up().ok()
    }

    fn emit(&mut self, header: &Header, index: usize, period: u64, event: Event) {
        self.declare(header);
        let kind = *self.kinds.entry(index).or_insert_with(|| declare(&mut self.ingest, header, index));
        self.ingest.builder.event(kind, Event { values: &[period as i64, 1], ..event });
    }

    /// Gives the events their kinds in the order that the user named them, so that the first is the default.
    fn declare(&mut self, header: &Header) {
        if self.kinds.is_empty() {
            let counting = header.attributes.iter().enumerate().filter(|(_, event)| !event.is_dummy());
            self.kinds.extend(counting.map(|(index, _)| (index, declare(&mut self.ingest, header, index))));
        }
    }

    fn stack(&mut self, header: &Header, record: &Record, sample: &Sample) -> (ThreadId, StackId) {
        let ingest = &mut self.ingest;
        let is_users = matches!(record.misc & MISC_MODE, 0 | MISC_USER);
        let mut side = usize::from(is_users);
        self.chains.iter_mut().for_each(Vec::clear);
        for address in sample.chain.iter().map(|word| u64::from_le_bytes(*word)) {
            match address {
                CONTEXTS.. => side = usize::from(address == CONTEXT_USER),
                _ => self.chains[side].push(address),
            }
        }
        if self.chains[usize::from(is_users)].is_empty() {
            self.chains[usize::from(is_users)].push(sample.ip);
        }

        let [kernel, user] = &self.chains;
        let (thread, space, walker) = self.tasks.running(ingest, sample.pid, sample.tid);
        let is_x86 = matches!(header.architecture.as_str(), "" | "x86_64");
        let stack = match header.attributes[record.event]
            .cursor(sample)
            .filter(|_| is_x86 && !sample.stack.is_empty())
        {
            Some(start) => {
                let mut memory =
                    |address: u64| Bytes(sample.stack.get(address.wrapping_sub(start.sp) as usize..)?).u64();
                space.walk_copy(ingest, walker, (&start, user), &mut memory)
            }
            None => {
                // Code without frame pointers leaves words in the chain that lead nowhere.
                let depth = user.iter().rposition(|&address| space.holds(address)).map_or(1, |last| last + 1);
                let mut top = Top::default();
                for (depth, address) in user.iter().enumerate().take(depth).rev() {
                    top = space.push(ingest, top, address.wrapping_sub(u64::from(depth > 0)));
                }
                top.stack
            }
        };
        if kernel.is_empty() {
            return (thread, stack);
        }
        if let Kernel::At(start) = self.kernel {
            // The kernel lies elsewhere after each boot.
            let is_first_symbol = ingest.kernel_object(start) != ingest.kernel_object(0)
                && ingest.kernel_object(start.wrapping_sub(1)) == ingest.kernel_object(0);
            self.kernel = if is_first_symbol { Kernel::Same } else { Kernel::Unknown };
        }
        match self.kernel {
            Kernel::Same if record.misc & MISC_MODE == MISC_KERNEL => {
                (thread, ingest.push_kernel(stack, kernel))
            }
            _ => {
                let location = ingest.builder.named_location(KERNEL);
                (thread, ingest.builder.stack(stack, location))
            }
        }
    }

    fn finish(mut self, header: &Header) -> Vec<dlight_experiment::Record> {
        self.declare(header);
        let missing = self.tasks.missing(&self.ingest);
        if let Some(first) = missing.first() {
            let others =
                if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
            self.ingest.warn(format!(
                "the recorded build of {first}{others} is not on this machine, so its functions have no names; \
                 bring it here with `perf archive`"
            ));
        }
        let mut run = Run { host: header.host.clone(), ..self.origin.run() };
        run.started = run.started.saturating_sub(self.latest);
        if !header.target().is_empty() {
            run.command = header.target().to_vec();
        }
        let lost = dlight_experiment::Record::Lost(self.ingest.run, self.lost[0].max(self.lost[1]));
        self.ingest.builder.note(lost);
        // The run is known last, and has to come first.
        let mut records = self.ingest.into_records(draft::end(self.latest));
        records.insert(0, dlight_experiment::Record::Run(run));
        records
    }
}

/// Stands for all frames of a kernel whose symbols are not at hand.
const KERNEL: &str = "<kernel>";

fn declare(ingest: &mut Ingest, header: &Header, event: usize) -> KindId {
    let name = header.metric_name(event);
    let unit = if header.attributes[event].is_time() { Unit::Ns } else { Unit::Count };
    ingest.builder.kind(draft::kind(&name, &[(&name, unit), SAMPLES], &[]))
}
