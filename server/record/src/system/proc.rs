//! Reads `/proc`: what a thread is doing, what a process has mapped and open, and who descends from whom.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use dlight_ingest::Proof;

/// One thread's files, kept open while descriptors last, which makes a look eight times cheaper.
pub struct Task {
    folder: String,
    schedstat: Option<File>,
    syscall: Option<File>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Schedstat {
    pub ran: u64,
    pub waited: u64,
    /// How often it has been given a CPU.
    pub slices: u64,
}

/// Where a thread is blocked. `number` is -1 outside a system call.
pub struct Blocked {
    pub number: i64,
    pub arguments: [u64; 6],
    pub sp: u64,
    pub pc: u64,
}

impl Task {
    pub fn new(pid: u32, tid: u32) -> Self {
        Self { folder: format!("/proc/{pid}/task/{tid}"), schedstat: None, syscall: None }
    }

    pub fn schedstat(&mut self) -> Option<Schedstat> {
        let mut buffer = [0; 80];
        let mut numbers =
            read(&mut self.schedstat, &self.folder, "schedstat", &mut buffer).ok()?.split_ascii_whitespace();
        let mut next = || numbers.next()?.parse().ok();
        Some(Schedstat { ran: next()?, waited: next()?, slices: next()? })
    }

    /// `None` if it is running, or ready to.
    pub fn blocked(&mut self) -> io::Result<Option<Blocked>> {
        let mut buffer = [0; 256];
        Ok(parse_syscall(read(&mut self.syscall, &self.folder, "syscall", &mut buffer)?))
    }

    pub fn name(&self) -> Option<String> {
        let name = fs::read(format!("{}/comm", self.folder)).ok()?;
        Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into())
    }

    /// How often it has blocked.
    pub fn switches(&self) -> Option<u64> {
        field(&format!("{}/status", self.folder), "voluntary_ctxt_switches:")
    }

    /// The pid of its process.
    pub fn process(&self) -> Option<u32> {
        field(&format!("{}/status", self.folder), "Tgid:")
    }

    /// Its letter in `ps`; `None` once it is dead.
    pub fn state(&self) -> Option<char> {
        stat(&self.folder).map(|(state, _)| state).filter(|state| !"ZX".contains(*state))
    }
}

pub struct Mapping<'a> {
    pub extent: Range<u64>,
    pub offset: u64,
    pub is_code: bool,
    pub path: &'a Path,
    pub proof: Proof<'a>,
}

pub fn maps(pid: u32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/maps"))
}

pub fn parse_maps(maps: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let ((start, end), access, offset, _, inode) =
            (next()?.split_once('-')?, next()?, next()?, next()?, next()?);
        let path =
            Path::new(std::ffi::OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()));
        let proof = Proof::Inode(inode.parse().ok()?);
        Some(Mapping {
            extent: hex(start)?..hex(end)?,
            offset: hex(offset)?,
            is_code: access.contains('x'),
            path,
            proof,
        })
    })
}

/// A way to a file that the process has mapped, which works across containers and, for its program, deletion.
pub fn file_in(pid: u32, path: &Path, is_program: bool) -> PathBuf {
    let folder = PathBuf::from(format!("/proc/{pid}"));
    if is_program {
        folder.join("exe")
    } else {
        folder.join("root").join(path.strip_prefix("/").unwrap_or(path))
    }
}

/// `path` as the thread would take it, relative to one of its descriptors or `AT_FDCWD`.
pub fn resolve(tid: u32, directory: i32, path: &[u8]) -> Vec<u8> {
    let link = if directory == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{directory}") };
    let base = fs::read_link(format!("/proc/{tid}/{link}")).unwrap_or_default();
    base.join(std::ffi::OsStr::from_bytes(path.strip_prefix(b"./").unwrap_or(path)))
        .as_os_str()
        .as_bytes()
        .to_vec()
}

/// `None` for what has no position, such as a pipe.
pub fn position(tid: u32, fd: i32) -> Option<i64> {
    field(&format!("/proc/{tid}/fdinfo/{fd}"), "pos:").filter(|position| *position > 0)
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn descriptors(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/fd"))
}

pub fn children(pid: u32, tid: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
    list.split_ascii_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn kernel_setting(name: &str) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().to_owned())
}

pub fn online_cpus() -> Vec<u32> {
    let list = fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_else(|_| "0".to_owned());
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}

fn numbers_in(folder: &str) -> Vec<u32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

fn field<T: std::str::FromStr>(file: &str, name: &str) -> Option<T> {
    String::from_utf8_lossy(&fs::read(file).ok()?)
        .lines()
        .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

/// The recorder's descendants, but for the children in `spared` and theirs.
pub fn descendants(spared: &[u32]) -> Vec<u32> {
    let mut children = foldhash::HashMap::<u32, Vec<u32>>::default();
    for pid in numbers_in("/proc").into_iter().filter(|pid| !spared.contains(pid)) {
        if let Some(parent) = stat(&format!("/proc/{pid}")).map(|(_, parent)| parent) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&std::process::id()).unwrap_or_default();
    for index in 0.. {
        let Some(pid) = found.get(index) else { break };
        found.extend(children.remove(pid).unwrap_or_default());
    }
    found
}

/// A process's state and its parent.
fn stat(folder: &str) -> Option<(char, u32)> {
    let stat = fs::read(format!("{folder}/stat")).ok()?;
    // The name before these may hold anything.
    let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_ascii_whitespace();
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

fn read<'a>(kept: &mut Option<File>, folder: &str, name: &str, buffer: &'a mut [u8]) -> io::Result<&'a str> {
    let file = kept.take().map_or_else(|| File::open(format!("{folder}/{name}")), Ok)?;
    let size = file.read_at(buffer, 0)?;
    *kept = super::launch::can_keep(&file).then_some(file);
    str::from_utf8(&buffer[..size]).map_err(io::Error::other)
}

fn parse_syscall(text: &str) -> Option<Blocked> {
    let mut fields = text.split_ascii_whitespace();
    let number = fields.next()?.parse().ok()?;
    let mut words = fields.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (pc, sp) = (words.next_back()?, words.next_back()?);
    Some(Blocked { number, arguments: std::array::from_fn(|_| words.next().unwrap_or(0)), sp, pc })
        .filter(|_| pc != 0)
}
