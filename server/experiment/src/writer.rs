//! Appends chunks to an experiment file, and holds its lock to show that it is still growing.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::Record;
use crate::chunk::{CHUNK_LIMIT, FORMAT_VERSION, Head, MAGIC};

pub struct Writer {
    file: File,
    path: PathBuf,
    compressor: zstd::bulk::Compressor<'static>,
    plain: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot write {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0} exists and is not an experiment; choose another output")]
    Foreign(PathBuf),
    #[error("{0} is being recorded; choose another output")]
    Busy(PathBuf),
}

/// Records are split over chunks of about this size.
const CHUNK_GOAL: usize = 4 << 20;

impl Writer {
    /// Starts an experiment that only its owner can read, where there is no file yet.
    pub fn create(path: &Path) -> Result<Self, WriteError> {
        let start = || {
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut file = options.write(true).create_new(true).open(path)?;
            // Some network file systems have no locks; readers there see a recording as cut short.
            let _ = file.lock();
            file.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat())?;
            Ok(Self {
                file,
                path: path.to_owned(),
                compressor: zstd::bulk::Compressor::new(1)?,
                plain: vec![],
            })
        };
        start().map_err(|cause| WriteError::Io { path: path.to_owned(), cause })
    }

    /// Whether `path` is free, an empty file or a finished experiment: all that may be replaced.
    pub fn check_replaceable(path: &Path) -> Result<(), WriteError> {
        let failed = |cause| WriteError::Io { path: path.to_owned(), cause };
        match fs::metadata(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(cause) => return Err(failed(cause)),
            Ok(metadata) if !metadata.is_file() => return Err(WriteError::Foreign(path.to_owned())),
            Ok(_) => {}
        }
        let file = File::open(path).map_err(failed)?;
        let mut start = vec![];
        (&file).take(MAGIC.len() as u64).read_to_end(&mut start).map_err(failed)?;
        if !start.is_empty() && start != MAGIC {
            return Err(WriteError::Foreign(path.to_owned()));
        }
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Err(WriteError::Busy(path.to_owned())),
            _ => Ok(()),
        }
    }

    /// Moves the file, replacing what is at `path`.
    pub fn rename(&mut self, path: &Path) -> Result<(), WriteError> {
        fs::rename(&self.path, path).map_err(|cause| WriteError::Io { path: path.to_owned(), cause })?;
        self.path = path.to_owned();
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// After an error the file ends in a partial chunk, and nothing more should be written.
    pub fn write(&mut self, records: &[Record]) -> Result<(), WriteError> {
        self.append(records).map_err(|cause| WriteError::Io { path: self.path.clone(), cause })
    }

    fn append(&mut self, records: &[Record]) -> io::Result<()> {
        for (index, record) in records.iter().enumerate() {
            postcard::serialize_with_flavor(record, Sink(&mut self.plain)).map_err(io::Error::other)?;
            if self.plain.len() > CHUNK_LIMIT {
                return Err(io::Error::other("a record is larger than a chunk"));
            }
            if self.plain.len() >= CHUNK_GOAL || index + 1 == records.len() {
                let stored = self.compressor.compress(&self.plain)?;
                let checksum = crc32fast::hash(&stored);
                let head = Head { stored: stored.len() as u32, expanded: self.plain.len() as u32, checksum };
                self.plain.clear();
                self.file.write_all(&[head.to_bytes(), stored].concat())?;
            }
        }
        Ok(())
    }
}

/// Nearly all that postcard writes is integers of a byte or two, for which a call of `memcpy` is slow.
struct Sink<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Sink<'_> {
    type Output = ();

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [only] => self.0.push(only),
            [first, second] => self.0.extend([first, second]),
            [first, second, third] => self.0.extend([first, second, third]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
