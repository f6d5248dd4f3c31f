//! What a perf.data says of itself: its events, its machine, its command and its binaries' build ids.
//!
//! A file has all this in sections, and a pipe in records.

use std::io::{Read, Seek, SeekFrom};

use foldhash::HashMap;

use crate::import::bytes::Bytes;
use crate::import::{Fault, METRIC_LIMIT};

#[derive(Default)]
pub struct Header {
    pub attributes: Vec<Attributes>,
    /// The index in `attributes` for each id that records carry.
    pub ids: HashMap<u64, usize>,
    /// By path.
    pub build_ids: HashMap<String, Vec<u8>>,
    pub host: String,
    pub release: String,
    pub architecture: String,
    /// perf's own.
    pub command: Vec<String>,
}

/// The parts of `perf_event_attr` that say what an event counts and how its records are laid out.
#[derive(Default)]
pub struct Attributes {
    pub name: String,
    pub type_: u32,
    pub config: u64,
    /// Of each sample that does not state its own.
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub has_sample_id_all: bool,
    pub branch_sample_type: u64,
    pub user_registers: u64,
}

const PIPE_HEADER_SIZE: u64 = 16;
const BUILD_ID: u64 = 2;
const HOSTNAME: u64 = 3;
const OSRELEASE: u64 = 4;
const ARCH: u64 = 6;
const CMDLINE: u64 = 11;
const EVENT_DESC: u64 = 12;
const DIR_FORMAT: u64 = 24;
/// The most bytes in a section that is read whole.
const SECTION_LIMIT: u64 = 64 << 20;

impl Header {
    /// Leaves `file` at its first record, and gives how many bytes the records take.
    pub fn read(file: &mut (impl Read + Seek)) -> Result<(Self, u64), Fault> {
        let length = file.seek(SeekFrom::End(0))?;
        let mut section = |[offset, size]: [u64; 2], what| {
            if offset.saturating_add(size) > length {
                return Err(Fault::Cut(what));
            } else if size > SECTION_LIMIT {
                return Err(Fault::Limit((SECTION_LIMIT >> 20) as usize, "MiB in a section of its header"));
            }
            let mut bytes = vec![0; size as usize];
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut bytes)?;
            Ok(bytes)
        };
        let start = section([0, PIPE_HEADER_SIZE], "its header")?;
        if !start.starts_with(b"PERFILE2") {
            return Err(Fault::Unsupported("it is from a big-endian machine, and those are not read"));
        } else if words(&start)[1] == PIPE_HEADER_SIZE {
            return Ok((Self::default(), length - PIPE_HEADER_SIZE));
        }

