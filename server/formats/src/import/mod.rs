//! Tells a profile's format from its content, and hands it to that format's reader.

mod bytes;
mod callgrind;
mod collapsed;
mod cpuprofile;
mod draft;
mod jfr;
mod perf;
mod pprof;
mod sources;

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dlight_experiment::{Experiment, Record, Run};
use flate2::read::MultiGzDecoder;

use crate::Format;
pub use callgrind::callgrind_counts;
use draft::Draft;

/// Where the sources that a profile names may be.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The folders of the user's code, absolute and with symbolic links resolved.
    pub roots: Vec<PathBuf>,
    /// From a folder as the profile names it to where it is now.
    pub maps: Vec<(PathBuf, PathBuf)>,
}

/// An experiment that is in no file yet.
pub struct Imported {
    /// The name of the format that it came in.
    pub format: &'static str,
    pub records: Vec<Record>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0} is empty")]
    Empty(PathBuf),
    #[error(
        "{0} is not a dlight experiment, nor a profile in a known format \
         (perf.data, pprof, Callgrind, collapsed stacks, JFR, .cpuprofile)"
    )]
    Unknown(PathBuf),
    #[error("cannot read {path} as {format}: {cause}")]
    Unreadable { path: PathBuf, format: &'static str, cause: String },
}

/// Reads a profile in any of the known formats, gzipped or not.
pub fn import(path: &Path, search: &Search) -> Result<Imported, ImportError> {
    let failed = |cause| ImportError::Io { path: path.to_owned(), cause };
    let mut file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if !metadata.is_file() {
        return import_stream(file, path, search);
    }
    let origin = Origin { path, search, written: metadata.modified().map_err(failed)? };
    let head = head_of(&mut file).map_err(failed)?;
    if Known::of(&head) == Some(Known::Perf) {
        // The one format whose files outgrow memory.
        file.rewind().map_err(failed)?;
        return origin.judge(Known::Perf, perf::read(file, &origin));
    }
    origin.unpack(&head, file, metadata.len())
}

/// As [`import`], for what can be read only once. `name` is for messages.
pub fn import_stream(mut stream: impl Read, name: &Path, search: &Search) -> Result<Imported, ImportError> {
    let head = head_of(&mut stream).map_err(|cause| ImportError::Io { path: name.to_owned(), cause })?;
    Origin { path: name, search, written: SystemTime::now() }.unpack(&head, stream, 0)
}

impl Imported {
    pub fn into_experiment(self, path: &Path) -> Result<Experiment, ImportError> {
        let mut experiment = Experiment::default();
        match self.records.into_iter().try_for_each(|record| experiment.apply(record)) {
            Ok(()) => Ok(experiment),
            Err(cause) => Err(unreadable(path, self.format, cause)),
        }
    }
}

/// The export format that the file is in, if it is one that can be imported too.
pub(crate) fn export_format_of(mut file: File) -> io::Result<Option<Format>> {
    let mut head = head_of(&mut file)?;
    if head.starts_with(GZIP) {
        file.rewind()?;
        head = head_of(&mut MultiGzDecoder::new(file))?;
    }
    Ok(match Known::of(&head) {
        Some(Known::Pprof) => Some(Format::Pprof),
        Some(Known::Callgrind) => Some(Format::Callgrind),
        Some(Known::Collapsed) if collapsed::is_throughout(&decode(&head)) => Some(Format::Collapsed),
        _ => None,
    })
}

const GZIP: &[u8] = b"\x1f\x8b";
/// The format is told from this much of a file.
const HEAD_SIZE: u64 = 256 << 10;
const METRIC_LIMIT: usize = 64;
/// Times are cut to this, which is decades.
const TIME_LIMIT: u64 = 1 << 60;

/// What is wrong with a file of a known format.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("it is cut off in {0}")]
    Cut(&'static str),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("line {0}: {1}")]
    Line(usize, String),
    #[error("it has more than {0} {1}, which is the limit")]
    Limit(usize, &'static str),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Fault {
    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Known {
    Perf,
    Pprof,
    Callgrind,
    Collapsed,
    Jfr,
    CpuProfile,
}

impl Known {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            _ if perf::recognises(head) => Some(Self::Perf),
            _ if head.starts_with(jfr::MAGIC) => Some(Self::Jfr),
            _ => match decode(head) {
                text if text.bytes().any(|byte| byte < b'\t') => {
                    pprof::recognises(head).then_some(Self::Pprof)
                }
                text if cpuprofile::recognises(&text) => Some(Self::CpuProfile),
                text if callgrind::recognises(&text) => Some(Self::Callgrind),
                text => collapsed::recognises(&text).then_some(Self::Collapsed),
            },
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Perf => "perf.data",
            Self::Pprof => "pprof",
            Self::Callgrind => "Callgrind",
            Self::Collapsed => "collapsed stacks",
            Self::Jfr => "JFR",
            Self::CpuProfile => ".cpuprofile",
        }
    }

    /// The most that is held in memory. pprof is dense, and grows most when it is decoded.
    fn megabytes(self) -> usize {
        if self == Self::Pprof { 256 } else { 1024 }
    }
}

