//! Opens the perf map that a process writes.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::{Duration, SystemTime};

/// Anyone can write to `/tmp`, and maps outlast their processes. So the file must be one of the process's
/// own user, and not older than the process.
pub fn open(pid: u32) -> Option<File> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    // The last of each: the user for files, and the pid in the process's own namespace.
    let last = |name| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_whitespace()
            .last()?
            .parse::<u32>()
            .ok()
    };
    let path = format!("/proc/{pid}/root/tmp/perf-{}.map", last("NSpid:").unwrap_or(pid));
    let file =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let facts = file.metadata().ok()?;
    (facts.is_file() && facts.uid() == last("Uid:")? && facts.modified().ok()? >= started(pid)?)
        .then_some(file)
}

/// A little early, for the coarseness of both clocks.
fn started(pid: u32) -> Option<SystemTime> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
    let since_boot = Duration::from_nanos(dlight_wire::sys::clock(libc::CLOCK_BOOTTIME)?);
    SystemTime::now().checked_sub(since_boot.saturating_sub(TICK.mul_f64(ticks as f64)) + TICK)
}
