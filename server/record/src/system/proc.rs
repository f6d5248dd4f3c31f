//! Reads `/proc`: what a thread is doing, and who descends from the recorder.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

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
        let status = fs::read(format!("{}/status", self.folder)).ok()?;
        String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse().ok())
    }

    /// Its letter in `ps`; `None` once it is dead.
    pub fn state(&self) -> Option<char> {
        stat(&self.folder).map(|(state, _)| state).filter(|state| !"ZX".contains(*state))
    }
}

/// The recorder's descendants, but for the children in `spared` and theirs.
pub fn descendants(spared: &[u32]) -> Vec<u32> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut children = foldhash::HashMap::<u32, Vec<u32>>::default();
    for pid in pids.filter(|pid| !spared.contains(pid)) {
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