        let fixed = words(&section([0, 104], "its header")?);
        let (mut header, entry_size, data) = (Self::default(), fixed[2] as usize, [fixed[5], fixed[6]]);
        if data[1] == 0 {
            return Err(Fault::Cut("its records: `perf record` is still running, or was killed"));
        }
        section([data[0].saturating_add(data[1]), 0], "its records")?;
        for entry in section([fixed[3], fixed[4]], "its list of events")?.chunks(entry_size.max(1)) {
            let (attributes, ids) = entry.split_last_chunk::<16>().ok_or_else(damaged)?;
            let ids = section([words(ids)[0], words(ids)[1]], "its list of events")?;
            header.add_event(attributes, &ids)?;
        }
        let features = (0..256_u64).filter(|bit| fixed[9 + *bit as usize / 64] >> (bit % 64) & 1 == 1);
        for (index, feature) in (0..).zip(features) {
            const WHAT: &str = "the sections after its records";
            let place = words(&section([data[0] + data[1] + 16 * index, 16], WHAT)?);
            section([place[0].saturating_add(place[1]), 0], WHAT)?;
            if feature == DIR_FORMAT {
                return Err(Fault::Unsupported("it is one part of a folder from `perf record --threads`"));
            } else if [BUILD_ID, HOSTNAME, OSRELEASE, ARCH, CMDLINE, EVENT_DESC].contains(&feature) {
                header
                    .add_feature(feature, Bytes(&section([place[0], place[1]], WHAT)?))
                    .ok_or_else(damaged)?;
            }
        }
        file.seek(SeekFrom::Start(data[0]))?;
        Ok((header, data[1]))
    }

    pub fn add_event(&mut self, attributes: &[u8], ids: &[u8]) -> Result<(), Fault> {
        if self.attributes.len() == METRIC_LIMIT * 16 {
            return Err(Fault::Limit(self.attributes.len(), "events"));
        }
        // Older versions end early, and mean zero by it.
        let stated = words(attributes);
        let word = |index: usize| stated.get(index).copied().unwrap_or(0);
        self.ids.extend(words(ids).into_iter().map(|id| (id, self.attributes.len())));
        let is_frequency = word(5) >> 10 & 1 == 1;
        self.attributes.push(Attributes {
            name: String::new(),
            type_: word(0) as u32,
            config: word(1),
            period: if is_frequency { 1 } else { word(2) },
            sample_type: word(3),
            read_format: word(4),
            has_sample_id_all: word(5) >> 18 & 1 == 1,
            branch_sample_type: word(9),
            user_registers: word(10),
        });
        Ok(())
    }

    pub fn add_feature(&mut self, feature: u64, mut bytes: Bytes) -> Option<()> {
        match feature {
            HOSTNAME => self.host = text(&mut bytes)?,
            OSRELEASE => self.release = text(&mut bytes)?,
            ARCH => self.architecture = text(&mut bytes)?,
            CMDLINE => self.command = (0..bytes.u32()?).map(|_| text(&mut bytes)).collect::<Option<_>>()?,
            EVENT_DESC => {
                let (count, size) = (bytes.u32()?, bytes.u32()?);
                for event in self.attributes.iter_mut().take(count as usize) {
                    let ids = bytes.take(size.into()).and_then(|_| bytes.u32())?;
                    event.name = text(&mut bytes)?;
                    bytes.take(8 * u64::from(ids))?;
                }
            }
            BUILD_ID => {
                while !bytes.0.is_empty() {
                    let (_, misc, size) = record_header(bytes.array()?);
                    self.add_build_id(misc, Bytes(bytes.take(size.checked_sub(8)?.into())?))?;
                }
            }
            _ => {}
        }
        Some(())
    }

    pub fn add_build_id(&mut self, misc: u16, mut body: Bytes) -> Option<()> {
        let (_pid, id) = (body.u32()?, body.array::<24>()?);
        let size = if misc >> 15 == 1 { id[20].min(20) } else { 20 };
        self.build_ids.insert(body.text(), id[..size.into()].to_vec());
        Some(())
    }

    /// The command that perf ran, as far as its own command line tells.
    pub fn target(&self) -> &[String] {
        self.command
            .iter()
            .position(|word| word == "--")
            .map_or(&self.command, |dashes| &self.command[dashes + 1..])
    }

    /// Without modifiers such as `:u`, unless only those tell two events apart.
    pub fn metric_name(&self, event: usize) -> String {
        let Attributes { name, type_, config, .. } = &self.attributes[event];
        let mut others = self.attributes.iter().filter(|other| other.name != *name);
        match name.as_str() {
            "" => self.attributes[event]
                .usual_name()
                .map_or_else(|| format!("event-{type_}-{config:#x}"), String::from),
            _ if others.any(|other| unmodified(&other.name) == unmodified(name)) => name.clone(),
            _ => unmodified(name).to_owned(),
        }
    }
}

impl Attributes {
    pub fn is_time(&self) -> bool {
        matches!(self.usual_name(), Some("cpu-clock" | "task-clock"))
    }

    /// Whether it is there only for the records of mappings and threads.
    pub fn is_dummy(&self) -> bool {
        (self.type_, self.config) == (1, 9)
    }

    fn usual_name(&self) -> Option<&'static str> {
        let names: &[_] = match self.type_ {
            0 => &["cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"],
            1 => &["cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations"],
            _ => &[],
        };
        names.get(self.config as usize).copied()
    }
}

/// A record's type, its `misc` field, and its size with this header.
pub fn record_header(bytes: [u8; 8]) -> (u32, u16, u16) {
    let word = u64::from_le_bytes(bytes);
    (word as u32, (word >> 32) as u16, (word >> 48) as u16)
}

fn unmodified(name: &str) -> &str {
    match name.rsplit_once(':') {
        Some((bare, modifiers)) if modifiers.chars().all(|letter| "ukhIGHpPSDWeb".contains(letter)) => bare,
        _ => name,
    }
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

fn text(bytes: &mut Bytes) -> Option<String> {
    let size = bytes.u32()?;
    Some(Bytes(bytes.take(size.into())?).text())
}

fn damaged() -> Fault {
    Fault::damaged("a section of its header cannot be decoded")
}
