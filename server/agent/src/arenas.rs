//! The memory that holds sites, each within a jump's reach of the code that it stands behind.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use dlight_wire::arch::{PAGE, Site};
use dlight_wire::sys;

use crate::{arch, memory};

/// Written while the agent starts, or under the dynamic linker's lock. It is in use while its `size` is not 0.
struct Arena {
    start: AtomicU64,
    size: AtomicU64,
    /// An address in the module that it goes with; 0 if it stays for good.
    owner: AtomicU64,
}

// SAFETY: zeros are valid atomics.
static ARENAS: [Arena; 4096] = unsafe { core::mem::zeroed() };
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Whether the address is in a site.
pub fn holds(address: u64) -> bool {
    all().any(|arena| arena.extent().contains(&address))
}

pub fn is_near(sites: &[Site], address: u64) -> bool {
    let Range { start, end } = extent(sites);
    address.abs_diff(start).max(address.abs_diff(end)) < arch::REACH
}

/// At least `count` empty sites near `address`, which are writable and not executable.
pub fn allocate(address: u64, count: usize, owner: u64) -> Option<&'static mut [Site]> {
    let size = (count * size_of::<Site>()).next_multiple_of(PAGE);
    let index = ARENAS.iter().position(|arena| arena.size.load(Relaxed) == 0)?;
    // Below the code, where no heap grows. The last two are for a large program at a fixed address.
    let below = (20..30).filter_map(|bits| address.checked_sub((1 << bits) + size as u64));
    let sites =
        [0].into_iter().chain(below).chain([1 << 20, address + arch::REACH / 2]).find_map(|hint| {
            let start = memory::map(hint as usize & !(PAGE - 1), size, 0, -1)?;
            // SAFETY: the mapping is new, and zeros are a valid site.
            let sites = unsafe { core::slice::from_raw_parts_mut(start.cast(), size / size_of::<Site>()) };
            if is_near(sites, address) && !all().any(|arena| shares_low_bits(arena.extent(), extent(sites))) {
                return Some(sites);
            }
            // SAFETY: just mapped, and not used.
            unsafe { memory::unmap(start, size) };
            None
        })?;
    ARENAS[index].start.store(extent(sites).start, Relaxed);
    ARENAS[index].owner.store(owner, Relaxed);
    ARENAS[index].size.store(size as u64, Release);
    COUNT.fetch_max(index + 1, Release);
    Some(sites)
}

/// Frees the arenas of a module that has been unloaded, after showing each to `before`.
pub fn release_those_of(module: &Range<u64>, before: impl Fn(Range<u64>)) {
    for arena in all().filter(|arena| module.contains(&arena.owner.load(Relaxed))) {
        let extent = arena.extent();
        before(extent.clone());
        arena.size.store(0, Release);
        // SAFETY: only the module's code led to its sites.
        unsafe { memory::unmap(extent.start as *const u8, (extent.end - extent.start) as usize) };
    }
}

pub fn extent(sites: &[Site]) -> Range<u64> {
    let Range { start, end } = sites.as_ptr_range();
    start.addr() as u64..end.addr() as u64
}

pub fn protect(range: Range<u64>, protection: i32) -> bool {
    let start = range.start as usize & !(PAGE - 1);
    // SAFETY: callers keep the pages readable and executable.
    unsafe { sys::call(libc::SYS_mprotect, [start, range.end as usize - start, protection as usize]) }.is_ok()
}

fn all() -> impl Iterator<Item = &'static Arena> {
    ARENAS[..COUNT.load(Acquire)].iter().filter(|arena| arena.size.load(Acquire) != 0)
}

/// The table of counts knows a site by the low half of its address.
fn shares_low_bits(one: Range<u64>, other: Range<u64>) -> bool {
    let starts_in = |inner: &Range<u64>, outer: &Range<u64>| {
        u64::from(inner.start.wrapping_sub(outer.start) as u32) < outer.end - outer.start
    };
    starts_in(&one, &other) || starts_in(&other, &one)
}

impl Arena {
    fn extent(&self) -> Range<u64> {
        let size = self.size.load(Acquire);
        self.start.load(Relaxed)..self.start.load(Relaxed) + size
    }
}