/// The file that is being imported.
struct Origin<'a> {
    path: &'a Path,
    search: &'a Search,
    written: SystemTime,
}

impl Origin<'_> {
    /// `size` is 0 if it is not known.
    fn unpack(&self, head: &[u8], rest: impl Read, size: u64) -> Result<Imported, ImportError> {
        if !head.starts_with(GZIP) {
            return self.parse(head, rest, size, |cause| ImportError::Io { path: self.path.into(), cause });
        }
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::UnexpectedEof => unreadable(self.path, "gzip", Fault::Cut("its compressed data")),
            _ => unreadable(self.path, "gzip", Fault::damaged(cause)),
        };
        let mut plain = MultiGzDecoder::new(head.chain(rest));
        self.parse(&head_of(&mut plain).map_err(failed)?, plain, 0, failed)
    }

    fn parse(
        &self,
        head: &[u8],
        rest: impl Read,
        size: u64,
        failed: impl Fn(io::Error) -> ImportError,
    ) -> Result<Imported, ImportError> {
        let nameless = if head.is_empty() { ImportError::Empty } else { ImportError::Unknown };
        let known = Known::of(head).ok_or_else(|| nameless(self.path.to_owned()))?;
        let (limit, mut bytes) = ((known.megabytes() as u64) << 20, head.to_vec());
        if size <= limit {
            rest.take(limit + 1 - head.len() as u64).read_to_end(&mut bytes).map_err(failed)?;
        }
        let drafted = |read: &dyn Fn(&mut Draft) -> Result<(), Fault>| {
            let mut draft = Draft::new(self.run());
            read(&mut draft).map(|()| draft.finish(self))
        };
        let records = match known {
            _ if size.max(bytes.len() as u64) > limit => Err(Fault::Limit(known.megabytes(), "MiB")),
            Known::Perf => perf::read(Cursor::new(&bytes), self),
            Known::Pprof => drafted(&|draft| pprof::read(&bytes, draft)),
            Known::Jfr => drafted(&|draft| jfr::read(&bytes, draft)),
            Known::Callgrind => drafted(&|draft| callgrind::read(&decode(&bytes), draft)),
            Known::Collapsed => drafted(&|draft| collapsed::read(&decode(&bytes), draft)),
            Known::CpuProfile => drafted(&|draft| cpuprofile::read(&decode(&bytes), draft)),
        };
        self.judge(known, records)
    }

    fn judge(&self, known: Known, records: Result<Vec<Record>, Fault>) -> Result<Imported, ImportError> {
        let format = known.name();
        records
            .map(|records| Imported { format, records })
            .map_err(|fault| unreadable(self.path, format, fault))
    }

    /// What can be said of the run before the file is read.
    fn run(&self) -> Run {
        let since_epoch = self.written.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Run {
            command: vec![self.path.file_name().unwrap_or_default().to_string_lossy().into()],
            started: since_epoch.as_nanos() as u64,
            roots: self.search.roots.iter().map(|root| root.to_string_lossy().into()).collect(),
            ..Run::default()
        }
    }
}

fn unreadable(path: &Path, format: &'static str, cause: impl ToString) -> ImportError {
    // The cause may quote the file, and goes to a terminal.
    let cause = dlight_analysis::format::escaped(&cause.to_string(), |_| false).into_owned();
    ImportError::Unreadable { path: path.to_owned(), format, cause }
}

fn head_of(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = vec![];
    stream.take(HEAD_SIZE).read_to_end(&mut head)?;
    Ok(head)
}

fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines that are not blank, trimmed, each with its number.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// Enough of a text to know it by in a message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth_back(60) {
        Some((start, _)) => format!("`…{}`", &text[start..]),
        None => format!("`{text}`"),
    }
}
