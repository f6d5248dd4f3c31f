//! Puts the agent where the target's dynamic linker can load it, and no other user can change it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use crate::system::shared;

pub struct Agent {
    pub path: PathBuf,
    /// Holds the library where there is no folder for it.
    _memory: Option<File>,
}

impl Agent {
    /// A file is preferred, because a program that starts just as the recorder dies can still load it.
    pub fn unpack(library: &[u8]) -> io::Result<Self> {
        let name = format!("agent-{:08x}-{}.so", crc32fast::hash(library), library.len());
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let mut folders =
            [variable("XDG_RUNTIME_DIR"), cache].into_iter().flatten().map(|folder| folder.join("dlight"));
        if let Some(path) = folders.find_map(|folder| place(&folder, &name, library)) {
            return Ok(Self { path, _memory: None });
        }
        let (mut memory, path) = shared::memory_file(c"dlight-agent")?;
        memory.write_all(library)?;
        Ok(Self { path, _memory: Some(memory) })
    }
}

fn place(folder: &Path, name: &str, library: &[u8]) -> Option<PathBuf> {
    let user = geteuid().as_raw();
    // Whoever can write to a folder on the way could swap what is below it.
    let is_safe = |folder: &Path| {
        folder.metadata().map_or(true, |it| {
            [0, user].contains(&it.uid()) && (it.mode() & 0o002 == 0 || it.mode() & libc::S_ISVTX != 0)
        })
    };
    (folder.is_absolute() && folder.ancestors().all(is_safe)).then_some(())?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
    let folder = folder.canonicalize().ok()?;
    let path = folder.join(name);
    let is_private = folder.metadata().is_ok_and(|it| it.uid() == user && it.mode() & 0o022 == 0);
    // `LD_PRELOAD` has no way to quote these.
    let is_plain = path.as_os_str().len() < 1000
        && !path.as_os_str().as_bytes().iter().any(|byte| b": $".contains(byte));
    let may_run = !statvfs(&folder).ok()?.flags().contains(FsFlags::ST_NOEXEC);
    (is_private && is_plain && may_run && folder.ancestors().all(is_safe)).then_some(())?;
    if !path.metadata().is_ok_and(|file| file.len() == library.len() as u64 && file.uid() == user) {
        let draft = crate::Draft(folder.join(format!(".{:016x}.tmp", fastrand::u64(..))));
        fs::write(&draft.0, library).and_then(|()| fs::rename(&draft.0, &path)).ok()?;
    }
    Some(path)
}

#[test]
fn the_agent_goes_only_into_a_private_folder_with_a_plain_name() {
    use std::os::unix::fs::PermissionsExt;
    let home = tempfile::tempdir().unwrap();
    let placed = |folder: &str| place(&home.path().join(folder), "agent.so", b"library");
    assert_eq!(fs::read(placed("cache/dlight").unwrap()).unwrap(), b"library");
    assert_eq!(placed("my cache/dlight"), None);
    fs::set_permissions(home.path().join("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(placed("cache/dlight"), None);
}
