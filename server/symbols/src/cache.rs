//! Decompressed sections, kept between runs in a private folder. Any failure only means a miss.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::mapping::{self, Reader};

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// An entry's time says when it was last used, to within this.
const RENEWAL: Duration = Duration::from_secs(24 * 60 * 60);
/// An entry ends with its length, so that one cut short by a power failure is seen for what it is.
const TRAILER: usize = size_of::<u64>();

impl Cache {
    /// `None` if the folder is another user's, as when `sudo` keeps `HOME`.
    pub fn new(folder: PathBuf, limit: u64) -> Option<Self> {
        let nearest = folder.ancestors().find_map(|folder| folder.metadata().ok())?;
        (nearest.uid() == rustix::process::geteuid().as_raw()).then_some(Self { folder, limit })
    }

    /// What `make` turns the section's `stored` bytes into.
    pub fn get_or_make(
        &self,
        build_id: &[u8],
        section: &str,
        stored: &[u8],
        make: impl FnOnce() -> Option<Reader>,
    ) -> Option<Reader> {
        if build_id.is_empty() {
            return make();
        }
        // Tools such as dwz rewrite sections and keep the build id. A compressed stream ends with a checksum.
        let end = crc32fast::hash(&stored[stored.len().saturating_sub(256)..]);
        let name = format!("{}-{:x}-{end:08x}{section}", hex(build_id), stored.len());
        self.get(&name).or_else(|| make().inspect(|made| _ = self.put(&name, made)))
    }

    fn get(&self, name: &str) -> Option<Reader> {
        let file = File::open(self.folder.join(name)).ok()?;
        if file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > RENEWAL) {
            _ = file.set_modified(SystemTime::now());
        }
        let entry = mapping::map(&file).ok()?;
        let (contents, length) = entry.split_last_chunk::<TRAILER>()?;
        (u64::from_le_bytes(*length) == contents.len() as u64).then(|| entry.range_to(..contents.len()))
    }

    fn put(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let Some(room) = self.limit.checked_sub((contents.len() + TRAILER) as u64) else { return Ok(()) };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.shrink_to(room)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(contents)?;
        file.write_all(&(contents.len() as u64).to_le_bytes())?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }

    /// Removes the entries that were used longest ago.
    fn shrink_to(&self, room: u64) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
            .collect();
        entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut kept = 0;
        for (metadata, path) in entries {
            kept += metadata.len();
            if kept > room {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
