//! Reads an experiment file up to its last whole chunk, and on from there as it grows.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::chunk::{FORMAT_VERSION, HEADER_SIZE, Head, MAGIC};
use crate::{Experiment, Record, Run};

pub struct Reader {
    file: File,
    path: PathBuf,
    /// The end of the last whole chunk.
    position: u64,
    /// About how much memory those have taken.
    expanded: u64,
    tail: Tail,
    is_enough: fn(&Experiment) -> bool,
}

/// What follows the chunks that have been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tail {
    /// A recorder is still writing.
    Growing,
    /// Nothing.
    Clean,
    /// Part of a chunk.
    Cut,
    /// A chunk that cannot be used. Later ones build on it, so they are not read.
    Damaged { offset: u64, cause: String },
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0} is not a dlight experiment")]
    Foreign(PathBuf),
    #[error("{0} is cut off before its first data")]
    Truncated(PathBuf),
    #[error("{path} is damaged at its start: {cause}")]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{path} has format version {version}, and this dlight reads up to {FORMAT_VERSION}; upgrade dlight"
    )]
    Newer { path: PathBuf, version: u32 },
}

/// A file may take this many bytes of memory, and this many more for each of its own.
const EXPANSION: (u64, u64) = (256 << 20, 20_000);

impl Reader {
    /// Reads all that the file holds now. The experiment has a run unless the tail is still growing.
    pub fn open(path: &Path) -> Result<(Self, Experiment), ReadError> {
        Self::open_until(path, |_| false)
    }

    /// Reads no more than it must to find the first run.
    pub fn first_run(path: &Path) -> Result<Run, ReadError> {
        let (_, experiment) = Self::open_until(path, |experiment| !experiment.runs.is_empty())?;
        experiment.runs.into_iter().next().map(|state| state.run).ok_or(ReadError::Truncated(path.to_owned()))
    }

    /// Stands for a file in another format, all of which has been read by other means.
    pub fn finished(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path).map_err(|cause| ReadError::Io { path: path.to_owned(), cause })?;
        Ok(Self {
            file,
            path: path.to_owned(),
            position: 0,
            expanded: 0,
            tail: Tail::Clean,
            is_enough: |_| true,
        })
    }

    fn open_until(path: &Path, is_enough: fn(&Experiment) -> bool) -> Result<(Self, Experiment), ReadError> {
        let failed = |cause| ReadError::Io { path: path.to_owned(), cause };
        // Opening a named pipe would wait for its other end.
        if !path.metadata().map_err(failed)?.is_file() {
            return Err(ReadError::Foreign(path.to_owned()));
        }
        let mut file = File::open(path).map_err(failed)?;
        let header = read_up_to(&mut file, HEADER_SIZE).map_err(failed)?;
        let (magic, version) = header.split_at(header.len().min(MAGIC.len()));
        if !MAGIC.starts_with(magic) {
            return Err(ReadError::Foreign(path.to_owned()));
        }
        match version.try_into().map(u32::from_le_bytes) {
            Err(_) => return Err(ReadError::Truncated(path.to_owned())),
            Ok(0) => return Err(ReadError::Foreign(path.to_owned())),
            Ok(version) if version > FORMAT_VERSION => {
                return Err(ReadError::Newer { path: path.to_owned(), version });
            }
            Ok(_) => {}
        }
        let mut reader = Self {
            file,
            path: path.to_owned(),
            position: HEADER_SIZE as u64,
            expanded: 0,
            tail: Tail::Growing,
            is_enough,
        };
        let mut experiment = Experiment::default();
        reader.read_more(&mut experiment)?;
        match reader.tail {
            Tail::Clean | Tail::Cut if experiment.runs.is_empty() => Err(ReadError::Truncated(reader.path)),
            Tail::Damaged { cause, .. } if experiment.runs.is_empty() => {
                Err(ReadError::Damaged { path: reader.path, cause })
            }
            _ => Ok((reader, experiment)),
        }
    }

    /// Applies the chunks written since the last call, and says whether the experiment or the tail changed.
    pub fn read_more(&mut self, experiment: &mut Experiment) -> Result<bool, ReadError> {
        if self.tail != Tail::Growing {
            return Ok(false);
        }
        let before = self.position;
        // Asked first: once the writer has gone, what follows reads all that it wrote.
        let growing = matches!(self.file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let _ = self.file.unlock();
        match self
            .read_chunks(experiment)
            .map_err(|cause| ReadError::Io { path: self.path.clone(), cause })?
        {
            Tail::Clean | Tail::Cut if growing => {}
            tail => self.tail = tail,
        }
        Ok(self.position != before || self.tail != Tail::Growing)
    }

    pub fn tail(&self) -> &Tail {
        &self.tail
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn read_chunks(&mut self, experiment: &mut Experiment) -> io::Result<Tail> {
        self.file.seek(SeekFrom::Start(self.position))?;
        let mut decompressor = zstd::bulk::Decompressor::new()?;
        while !(self.is_enough)(experiment) {
            let offset = self.position;
            let damaged = |cause: &str| Ok(Tail::Damaged { offset, cause: cause.to_owned() });
            let bytes = read_up_to(&mut self.file, Head::SIZE)?;
            let Ok(head) = bytes.as_slice().try_into() else {
                return Ok(if bytes.is_empty() { Tail::Clean } else { Tail::Cut });
            };
            let Some(head) = Head::from_bytes(head) else {
                return damaged("a chunk's head fails its checksum");
            };
            let stored = read_up_to(&mut self.file, head.stored as usize)?;
            if stored.len() < head.stored as usize {
                return Ok(Tail::Cut);
            }
            if crc32fast::hash(&stored) != head.checksum {
                return damaged("a chunk fails its checksum");
            }
            let expanded = decompressor.decompress(&stored, head.expanded as usize);
            let limit = EXPANSION.0 + EXPANSION.1 * (offset + stored.len() as u64);
            let apply = |plain: Vec<u8>| apply_all(&plain, experiment, &mut self.expanded, limit);
            if let Err(cause) = expanded.map_err(Into::into).and_then(apply) {
                return damaged(&cause.to_string());
            }
            self.position += (Head::SIZE + stored.len()) as u64;
        }
        Ok(Tail::Growing)
    }
}

fn apply_all(
    mut plain: &[u8],
    experiment: &mut Experiment,
    expanded: &mut u64,
    limit: u64,
) -> Result<(), Box<dyn std::error::Error>> {
    while !plain.is_empty() {
        let (record, rest): (Record, _) = postcard::take_from_bytes(plain)?;
        *expanded += (size_of::<Record>() + plain.len() - rest.len()) as u64 + 8 * record.values();
        if *expanded > limit {
            return Err(format!("it expands to over {} times its size", EXPANSION.1).into());
        }
        experiment.apply(record)?;
        plain = rest;
    }
    Ok(())
}

fn read_up_to(file: &mut File, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    file.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
